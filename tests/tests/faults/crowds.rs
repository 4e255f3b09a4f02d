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
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::fixtures::{
    BUILD, TIMEOUT, first_child, launch_and_sweep, leftovers, lock, pack, verified, write_provider,
};

const LAUNCHES: usize = 1000;
const AT_ONCE: usize = 32;
const WORK: &str =
    r#"(setsid sleep 300 &); mkdir -p "$TMPDIR/a/b"; chmod 0 "$TMPDIR/a"; "$ACPACK_ROOT/agent""#;

/// Signals the launcher, its process group, its guardian or its supervisor.
fn signal_at_random(launcher: Pid, rng: &mut Rng) {
    // The process may have ended already, so a failure is ignored.
    let _ = match rng.u8(..5) {
        0 => kill_process(launcher, Signal::TERM),
        1 => kill_process(launcher, Signal::KILL),
        2 => kill_process_group(launcher, Signal::KILL),
        3 => {
            let guardian = first_child(launcher);
            kill_process(guardian.unwrap_or(launcher), Signal::KILL)
        }
        _ => {
            let supervisor = first_child(launcher).and_then(first_child);
            kill_process(supervisor.unwrap_or(launcher), Signal::KILL)
        }
    };
}

/// Launches once, signals half of the launches, and returns whether this one was spared.
///
/// `usual` is how long the last spared launch took. A signal comes at a random point within it.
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
    let started = Instant::now();
    let mut child = launcher.spawn().unwrap();
    let is_spared = rng.bool();
    if !is_spared {
        thread::sleep(usual.mul_f64(rng.f64()));
        signal_at_random(Pid::from_child(&child), rng);
    }
    eventually(TIMEOUT, "the launcher has ended", || {
        child.try_wait().unwrap().is_some()
    });
    if is_spared {
        *usual = started.elapsed();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{output:?}");
        assert_eq!(output.stdout, b"tiny\n", "{output:?}");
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
        errors.read_to_end(&mut text).unwrap();
        String::from_utf8_lossy(&text).into_owned()
    });
    let begun = &AtomicUsize::new(0);
    let spared = &AtomicUsize::new(0);
    let builds = &AtomicUsize::new(0);
    let collections = &AtomicUsize::new(0);
    let started = Instant::now();
    let held_ref = &held;
    let repeat = |count: &AtomicUsize, command: &mut std::process::Command| {
        while begun.load(Relaxed) < LAUNCHES && started.elapsed() < 10 * TIMEOUT {
            command.run().ok();
            count.fetch_add(1, Relaxed);
        }
    };
    thread::scope(|scope| {
        for seed in 0..AT_ONCE {
            scope.spawn(move || {
                let mut rng = Rng::with_seed(seed as u64);
                let mut usual = Duration::from_millis(100);
                while begun.fetch_add(1, Relaxed) < LAUNCHES {
                    let errors = held_ref.try_clone().unwrap();
                    if launch(world, address, &mut rng, &mut usual, errors) {
                        spared.fetch_add(1, Relaxed);
                    }
                }
            });
        }
        for catalog in [world, &other, &other] {
            scope.spawn(|| {
                let mut build = pack(world, &BUILD);
                build.env("ACPACK_CATALOG", catalog.path("catalog"));
                repeat(builds, &mut build);
            });
        }
        scope.spawn(|| repeat(collections, &mut pack(world, &["gc"])));
    });
    drop(held);

    eventually(TIMEOUT, "no process or descriptor is left", || {
        errors.is_finished() && world.processes().is_empty()
    });
    let errors = errors.join().unwrap();
    assert!(!errors.contains("panicked"), "{errors}");
    let mounts = fs::read_to_string("/proc/self/mountinfo").unwrap();
    assert!(!mounts.contains(world.root().to_str().unwrap()));
    pack(world, &["gc"]).run().ok();
    launch_and_sweep(world, address);
    assert!(leftovers(world).is_empty(), "{:?}", leftovers(world));
    assert_eq!(verified(world), vec![address.clone()]);
    let killed = LAUNCHES - spared.load(Relaxed);
    println!(
        "{LAUNCHES} launches, {killed} of them signalled, \
         beside {builds:?} builds and {collections:?} collections"
    );
}
