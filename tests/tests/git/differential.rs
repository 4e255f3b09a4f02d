//! Where no rule applies, the guard answers as the kernel does.

use acpack_tests::{MODES, Run, World, guest::clamps, launch::User};

const SCRIPT: &str = include_str!("scripts/random_operations.py");
const STEPS: &str = "1500";

/// As an ordinary user, since unconfined root would pass where modes forbid.
fn transcript(mode: &str, abi: &str, seed: u32) -> String {
    let world = World::new();
    let pack = world.install_tiny();
    let mut launcher = User::Ordinary.launcher(&world);
    User::Ordinary.own(&world);
    launcher.args([
        "exec",
        &pack,
        "--isolation",
        mode,
        "--",
        "python3",
        "-c",
        SCRIPT,
        &seed.to_string(),
        STEPS,
    ]);
    launcher.env("ACPACK_LANDLOCK_ABI", abi).run().ok()
}

#[test]
fn random_file_operations_end_as_they_do_unconfined() {
    let twice_each = clamps(&["2", "3", "99"]).repeat(2);
    for (seed, abi) in (1..).zip(twice_each) {
        let expected = transcript("none", abi, seed);
        assert!(expected.contains("rename None") && expected.contains("rename ENOENT"));
        for mode in MODES {
            let actual = transcript(mode, abi, seed);
            let difference = expected
                .lines()
                .zip(actual.lines())
                .find(|(one, other)| one != other);
            assert_eq!(difference, None, "seed {seed} in {mode} mode, at ABI {abi}");
            assert_eq!(actual.len(), expected.len());
        }
    }
}
