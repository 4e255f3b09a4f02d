//! Admission: a pack runs only if every byte of it is the pinned one.

use std::{
    fs,
    os::unix::fs::{FileExt, PermissionsExt},
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use acpack_format::{Description, Digest, Store, Target, stored::PARTS};
use acpack_tests::{MODES, Outcome, Run, World};
use serde_json::json;

const LARGE: usize = (3 << 20) + 5;

/// Prints the hash of all the files that the agent sees in the pack.
const PRINT_HASH: &str = "
    cd $ACPACK_ROOT || exit
    cat agent large lib/empty lib/small | { sha256sum 2>/dev/null || shasum -a 256; }
";

struct Pack {
    address: String,
    /// What [`PRINT_HASH`] prints for the right bytes.
    printed_hash: String,
}

/// Stores a pack whose large file is made from `seed`.
fn install(world: &World, seed: u64) -> Pack {
    let mut large = vec![0; LARGE];
    fastrand::Rng::with_seed(seed).fill(&mut large);
    let files: [(&str, &[u8]); 4] = [
        ("agent", b"#!/bin/sh\n"),
        ("large", &large),
        ("lib/empty", b""),
        ("lib/small", b"x"),
    ];
    let all_bytes = files.map(|(_, bytes)| bytes).concat();
    Pack {
        address: world.install(json!({"command": "agent"}), &files),
        printed_hash: format!("{}  -\n", Digest::of(&all_bytes).hex()),
    }
}

/// The path of one file of a stored pack. The file is made writable if it exists.
fn part(world: &World, address: &str, name: &str) -> PathBuf {
    let store = Store::new(world.path("store"));
    let path = store.folder(address.parse().unwrap()).join(name);
    let _ = fs::set_permissions(&path, fs::Permissions::from_mode(0o644));
    path
}

#[track_caller]
fn assert_nothing_ran(outcome: Outcome, world: &World) {
    assert_eq!(outcome.refused("pack-damaged").stdout, "");
    assert_eq!(world.launch_folders(), 0);
}

/// Copies of `whole` that each lack a byte, have an extra one, or have one bit flipped.
fn damaged_versions(whole: &[u8]) -> Vec<Vec<u8>> {
    let last = whole.len() - 1;
    let mut versions = vec![
        whole[1..].to_vec(),
        whole[..last].to_vec(),
        [whole, b"\n"].concat(),
    ];
    let mut random = fastrand::Rng::with_seed(2);
    let mut positions = vec![0, last];
    for _ in 0..4 {
        positions.push(random.usize(..whole.len()));
    }
    for position in positions {
        let mut flipped = whole.to_vec();
        flipped[position] ^= 1 << random.u8(..8);
        versions.push(flipped);
    }
    versions
}

#[test]
fn a_flipped_missing_or_extra_byte_anywhere_refuses() {
    for mode in MODES {
        let world = World::new();
        let pack = install(&world, 1);
        let launch = || world.shell(&pack.address, mode, &[], PRINT_HASH).run();
        for name in PARTS {
            let path = part(&world, &pack.address, name);
            let whole = fs::read(&path).unwrap();
            for version in damaged_versions(&whole) {
                fs::write(&path, version).unwrap();
                assert_nothing_ran(launch(), &world);
            }

            fs::remove_file(&path).unwrap();
            assert_nothing_ran(launch(), &world);

            nix::unistd::mkfifo(&path, nix::sys::stat::Mode::S_IRWXU).unwrap();
            assert_nothing_ran(launch(), &world);

            fs::remove_file(&path).unwrap();
            fs::write(&path, whole).unwrap();
        }
        assert_eq!(launch().ok(), pack.printed_hash);
        fs::write(part(&world, &pack.address, "extra"), "x").unwrap();
        assert_nothing_ran(launch(), &world);
    }
}

/// Writes a catalog that pins the provider `test` to `address`.
fn write_catalog(world: &World, address: &str, status: &str) {
    world.write(
        "catalog/manifests/test/manifest.toml",
        format!("status = \"{status}\"\n"),
    );
    let host = Target::host().unwrap();
    let pins = format!(
        r#"
        [targets.{host}]
        address = "{address}"
        closure = "{address}"
        profile = "{address}"
        "#
    );
    world.write("catalog/closures/test/pins.toml", pins);
}

#[test]
fn another_self_consistent_pack_in_its_place_refuses() {
    for mode in MODES {
        let world = World::new();
        let pinned = install(&world, 1);
        let other = install(&world, 2);
        write_catalog(&world, &pinned.address, "qualified");
        let mut by_name = world.shell("test", mode, &["--catalog", "../catalog"], PRINT_HASH);
        let mut by_address = world.shell(&pinned.address, mode, &[], PRINT_HASH);
        assert_eq!(by_name.run().ok(), pinned.printed_hash);
        for name in PARTS {
            let source = part(&world, &other.address, name);
            fs::copy(source, part(&world, &pinned.address, name)).unwrap();
        }
        assert_nothing_ran(by_name.run(), &world);
        assert_nothing_ran(by_address.run(), &world);
    }
}

#[test]
fn a_store_rewritten_during_admission_gives_a_refusal_or_the_right_bytes() {
    for mode in MODES {
        let world = World::new();
        let pack = install(&world, 1);
        let path = part(&world, &pack.address, "contents");
        let position = LARGE / 2;
        let right_byte = fs::read(&path).unwrap()[position];
        let contents = fs::File::options().write(true).open(&path).unwrap();
        let done = AtomicBool::new(false);
        let mut outcomes = Vec::new();
        thread::scope(|scope| {
            scope.spawn(|| {
                while !done.load(Ordering::Relaxed) {
                    for byte in [!right_byte, right_byte] {
                        contents.write_all_at(&[byte], position as u64).unwrap();
                        thread::sleep(Duration::from_micros(200));
                    }
                }
            });
            for _ in 0..40 {
                outcomes.push(world.shell(&pack.address, mode, &[], PRINT_HASH).run());
            }
            done.store(true, Ordering::Relaxed);
        });

        let mut refusals = 0;
        for outcome in outcomes {
            if outcome.code == Some(0) {
                assert_eq!(outcome.stdout, pack.printed_hash);
            } else {
                assert_nothing_ran(outcome, &world);
                refusals += 1;
            }
        }
        assert!(refusals > 0, "the rewriting never met admission");
    }
}

#[test]
fn the_pin_comes_from_the_catalog_or_the_caller() {
    let world = World::new();
    write_catalog(&world, &install(&world, 1).address, "qualified");
    // A catalog that lies in the workspace must not be found.
    for folder in ["manifests", "closures"] {
        let source = world.path("catalog").join(folder);
        fs::rename(source, world.workspace().join(folder)).unwrap();
    }
    let launch = |pack: &str, options: &[&str]| world.shell(pack, "auto", options, "true").run();
    launch("test", &[]).refused("pack-unknown");
    launch("pi", &[])
        .refused("pack-missing")
        .refused("--candidate-providers=pi");
    launch("pi", &["--store", "../my store"]).refused("--store '../my store'");
    launch("sha256:12", &[]).fails(2, "64 hex digits");
    launch(&"ab".repeat(32), &[]).fails(2, "write sha256:abab");
}

#[test]
fn the_receipt_has_the_status_that_the_catalog_gives_this_address() {
    let world = World::new();
    let pinned = install(&world, 1).address;
    let other = install(&world, 2).address;
    write_catalog(&world, &pinned, "qualified");
    for (pack, status) in [
        ("test", "qualified"),
        (&pinned, "qualified"),
        (&other, "candidate"),
    ] {
        let mut launcher = world.launcher_with("3>../events");
        launcher
            .args(["exec", pack, "--catalog", "../catalog"])
            .args(["--events-fd", "3", "--", "true"]);
        launcher.run().ok();
        assert_eq!(world.events()[0]["status"], status);
    }
}

#[test]
fn another_targets_pack_is_refused_by_name() {
    let world = World::new();
    let pack = install(&world, 1);
    let other_target = if Target::host().unwrap() == Target::DarwinX64 {
        Target::DarwinArm64
    } else {
        Target::DarwinX64
    };
    let path = part(&world, &pack.address, "pack.json");
    let mut description: Description = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    description.target = other_target;
    fs::write(&path, description.to_json()).unwrap();
    let address = description.address();
    let store = Store::new(world.path("store"));
    fs::rename(path.parent().unwrap(), store.folder(address)).unwrap();

    let outcome = world.shell(&address.to_string(), "auto", &[], "true").run();
    outcome.refused(&format!("is for {other_target}"));
}

#[test]
fn only_a_command_that_takes_arguments_suggests_passing_an_unknown_option_on() {
    let world = World::new();
    for (command, is_suggested) in [("run", false), ("term", true)] {
        let outcome = world.launcher().args([command, "pi", "--zzz", "x"]).run();
        let stderr = outcome.fails(2, "--zzz").stderr;
        assert_eq!(stderr.contains("-- --zzz"), is_suggested, "{stderr}");
    }
}
