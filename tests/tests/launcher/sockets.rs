//! The agent's own sockets and shared memory, and a supervisor that keeps answering.

use std::{
    fs,
    io::{BufRead, BufReader},
    os::unix::process::CommandExt,
    process::Stdio,
    time::Duration,
};

use acpack_tests::{
    MODES, Run, World, eventually,
    launch::{User, is_real_root},
    own_network,
};
use rustix::process::{Pid, Signal, kill_process};

use crate::matrix::in_every_case;

#[test]
fn a_crowd_of_threads_reaches_the_proxy() {
    in_every_case(|case| {
        let outcome = case.python(&[], &["crowd"]).run();
        assert_eq!(outcome.fails(0, "denied.test").stdout, "300\n");
    });
}

#[test]
fn a_killed_server_frees_its_port_and_its_clients() {
    own_network(|| {
        in_every_case(|case| {
            let output = case.python(&[], &["restart"]).run().ok();
            assert_eq!(output, "EINPROGRESS\nECONNREFUSED\nok\n");
        });
    });
}

#[test]
fn a_signal_interrupts_a_connect_that_waits() {
    for family in ["AF_INET", "AF_UNIX"] {
        in_every_case(|case| {
            let outcome = case
                .python(&[], &["signal_a_waiting_connect", family])
                .run();
            assert_eq!(outcome.ok(), "interrupted\nconnected\n", "{family}");
        });
    }
}

#[test]
fn a_socket_is_bound_where_the_agent_means() {
    in_every_case(|case| {
        assert_eq!(
            case.python(&[], &["bind_through_proc"]).run().ok(),
            "True\n"
        );
    });
}

#[test]
fn a_mode_is_changed_where_the_agent_means() {
    in_every_case(|case| {
        let output = case.python(&[], &["chmod_through_proc"]).run().ok();
        assert_eq!(output, "changed\n");
    });
}

#[test]
fn a_stopped_server_in_a_private_folder_is_not_taken_for_a_service_of_the_host() {
    in_every_case(|case| {
        let mut call = vec!["stopped_servers", "$TMPDIR", "$XDG_RUNTIME_DIR"];
        if case.mode == "namespaces" {
            call.push("/tmp");
        }
        let outcome = case.python(&[], &call).run();
        assert!(!outcome.stderr.contains("--allow-socket"), "{outcome:?}");
        assert_eq!(outcome.ok(), "ECONNREFUSED\n".repeat(call.len() - 1));
    });
}

#[test]
#[ignore = "needs root, to run as a user who has no other process"]
fn a_full_process_table_fails_one_call_and_not_the_launch() {
    assert!(is_real_root(), "this test cannot run here: it needs root");
    let user = fastrand::u32(1 << 20..1 << 21);
    for mode in MODES {
        let world = World::new();
        let pack = world.install_tiny();
        let launcher = User::Root.launcher(&world);
        let mut chown = world.command("chown");
        chown
            .args(["-R", &user.to_string()])
            .arg(world.root())
            .run()
            .ok();
        let mut limited = world.command("prlimit");
        limited
            .arg("--nproc=60")
            .arg(launcher.get_program())
            .args(["exec", &pack, "--isolation", mode, "--", "python3", "-c"])
            .args([include_str!("scripts/sockets.py"), "fill_the_process_table"])
            .uid(user)
            .gid(user);
        assert_eq!(limited.run().fails(0, "denied.test").stdout, "403\n");
    }
}

#[test]
fn udp_sockets_bind_and_list_the_interfaces() {
    in_every_case(|case| {
        let output = case.python(&[], &["udp"]).run().ok();
        assert_eq!(
            output,
            "1 True\n127.0.0.1 EADDRINUSE\nok\n:: EADDRINUSE\nok\n"
        );
        if case.mode == "namespaces" {
            assert_eq!(case.python(&[], &["udp_echo"]).run().ok(), "ping\n");
        }
    });
}

#[test]
fn system_v_segments_work_and_go_with_the_launch_even_if_it_is_killed() {
    let is_on_host = || {
        fs::read_to_string("/proc/sysvipc/shm")
            .unwrap()
            .contains(" 123457 ")
    };
    in_every_case(|case| {
        let mut launcher = case.python(&[], &["shared_memory"]);
        launcher.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = launcher.spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let lines: Vec<String> = output.lines().take(5).map(Result::unwrap).collect();
        assert_eq!(
            lines,
            ["ENOENT", "EEXIST EINVAL", "0 b'kept' 1", "ok ENOENT", "ok"]
        );
        assert_eq!(is_on_host(), case.mode == "landlock");
        child.kill().unwrap();
        child.wait().unwrap();
        eventually(Duration::from_secs(10), "the launch has gone", || {
            !is_on_host() && case.world.launch_folders() == 0
        });
    });
}

#[test]
fn the_whole_tree_stops_and_continues_with_the_launcher() {
    // One process has left the agent's session, and another was stopped by the agent.
    let script = "setsid sleep 61 & sleep 62 & kill -STOP $!; : > ready; read line; exit 7";
    in_every_case(|case| {
        let mut launcher = case.exec(&[], &["sh", "-c", script]);
        // As a shell starts a job. The kernel does not stop a group that no shell could continue.
        launcher.process_group(0).stdin(Stdio::piped());
        let mut child = launcher.spawn().unwrap();
        let wait = Duration::from_secs(10);
        eventually(wait, "the agent runs", || {
            case.world.path("workspace/ready").exists()
        });
        let await_stopped = |expected: usize| {
            eventually(wait, &format!("{expected} are stopped"), || {
                let is_stopped = |pid: &i32| {
                    let status = fs::read_to_string(format!("/proc/{pid}/status"));
                    status.is_ok_and(|status| status.contains("State:\tT"))
                };
                case.world
                    .processes()
                    .into_iter()
                    .filter(is_stopped)
                    .count()
                    == expected
            });
        };
        await_stopped(1);
        for _ in 0..2 {
            kill_process(Pid::from_child(&child), Signal::TSTP).unwrap();
            await_stopped(4);
            kill_process(Pid::from_child(&child), Signal::CONT).unwrap();
            await_stopped(1);
        }
        assert_eq!(child.wait().unwrap().code(), Some(7));
    });
}
