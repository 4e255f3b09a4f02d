//! However a launch ends, its whole tree is dead and its snapshot gone within two seconds.

use std::{
    fs,
    os::unix::process::CommandExt,
    process::{Child, Stdio},
    time::Duration,
};

use acpack_tests::{MODES, World, eventually, launch::ABIS};
use nix::{
    sys::signal::{Signal, kill, killpg},
    unistd::Pid,
};
use serde_json::json;

const LIMIT: Duration = Duration::from_secs(2);

/// Ignores what it can, and leaves a daemon, a stopped process, and one that keeps changing its id.
const STUBBORN: &str = r#"#!/bin/sh
trap '' TERM INT HUP
(setsid sleep 600 &)
sleep 600 & kill -STOP $!
python3 -c '
import os, time
open("started", "w")
while True:
    os.fork() and os._exit(0)
    os.setsid()
    time.sleep(0.001)' &
mkdir -p "$TMPDIR/locked/deep"; chmod 0 "$TMPDIR/locked"
while [ ! -e exit ]; do sleep 0.02; done
"#;

fn pid(child: &Child) -> Pid {
    Pid::from_raw(child.id().cast_signed())
}

fn only_child(parent: Pid) -> Pid {
    let children = fs::read_to_string(format!("/proc/{parent}/task/{parent}/children")).unwrap();
    Pid::from_raw(children.trim().parse().unwrap())
}

/// Ends a launch by `end`, and checks the exit status and the cause that the last event gives.
fn ends(end: impl Fn(&World, &mut Child), status: Option<i32>, cause: &str) {
    for (mode, abi) in MODES
        .into_iter()
        .flat_map(|mode| [(mode, ABIS[0]), (mode, ABIS[3])])
    {
        let world = World::new();
        let pack = world.install_script(STUBBORN, json!({}));
        // The test's pipe to stderr is turned round to serve as the owner's.
        let (owned, owner) = std::io::pipe().unwrap();
        let mut launcher = world.launcher_with("3>../events 4<&2 2>../stderr");
        launcher
            .args([
                "run",
                &pack,
                "--isolation",
                mode,
                "--events-fd",
                "3",
                "--owner-fd",
                "4",
            ])
            .env("ACPACK_LANDLOCK_ABI", abi);
        let mut child = launcher
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(owned)
            .process_group(0)
            .spawn()
            .unwrap();
        drop(launcher);
        eventually(Duration::from_secs(30), "the agent has started", || {
            world.path("workspace/started").exists()
        });
        // The shell and its two sleepers. Only root can see the launcher's own processes this way.
        assert!(world.processes().len() >= 3);

        end(&world, &mut child);
        if cause == "owner-gone" {
            drop(owner);
        }
        eventually(LIMIT, "all is dead and gone", || {
            world.processes().is_empty() && world.launch_folders() == 0
        });
        let input = child.stdin.take();
        assert_eq!(
            child.wait().unwrap().code(),
            status,
            "{mode}: {}",
            world.read("stderr")
        );
        assert_eq!(world.events().last().unwrap()["cause"], cause, "{mode}");
        drop(input);
    }
}

#[test]
fn when_the_agent_exits() {
    ends(
        |world, _| drop(world.write("workspace/exit", "")),
        Some(0),
        "exited",
    );
}

#[test]
fn at_the_end_of_input() {
    ends(
        |_, launcher| drop(launcher.stdin.take()),
        Some(137),
        "end-of-input",
    );
}

#[test]
fn on_sigterm() {
    ends(
        |_, launcher| kill(pid(launcher), Signal::SIGTERM).unwrap(),
        Some(137),
        "signal",
    );
}

#[test]
fn when_the_owner_is_gone() {
    ends(|_, _| {}, Some(137), "owner-gone");
}

#[test]
fn on_sigkill_of_the_launcher() {
    ends(
        |_, launcher| launcher.kill().unwrap(),
        None,
        "launcher-lost",
    );
}

#[test]
fn on_sigkill_of_its_process_group() {
    ends(
        |_, launcher| killpg(pid(launcher), Signal::SIGKILL).unwrap(),
        None,
        "launcher-lost",
    );
}

#[test]
fn on_sigkill_of_the_supervisor() {
    let end = |_: &World, launcher: &mut Child| {
        kill(only_child(only_child(pid(launcher))), Signal::SIGKILL).unwrap()
    };
    ends(end, Some(137), "supervisor-lost");
}

#[test]
fn on_sigkill_of_the_guardian() {
    ends(
        |_, launcher| kill(only_child(pid(launcher)), Signal::SIGKILL).unwrap(),
        Some(137),
        "guardian-lost",
    );
}

#[test]
fn sigterm_is_passed_on() {
    for mode in MODES {
        let world = World::new();
        let script = "trap 'exit 42' TERM; touch started; while :; do sleep 0.02; done";
        let mut child = world
            .shell(&world.install_tiny(), mode, &[], script)
            .stdin(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        eventually(Duration::from_secs(30), "the agent has started", || {
            world.path("workspace/started").exists()
        });
        kill(pid(&child), Signal::SIGTERM).unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(42));
    }
}
