//! The limits where a cgroup is delegated, and the kernel's own kills for memory. Each runaway here stops by itself.

use std::{
    fs,
    os::unix::fs::chown,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::Duration,
};

use acpack_tests::{MODES, Run, World, binaries, eventually, guest, launch::User};
use rustix::{
    fs::{XattrFlags, setxattr},
    process::{Pid, Signal, kill_process},
};
use serde_json::Value;

use crate::lifetime::only_child;

const NOBODY: u32 = 65534;
const KILLED: i32 = 128 + libc::SIGKILL;
const PATIENCE: Duration = Duration::from_secs(10);
const LIMITS: [&str; 2] = ["--max-memory=20M", "--max-processes=10"];
/// It fills a buffer of 64 MiB.
const TAKE_MEMORY: &str = "dd if=/dev/zero of=/dev/null bs=64M count=1";
const WAIT: &str = "touch started; read line";

/// Where in the delegated cgroup the launcher is started.
#[derive(Debug, Clone, Copy)]
enum Place {
    /// In the cgroup itself, as under `systemd-run --scope -p Delegate=yes`.
    Top,
    /// In a child of it, as by a daemon that has turned the controllers on.
    Child,
}

/// A cgroup that root has handed to an ordinary user, and that user's files.
struct Host {
    world: World,
    pack: String,
    top: PathBuf,
    start: PathBuf,
}

impl Host {
    fn new(place: Place) -> Self {
        guest::require();
        let world = World::new();
        let root = Path::new("/sys/fs/cgroup");
        fs::write(root.join("cgroup.subtree_control"), "+memory +pids").unwrap();
        let top = root.join(world.root().file_name().unwrap());
        fs::create_dir(&top).unwrap();
        let mut start = top.clone();
        if let Place::Child = place {
            start.push("daemon");
            fs::create_dir(&start).unwrap();
            fs::write(top.join("cgroup.subtree_control"), "+memory +pids").unwrap();
        }
        let host = Self {
            pack: world.install_tiny(),
            world,
            top,
            start,
        };
        host.world.write("events", "");
        User::Ordinary.own(&host.world);
        host.hand_to(NOBODY);
        host
    }

    fn hand_to(&self, user: u32) {
        for file in ["", "cgroup.procs", "cgroup.subtree_control"] {
            chown(self.top.join(file), Some(user), None).unwrap();
        }
    }

    /// A program that root puts in the cgroup, and that then runs as `user`.
    fn command(&self, user: u32, program: impl AsRef<Path>) -> Command {
        let script = format!(
            "echo $$ >{}/cgroup.procs && exec setpriv --reuid={user} --regid={user} --clear-groups \"$0\" \"$@\" 3>../events",
            self.start.display()
        );
        let mut shell = self.world.command("sh");
        shell.args(["-c", &script]).arg(program.as_ref());
        shell
    }

    fn launch_as(&self, user: u32, mode: &str, options: &[&str], script: &str) -> Command {
        let mut launcher = self.command(user, binaries::folder().join("launcher"));
        launcher.args(["exec", &self.pack, "--events-fd=3", "--isolation", mode]);
        launcher.args(options).args(["--", "sh", "-c", script]);
        launcher
    }

    fn launch(&self, mode: &str, options: &[&str], script: &str) -> Command {
        self.launch_as(NOBODY, mode, options, script)
    }

    /// Starts a launch whose script gets as far as [`WAIT`].
    fn start(&self, mode: &str, options: &[&str], script: &str) -> Child {
        let mut launcher = self.launch(mode, options, script);
        let child = launcher.stdin(Stdio::piped()).spawn().unwrap();
        eventually(PATIENCE, "the agent has started", || {
            fs::remove_file(self.world.path("workspace/started")).is_ok()
        });
        child
    }

    fn mechanism(&self) -> Value {
        self.world.events()[0]["limits"]["max-memory"]["mechanism"].clone()
    }

    fn exit(&self) -> Value {
        self.world.events().pop().unwrap()
    }

    /// The delegated cgroup's children, and the controllers that they get.
    fn state(&self) -> (Vec<PathBuf>, String) {
        let entries = fs::read_dir(&self.top).unwrap();
        let paths = entries.map(|entry| entry.unwrap().path());
        let children = paths.filter(|path| path.is_dir()).collect();
        let controllers = fs::read_to_string(self.top.join("cgroup.subtree_control")).unwrap();
        (children, controllers)
    }
}

/// Each mode once, and each place once.
fn cases() -> [(&'static str, Place); 2] {
    [(MODES[0], Place::Top), (MODES[1], Place::Child)]
}

#[test]
#[ignore = "needs a machine of its own; run by .ci/kernels"]
fn passing_a_limit_ends_the_launch_and_leaves_nothing() {
    let fork = "for i in $(seq 30); do sleep 20 & done";
    for (mode, place) in cases() {
        let host = Host::new(place);
        let before = host.state();
        for (limit, script) in [
            ("max-memory", format!("{TAKE_MEMORY}; sleep 20")),
            ("max-memory", format!("{TAKE_MEMORY}; true")),
            ("max-processes", format!("({fork}); while :; do :; done")),
        ] {
            let options = [LIMITS[0], LIMITS[1], "--timeout=20"];
            let outcome = host.launch(mode, &options, &script).run();
            let outcome = outcome.fails(KILLED, &format!("because it passed --{limit}"));
            assert!(!outcome.stderr.contains("ran out"), "{outcome:?}");
            let [receipt, .., notice, exit] = &host.world.events()[..] else {
                panic!("{:?}", host.world.events());
            };
            assert_eq!(receipt["limits"][limit]["mechanism"], "cgroup");
            assert_eq!(notice["event"], "limit-passed");
            assert_eq!(notice["allowed"], receipt["limits"][limit]["allowed"]);
            assert_eq!(exit["cause"], limit);
            assert_eq!(host.world.processes(), Vec::<i32>::new());
            assert_eq!(host.state(), before, "{place:?}");
        }
    }
}

#[test]
#[ignore = "needs a machine of its own; run by .ci/kernels"]
fn a_neighbour_goes_on_and_the_page_cache_passes_no_limit() {
    let host = Host::new(Place::Child);
    let script = format!("head -c 40M /dev/zero >big && {WAIT}; exit 7");
    let mut neighbour = host.start(MODES[0], &LIMITS, &script);
    let outcome = host.launch(MODES[0], &LIMITS, TAKE_MEMORY).run();
    outcome.fails(KILLED, "--max-memory");
    assert_eq!(neighbour.wait().unwrap().code(), Some(7));
}

#[test]
#[ignore = "needs a machine of its own; run by .ci/kernels"]
fn the_agent_can_neither_leave_nor_change_its_cgroup() {
    let attempts = r#"
        own=/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)
        cat $own/memory.max
        echo max >$own/memory.max && echo raised
        chmod 600 $own/pids.max && echo changed
        mkdir $own/child && rmdir $own/child && echo divided
        echo $$ >$own/../other/cgroup.procs && echo left
        true"#;
    let host = Host::new(Place::Child);
    let make = "cd $0; mkdir other control; echo $$ >control/cgroup.procs; eval \"$1\"";
    let mut unconfined = host.command(NOBODY, "sh");
    unconfined.args(["-c", make]).arg(&host.top).arg(attempts);
    assert_eq!(
        unconfined.run().ok(),
        "max\nraised\nchanged\ndivided\nleft\n"
    );
    for mode in MODES {
        let output = host.launch(mode, &LIMITS, attempts).run().ok();
        assert_eq!(output, format!("{}\n", 20 << 20));
    }
    let grant = format!("--allow-write={}", host.top.display());
    let outcome = host.launch(MODES[0], &[&grant], "true").run();
    outcome.refused("the kernel's settings");
}

#[test]
#[ignore = "needs a machine of its own; run by .ci/kernels"]
fn nothing_is_left_after_a_kill() {
    for (mode, place) in cases() {
        let host = Host::new(place);
        let before = host.state();
        for generation in ["launcher", "guardian"] {
            let mut launcher = host.start(mode, &LIMITS, &format!("(setsid sleep 20 &); {WAIT}"));
            let _input = launcher.stdin.take();
            assert_ne!(host.state(), before);
            let mut victim = Pid::from_child(&launcher);
            if generation == "guardian" {
                victim = only_child(victim);
            }
            kill_process(victim, Signal::KILL).unwrap();
            launcher.wait().unwrap();
            eventually(Duration::from_secs(2), "all is as it was", || {
                host.state() == before && host.world.processes().is_empty()
            });
        }
    }
}

#[test]
#[ignore = "needs a machine of its own; run by .ci/kernels"]
fn the_next_launch_removes_what_is_left_when_all_of_a_launchers_processes_are_killed() {
    let host = Host::new(Place::Child);
    let before = host.state();
    let mut launcher = host.start(MODES[1], &LIMITS, &format!("(setsid sleep 20 &); {WAIT}"));
    fs::write(host.start.join("cgroup.kill"), "1").unwrap();
    launcher.wait().unwrap();
    eventually(PATIENCE, "only the agent's daemon is left", || {
        host.world.processes().len() == 1
    });
    host.launch(MODES[1], &LIMITS, "true").run().ok();
    assert_eq!(host.state(), before);
    assert_eq!(host.world.processes(), Vec::<i32>::new());
}

#[test]
#[ignore = "needs a machine of its own; run by .ci/kernels"]
fn a_cgroup_that_holds_another_process_is_left_alone() {
    let host = Host::new(Place::Top);
    let mut other = Command::new("sleep").arg("20").spawn().unwrap();
    fs::write(host.top.join("cgroup.procs"), other.id().to_string()).unwrap();
    let script = format!("cat /proc/{}/cgroup /proc/self/cgroup", other.id());
    let output = host.launch(MODES[1], &LIMITS, &script).run().ok();
    other.kill().unwrap();
    other.wait().unwrap();
    let line = format!("0::/{}\n", host.top.file_name().unwrap().display());
    assert_eq!(output, line.repeat(2));
    assert_eq!(host.mechanism(), "sampling");
}

#[test]
#[ignore = "needs a machine of its own; run by .ci/kernels"]
fn a_cgroup_is_used_only_where_it_is_wanted_and_holds() {
    let host = Host::new(Place::Child);
    let explain = [LIMITS[0], "--explain"];
    let before = host.state();
    let text = host.launch(MODES[0], &explain, "true").run().ok();
    assert!(text.contains("20 MiB, by a cgroup"), "{text}");
    assert_eq!(host.state(), before);

    let without_limits = host.launch(MODES[0], &[], "cat /proc/self/cgroup").run();
    assert!(without_limits.ok().ends_with("/daemon\n"));
    host.launch("none", &LIMITS, "true").run().ok();
    assert_eq!(host.mechanism(), "sampling");
    // The agent must not escape a limit that is set on the launcher's own cgroup.
    fs::write(host.start.join("pids.max"), "500").unwrap();
    host.launch(MODES[0], &LIMITS, "true").run().ok();
    assert_eq!(host.mechanism(), "sampling");
}

#[test]
#[ignore = "needs a machine of its own; run by .ci/kernels"]
fn root_uses_only_a_cgroup_that_is_marked_as_delegated() {
    let host = Host::new(Place::Top);
    User::Root.own(&host.world);
    host.hand_to(0);
    host.launch_as(0, MODES[1], &LIMITS, "true").run().ok();
    assert_eq!(host.mechanism(), "sampling");
    setxattr(&host.top, "user.delegate", b"1", XattrFlags::empty()).unwrap();
    host.launch_as(0, MODES[1], &LIMITS, "true").run().ok();
    assert_eq!(host.mechanism(), "cgroup");
}

#[test]
#[ignore = "needs a machine of its own; run by .ci/kernels"]
fn a_limit_above_the_launch_is_not_taken_for_the_launchs_own() {
    let host = Host::new(Place::Child);
    fs::write(host.top.join("pids.max"), "40").unwrap();
    let script = "(for i in $(seq 50); do sleep 20 & done) || exit 7";
    let outcome = host
        .launch(MODES[0], &["--max-processes=100"], script)
        .run();
    outcome.fails(7, "Cannot fork");
    assert_eq!(host.exit()["oom_kills"], 0);
}

#[test]
#[ignore = "needs a machine of its own; run by .ci/kernels"]
fn the_kernels_kills_for_memory_are_reported() {
    let certain = "killed one of the agent's processes";
    let uncertain = "may have been one of the agent's";
    // The tool is there for long enough to be sampled.
    let tool = format!("(sleep 0.4; exec {TAKE_MEMORY}); {WAIT}; true");
    let host = Host::new(Place::Child);
    fs::write(host.top.join("memory.max"), "48M").unwrap();
    let warnings = |text: &str| {
        let events = host.world.events();
        let has_text = |event: &&Value| event["message"].to_string().contains(text);
        events.iter().filter(has_text).count()
    };

    for (option, text) in [
        ("--max-memory=1G", certain),
        ("--max-scratch=1G", uncertain),
    ] {
        let mut launcher = host.start(MODES[1], &[option], &tool);
        eventually(PATIENCE, "the notice comes while the agent runs", || {
            warnings(text) > 0
        });
        assert!(launcher.wait().unwrap().success());
        assert_eq!(warnings(text), 1);
    }
    host.launch(MODES[1], &[], &tool).run().fails(0, uncertain);

    let agent = format!("exec {TAKE_MEMORY}");
    let outcome = host.launch(MODES[0], &["--max-memory=1G"], &agent).run();
    outcome.fails(KILLED, "ran out of memory");
    assert_eq!(host.exit()["cause"], "out-of-memory");
    assert_eq!(host.exit()["oom_kills"], 1);
}

#[test]
#[ignore = "needs a machine of its own; run by .ci/kernels"]
fn a_kill_for_memory_elsewhere_is_not_taken_for_the_agents() {
    let host = Host::new(Place::Child);
    let mut launcher = host.start(MODES[1], &LIMITS, &format!("{WAIT}; kill -KILL $$"));
    let elsewhere = Host::new(Place::Top);
    fs::write(elsewhere.top.join("memory.max"), "10M").unwrap();
    let victim = elsewhere
        .command(NOBODY, "sh")
        .args(["-c", TAKE_MEMORY])
        .run();
    assert_ne!(victim.code, Some(0));
    assert_eq!(launcher.wait().unwrap().code(), Some(KILLED));
    let exit = host.exit();
    assert_eq!(exit["cause"], "exited");
    assert_eq!(exit["oom_kills"], 0);
    assert!(exit["host_oom_kills"].as_u64() > Some(0));
}
