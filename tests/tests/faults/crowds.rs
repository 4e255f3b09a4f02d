//! Many launches, builds and collections at once on one store.

use std::{
    fs,
    io::{self, Read},
    os::unix::process::CommandExt,
    process::Stdio,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use acpack_tests::{MODES, Run, World, eventually};
use fastrand::Rng;
use nix::sys::signal::{Signal, kill, killpg};

use crate::fixtures::{
    BUILD, PATIENCE, first_child, launch_and_sweep, leftovers, lock, pack, pid, verified,
    write_provider,
};

const LAUNCHES: usize = 1000;
const AT_ONCE: usize = 32;
const WORK: &str =
    r#"(setsid sleep 300 &); mkdir -p "$TMPDIR/a/b"; chmod 0 "$TMPDIR/a"; "$ACPACK_ROOT/agent""#;

/// Launches once, and tells whether it was left alone. `usual` is how long that takes at present.
fn launch(
    world: &World,
    address: &str,
    rng: &mut Rng,
    usual: &mut Duration,
    errors: io::PipeWriter,
) -> bool {
    let mut launcher = world.shell(address, rng.choice(MODES).unwrap(), &[], WORK);
    launcher
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(errors)
        .process_group(0);
    let (started, mut child) = (Instant::now(), launcher.spawn().unwrap());
    let (launcher, is_spared) = (pid(child.id()), rng.bool());
    if !is_spared {
        thread::sleep(usual.mul_f64(rng.f64()));
        // The victim may have ended already.
        let _ = match rng.u8(..5) {
            0 => kill(launcher, Signal::SIGTERM),
            1 => kill(launcher, Signal::SIGKILL),
            2 => killpg(launcher, Signal::SIGKILL),
            3 => kill(first_child(launcher).unwrap_or(launcher), Signal::SIGKILL),
            _ => kill(
                first_child(launcher)
                    .and_then(first_child)
                    .unwrap_or(launcher),
                Signal::SIGKILL,
            ),
        };
    }
    eventually(PATIENCE, "the launcher has ended", || {
        child.try_wait().unwrap().is_some()
    });
    if is_spared {
        *usual = started.elapsed();
        let output = child.wait_with_output().unwrap();
        assert!(
            output.status.success() && output.stdout == b"tiny\n",
            "{output:?}"
        );
    }
    is_spared
}

#[test]
#[ignore = "slow; run by .ci/run"]
fn a_thousand_launches_with_random_kills_beside_builds_and_gc_leave_nothing() {
    let world = &World::new();
    write_provider(world, "");
    lock(world);
    pack(world, &BUILD).run().ok();
    let address = &verified(world)[0];
    // Another catalog pins another pack, which `gc` takes away again and again.
    let other = World::new();
    write_provider(&other, "profile.args = ['other']");
    lock(&other);

    // Every launch inherits this pipe, so it ends only when no descriptor of any of them is left.
    let (mut errors, held) = io::pipe().unwrap();
    let errors = thread::spawn(move || {
        let mut text = Vec::new();
        errors
            .read_to_end(&mut text)
            .map(|_| String::from_utf8_lossy(&text).into_owned())
            .unwrap()
    });
    let [begun, spared, builds, collections] = &[0; 4].map(AtomicUsize::new);
    let (started, held_ref) = (Instant::now(), &held);
    let repeat = |count: &AtomicUsize, command: &mut std::process::Command| {
        while begun.load(Relaxed) < LAUNCHES && started.elapsed() < 10 * PATIENCE {
            command.run().ok();
            count.fetch_add(1, Relaxed);
        }
    };
    thread::scope(|scope| {
        for seed in 0..AT_ONCE {
            scope.spawn(move || {
                let (mut rng, mut usual) =
                    (Rng::with_seed(seed as u64), Duration::from_millis(100));
                while begun.fetch_add(1, Relaxed) < LAUNCHES {
                    let errors = held_ref.try_clone().unwrap();
                    spared.fetch_add(
                        launch(world, address, &mut rng, &mut usual, errors).into(),
                        Relaxed,
                    );
                }
            });
        }
        for catalog in [world, &other, &other] {
            scope.spawn(|| {
                repeat(
                    builds,
                    pack(world, &BUILD).env("ACPACK_CATALOG", catalog.path("catalog")),
                )
            });
        }
        scope.spawn(|| repeat(collections, &mut pack(world, &["gc"])));
    });
    drop(held);

    eventually(PATIENCE, "no process or descriptor is left", || {
        errors.is_finished() && world.processes().is_empty()
    });
    let errors = errors.join().unwrap();
    assert!(!errors.contains("panicked"), "{errors}");
    assert!(
        !fs::read_to_string("/proc/self/mountinfo")
            .unwrap()
            .contains(world.root().to_str().unwrap())
    );
    pack(world, &["gc"]).run().ok();
    launch_and_sweep(world, address);
    assert_eq!(
        (leftovers(world), verified(world)),
        (vec![], vec![address.clone()])
    );
    let killed = LAUNCHES - spared.load(Relaxed);
    println!(
        "{LAUNCHES} launches, {killed} of them signalled, beside {builds:?} builds and {collections:?} collections"
    );
}
