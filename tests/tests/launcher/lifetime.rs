//! However a launch ends, its whole tree is dead and its snapshot gone within two seconds.

use std::{
    fs,
    io::{self, PipeWriter},
    os::unix::process::CommandExt,
    process::{Child, Stdio},
    time::Duration,
};

use acpack_tests::{MODES, World, eventually, guest::clamps, launch::ABIS};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::json;

const LIMIT: Duration = Duration::from_secs(2);

/// The status of an agent that was ended with SIGKILL.
const KILLED: i32 = 128 + libc::SIGKILL;

/// An agent that ignores the signals that ask it to stop. It leaves behind a daemon, a stopped
/// process, a process that keeps changing its id, and a folder without permissions.
const STUBBORN_AGENT: &str = r#"#!/bin/sh
trap '' TERM INT HUP
(setsid sleep 600 &)
sleep 600 &
kill -STOP $!
python3 -c '
import os, time
open("started", "w")
while True:
    if os.fork():
        os._exit(0)
    os.setsid()
    time.sleep(0.001)' &
mkdir -p "$TMPDIR/locked/deep"
chmod 0 "$TMPDIR/locked"
while [ ! -e exit ]; do sleep 0.02; done
"#;

/// A launch whose agent is running.
struct Launch {
    world: World,
    launcher: Child,
    /// The end of the `--owner-fd` pipe that the launch's owner holds.
    owner: Option<PipeWriter>,
}

impl Launch {
    fn start(mode: &str, abi: &str) -> Self {
        let world = World::new();
        let pack = world.install_script(STUBBORN_AGENT, json!({}));
        // `Command` can pass only the standard descriptors, so the pipe's reading end goes in as
        // stderr, and the shell moves it to descriptor 4.
        let (owner_reader, owner) = io::pipe().unwrap();
        let mut command = world.launcher_with("3>../events 4<&2 2>../stderr");
        command
            .args(["run", &pack, "--isolation", mode])
            .args(["--events-fd", "3", "--owner-fd", "4"])
            .env("ACPACK_LANDLOCK_ABI", abi)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(owner_reader)
            .process_group(0);
        let launcher = command.spawn().unwrap();
        wait_for_the_agent(&world);
        Self {
            world,
            launcher,
            owner: Some(owner),
        }
    }

    fn launcher_pid(&self) -> Pid {
        Pid::from_child(&self.launcher)
    }

    fn guardian_pid(&self) -> Pid {
        only_child(self.launcher_pid())
    }

    fn supervisor_pid(&self) -> Pid {
        only_child(self.guardian_pid())
    }
}

fn wait_for_the_agent(world: &World) {
    eventually(Duration::from_secs(30), "the agent has started", || {
        world.path("workspace/started").exists()
    });
}

pub fn only_child(parent: Pid) -> Pid {
    let parent = parent.as_raw_nonzero();
    let children = fs::read_to_string(format!("/proc/{parent}/task/{parent}/children")).unwrap();
    Pid::from_raw(children.trim().parse().unwrap()).unwrap()
}

/// Ends a launch with `end`, and checks the exit status and the cause in the last event.
fn assert_ends(end: impl Fn(&mut Launch), status: Option<i32>, cause: &str) {
    let [oldest_abi, .., newest_abi] = ABIS;
    for mode in MODES {
        for abi in clamps(&[oldest_abi, newest_abi]) {
            let mut launch = Launch::start(mode, abi);
            // At least the shell and its two sleepers are listed. Only root can also see the
            // launcher's own processes.
            assert!(launch.world.processes().len() >= 3);

            end(&mut launch);
            let world = &launch.world;
            eventually(LIMIT, "all is dead and gone", || {
                world.processes().is_empty() && world.launch_folders() == 0
            });
            // `wait` would close the launcher's input, which is another cause of ending.
            let _input = launch.launcher.stdin.take();
            let code = launch.launcher.wait().unwrap().code();
            assert_eq!(code, status, "{mode}: {}", world.read("stderr"));
            // A guardian that has lost its launcher reports the exit after it has cleaned up.
            eventually(LIMIT, "the exit is reported", || {
                world.events().last().unwrap()["event"] == "exit"
            });
            assert_eq!(world.events().last().unwrap()["cause"], cause, "{mode}");
        }
    }
}

#[test]
fn when_the_agent_exits() {
    let end = |launch: &mut Launch| {
        launch.world.write("workspace/exit", "");
    };
    assert_ends(end, Some(0), "exited");
}

#[test]
fn at_the_end_of_input() {
    let end = |launch: &mut Launch| drop(launch.launcher.stdin.take());
    assert_ends(end, Some(KILLED), "end-of-input");
}

#[test]
fn on_sigterm() {
    let end = |launch: &mut Launch| kill_process(launch.launcher_pid(), Signal::TERM).unwrap();
    assert_ends(end, Some(KILLED), "signal");
}

#[test]
fn when_the_owner_is_gone() {
    let end = |launch: &mut Launch| drop(launch.owner.take());
    assert_ends(end, Some(KILLED), "owner-gone");
}

#[test]
fn on_sigkill_of_the_launcher() {
    let end = |launch: &mut Launch| launch.launcher.kill().unwrap();
    assert_ends(end, None, "launcher-lost");
}

#[test]
fn on_sigkill_of_its_process_group() {
    let end =
        |launch: &mut Launch| kill_process_group(launch.launcher_pid(), Signal::KILL).unwrap();
    assert_ends(end, None, "launcher-lost");
}

#[test]
fn on_sigkill_of_the_supervisor() {
    let end = |launch: &mut Launch| kill_process(launch.supervisor_pid(), Signal::KILL).unwrap();
    assert_ends(end, Some(KILLED), "supervisor-lost");
}

#[test]
fn on_sigkill_of_the_guardian() {
    let end = |launch: &mut Launch| kill_process(launch.guardian_pid(), Signal::KILL).unwrap();
    assert_ends(end, Some(KILLED), "guardian-lost");
}

#[test]
fn sigterm_is_passed_on() {
    let script = "
        trap 'exit 42' TERM
        touch started
        while :; do sleep 0.02; done
    ";
    for mode in MODES {
        let world = World::new();
        let mut launcher = world.shell(&world.install_tiny(), mode, &[], script);
        launcher.stdin(Stdio::null()).stderr(Stdio::null());
        let mut child = launcher.spawn().unwrap();
        wait_for_the_agent(&world);
        kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(42));
    }
}
