//! `--max-memory`, `--max-processes`, `--max-scratch` and `--timeout`. Each runaway here stops by itself.

use std::{
    process::{Command, Stdio},
    thread,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use acpack_tests::{MODES, Run, World, acp::Client, eventually, launch::User};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

const MEBIBYTE: u64 = 1 << 20;
const KILLED: i32 = 128 + libc::SIGKILL;

fn command(world: &World, mode: &str, options: &[&str], script: &str) -> Command {
    let mut launcher = world.launcher_with("3>../events");
    launcher.args(["exec", &world.install_tiny(), "--events-fd=3"]);
    launcher.args(["--isolation", mode]).args(options);
    launcher.args(["--", "sh", "-c", script]);
    launcher
}

/// The exit of a script that ends by itself.
#[track_caller]
fn completes(mode: &str, options: &[&str], script: &str) -> Value {
    let world = World::new();
    command(&world, mode, options, script).run().ok();
    let exit = world.events().pop().unwrap();
    assert_eq!(exit["cause"], "exited");
    exit
}

/// The exit of a script that `--LIMIT=VALUE` stops.
#[track_caller]
fn is_stopped(mode: &str, limit: &str, value: &str, script: &str) -> Value {
    let world = World::new();
    let option = format!("--{limit}={value}");
    let script = format!("{script}; sleep 20");
    let said = format!("because it passed --{limit}");
    command(&world, mode, &[&option], &script)
        .run()
        .fails(KILLED, &said);
    let [receipt, .., notice, exit] = &world.events()[..] else {
        panic!("{:?}", world.events());
    };
    assert_eq!(receipt["limits"][limit]["mechanism"], "sampling");
    assert_eq!(notice["event"], "limit-passed");
    assert_eq!(notice["limit"], limit);
    assert_eq!(notice["allowed"], receipt["limits"][limit]["allowed"]);
    assert!(notice["used"].as_u64() > notice["allowed"].as_u64());
    assert_eq!(exit["cause"], limit);
    assert_eq!(world.processes(), Vec::<i32>::new());
    assert_eq!(world.launch_folders(), 0);
    exit.clone()
}

fn python(program: &str) -> String {
    format!("python3 -c 'import mmap, os, threading, time\n{program}'")
}

#[test]
fn memory_is_summed_over_the_whole_tree() {
    let holder = python("held = b\"x\" * (30 << 20); time.sleep(20)");
    let script = format!("for i in 1 2 3; do (setsid {holder} &); done");
    for mode in [MODES[0], MODES[1], "none"] {
        let exit = is_stopped(mode, "max-memory", "80M", &script);
        assert!(exit["peak_memory_bytes"].as_u64() > Some(80 * MEBIBYTE));
    }
}

#[test]
fn shared_memory_counts() {
    let program = "held = mmap.mmap(-1, 60 << 20)
for at in range(0, len(held), 4096): held[at] = 1
time.sleep(20)";
    for mode in MODES {
        is_stopped(mode, "max-memory", "40M", &python(program));
    }
}

#[test]
fn a_detached_segment_counts_once() {
    let program = "import ctypes
libc = ctypes.CDLL(None); libc.shmat.restype = ctypes.c_void_p
for i in range(6):
    address = libc.shmat(libc.shmget(0, 10 << 20, 0o600), None, 0)
    ctypes.memset(address, 1, 10 << 20); libc.shmdt(ctypes.c_void_p(address))";
    for mode in MODES {
        is_stopped(mode, "max-memory", "50M", &python(program));
        let then_wait = format!("{}; sleep 0.4", python(program));
        completes(mode, &["--max-memory=90M"], &then_wait);
    }
}

#[test]
fn memory_that_is_shared_or_only_reserved_is_not_counted_again() {
    let program = "reserved = mmap.mmap(-1, 4 << 30, mmap.MAP_PRIVATE); held = b\"x\" * (40 << 20)
os.fork(); os.fork(); time.sleep(0.5)";
    for mode in MODES {
        completes(mode, &["--max-memory=80M"], &python(program));
    }
}

#[test]
fn a_child_that_waits_to_execute_does_not_count_its_parents_memory() {
    // The child of `posix_spawn` opens the FIFO before it executes.
    let program = "held = b\"x\" * (50 << 20)
actions = [(os.POSIX_SPAWN_OPEN, 0, os.environ[\"TMPDIR\"] + \"/fifo\", os.O_RDONLY, 0)]
os.posix_spawn(\"/bin/true\", [\"true\"], {}, file_actions=actions)";
    let script = format!(
        "mkfifo $TMPDIR/fifo; {} & sleep 1; : >$TMPDIR/fifo; wait $!",
        python(program)
    );
    completes("landlock", &["--max-memory=80M"], &script);
}

#[test]
fn processes_and_threads_count() {
    let orphans = "for i in $(seq 30); do (setsid sleep 20 &); done";
    let threads = "for i in range(30): threading.Thread(target=time.sleep, args=[20]).start()";
    for mode in MODES {
        is_stopped(mode, "max-processes", "20", orphans);
        is_stopped(mode, "max-processes", "20", &python(threads));
        completes(mode, &["--max-processes=3"], "sleep 0.3 & sleep 0.3; wait");
    }
}

#[test]
fn every_private_place_is_scratch() {
    let fill = "head -c 12M /dev/zero";
    for mode in MODES {
        for script in [
            format!("{fill} >$HOME/big"),
            format!("mkdir -p $TMPDIR/a/b; {fill} >$TMPDIR/a/b/big"),
            format!("{fill} >/dev/shm/acpack-limits-$$"),
            format!("exec 4>$TMPDIR/gone; rm $TMPDIR/gone; {fill} >&4"),
            format!("exec 4>gone; rm gone; {fill} >&4"),
            python("os.write(os.memfd_create(\"m\"), bytes(12 << 20)); time.sleep(20)"),
        ] {
            is_stopped(mode, "max-scratch", "10M", &script);
        }
        let empty_files = "cd $TMPDIR; seq 1500 | xargs touch";
        is_stopped(mode, "max-scratch", "1M", empty_files);
    }
    let spread = "for folder in /tmp /var/tmp $HOME; do head -c 4M /dev/zero >$folder/part; done";
    is_stopped("namespaces", "max-scratch", "10M", spread);
}

#[test]
fn the_workspace_holes_and_second_names_are_not_scratch() {
    let script = "head -c 12M /dev/zero >big; exec 4<big; rm big; head -c 12M /dev/zero >kept
        cd $HOME; truncate -s 1G sparse; head -c 6M /dev/zero >one; ln one two; ln -s /usr link; sleep 0.5";
    for mode in MODES {
        completes(mode, &["--max-scratch=10M"], script);
    }
}

#[test]
fn an_ordinary_user_has_the_limits_too_and_the_kernel_picks_the_agent_first() {
    for (mode, file) in [
        ("namespaces", "/var/tmp/gone"),
        ("landlock", "$TMPDIR/gone"),
    ] {
        let script = &format!(
            "until [ $(cat /proc/$$/oom_score_adj) = 1000 ]; do sleep 0.05; done
            exec 4>{file}; rm {file}; head -c 12M /dev/zero >&4; sleep 20"
        );
        let world = World::new();
        let pack = world.install_tiny();
        let mut launcher = User::Ordinary.launcher(&world);
        User::Ordinary.own(&world);
        launcher.args(["exec", &pack, "--isolation", mode]);
        launcher.args([
            "--max-scratch=10M",
            "--timeout=20",
            "--",
            "sh",
            "-c",
            script,
        ]);
        launcher.run().fails(KILLED, "--max-scratch of 10 MiB");
    }
}

#[test]
fn a_timeout_fails_the_launch_however_the_agent_takes_it() {
    for (mode, trap) in [(MODES[0], "exit 0"), (MODES[1], ""), ("none", "-")] {
        let world = World::new();
        let script = format!("trap '{trap}' TERM; sleep 20 & wait");
        command(&world, mode, &["--timeout=1"], &script)
            .run()
            .fails(124, "--timeout of 1 s");
        let events = world.events();
        assert_eq!(events[0]["limits"]["timeout"]["mechanism"], "timer");
        assert_eq!(events.last().unwrap()["cause"], "timeout");
        assert_eq!(world.processes(), Vec::<i32>::new());
    }
}

#[test]
fn a_pending_request_is_told_of_the_limit() {
    let agent = "#!/bin/sh\nread -r request\nfor i in $(seq 9); do sleep 20 & done\nwait\n";
    for (option, value) in [("--max-processes", "5"), ("--timeout", "1")] {
        let world = World::new();
        let pack = world.install_script(agent, json!({}));
        let mut client = Client::start(world.launcher().args(["run", &pack, option, value]));
        let error = &client.call("initialize", json!({ "protocolVersion": 1 }))["error"];
        assert_eq!(error["data"]["code"], "limit-passed");
        assert!(error["message"].as_str().unwrap().contains(option));
    }
}

#[test]
fn the_exit_reports_usage_whether_the_agent_ends_or_is_killed() {
    let work = "held = b\"x\" * (40 << 20)\nwhile time.process_time() < 0.3: pass";
    let then_run_away =
        "for i in range(30): threading.Thread(target=time.sleep, args=[20]).start()";
    let runaway = python(&format!("{work}\n{then_run_away}"));
    for mode in MODES {
        for exit in [
            completes(mode, &[], &python(work)),
            is_stopped(mode, "max-processes", "20", &runaway),
        ] {
            let cpu_ms = exit["cpu_ms"].as_u64().unwrap();
            let peak = exit["peak_memory_bytes"].as_u64().unwrap() / MEBIBYTE;
            assert!((280..3000).contains(&cpu_ms), "{exit}");
            assert!((40..100).contains(&peak), "{exit}");
        }
    }
}

#[test]
fn limits_come_from_the_settings_and_are_explained() {
    let world = World::new();
    let settings = world.write(
        "limits.toml",
        "max-memory = \"1.5g\"\nmax-processes = 200\n",
    );
    let options = ["--explain", "--settings", settings.to_str().unwrap()];
    let text = command(&world, "auto", &options, "true").run().ok();
    assert!(
        text.contains("--max-memory     1536 MiB, by sampling"),
        "{text}"
    );
    assert!(
        text.contains("200 processes and threads, by sampling"),
        "{text}"
    );
}

#[test]
fn a_limit_that_cannot_work_is_refused_by_name() {
    let world = World::new();
    command(&world, "none", &["--max-scratch=1G"], "true")
        .run()
        .refused("--max-scratch cannot work");
    for option in ["--max-memory=512", "--max-scratch=lots", "--timeout=0"] {
        let name = option.split('=').next().unwrap();
        command(&world, "auto", &[option], "true")
            .run()
            .fails(2, name);
    }
}

#[test]
fn in_a_crowd_the_agent_keeps_its_time_to_end_and_the_others_are_stopped() {
    let script = "trap 'sleep 0.2; grep State /proc/$!/status >state; exit 3' TERM
        for i in $(seq 70); do setsid sleep 20 & done; sleep 0.2; touch born; wait";
    for mode in MODES {
        let world = World::new();
        let mut launcher = command(&world, mode, &[], script);
        let mut launcher = launcher.stdin(Stdio::null()).spawn().unwrap();
        await_birth(&world);
        kill_process(Pid::from_child(&launcher), Signal::TERM).unwrap();
        assert_eq!(launcher.wait().unwrap().code(), Some(3));
        assert!(world.read("workspace/state").contains("stopped"));
        assert_eq!(world.events().last().unwrap()["leftover_processes"], 70);
    }
}

fn await_birth(world: &World) {
    eventually(Duration::from_secs(60), "all are born", || {
        world.path("workspace/born").exists()
    });
}

/// The processes sleep until all have been born, and then spin for 12 s at the most.
const CROWD: &str = "import signal
signal.signal(signal.SIGTERM, signal.SIG_IGN)
signal.alarm(60)
last_ran = os.open(\"last-ran\", os.O_RDWR | os.O_CREAT); os.write(last_ran, bytes(13))
last_ran = mmap.mmap(last_ran, 13)
gate, opener = os.pipe()
for i in range(480):
    if os.fork() == 0:
        os.setsid(); os.close(opener); os.read(gate, 1); signal.alarm(12)
        while True: last_ran[:] = b\"%d\" % (time.time() * 1000)
open(\"born\", \"w\"); os.close(opener); time.sleep(12)";

#[test]
#[ignore = "takes every core for some seconds; run by .ci/run"]
fn hundreds_of_busy_processes_that_ignore_sigterm_are_dead_within_two_seconds() {
    let mut delays = Vec::new();
    for mode in MODES {
        let world = World::new();
        let script = format!("trap '' TERM; {}; true", python(CROWD));
        let mut launcher = command(&world, mode, &[], &script);
        let mut launcher = launcher.stdin(Stdio::null()).spawn().unwrap();
        await_birth(&world);
        thread::sleep(Duration::from_secs(1));
        kill_process(Pid::from_child(&launcher), Signal::TERM).unwrap();
        let ended = SystemTime::now();
        assert_eq!(launcher.wait().unwrap().code(), Some(KILLED));
        let until_exit = ended.elapsed().unwrap();
        let last_ran = Duration::from_millis(world.read("workspace/last-ran").parse().unwrap());
        let ran_for = (UNIX_EPOCH + last_ran).duration_since(ended);
        eprintln!("{mode}: they ran for {ran_for:?}, and the launcher for {until_exit:?}");
        delays.push(until_exit);
        assert_eq!(world.processes(), Vec::<i32>::new());
    }
    assert!(delays.iter().all(|delay| delay.as_secs() < 2), "{delays:?}");
}

#[test]
fn a_removed_file_stops_counting() {
    // Many files make a search slow, and so the next one is not due for a long time.
    let script = "mkdir ~/many; (cd ~/many; seq 3000 | xargs touch)
        head -c 12M /dev/zero >$TMPDIR/a; sleep 1; exec 4<$TMPDIR/a; rm $TMPDIR/a; sleep 1";
    for mode in MODES {
        completes(mode, &["--max-scratch=22M"], script);
    }
}

#[test]
fn memory_counts_after_the_first_thread_has_exited() {
    let program = "import ctypes
def work(): time.sleep(0.3); held = b\"x\" * (60 << 20); time.sleep(20)
threading.Thread(target=work).start()
ctypes.CDLL(None).pthread_exit(0)";
    for mode in MODES {
        is_stopped(mode, "max-memory", "40M", &python(program));
    }
}
