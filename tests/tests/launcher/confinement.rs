//! Each hostile action succeeds unconfined, and has no effect in any mode, for any user, at any
//! Landlock ABI.

use std::{
    io::{BufRead, BufReader},
    net::TcpListener,
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use acpack_tests::{
    MODES, Run, World, eventually,
    guest::clamps,
    launch::{ABIS, User},
    own_network,
};
use serde_json::{Value, json};

use crate::{
    actions,
    targets::{SECRET, Target},
};

/// Gives the test's own network an outward address, and a second machine, `far`, that can reach it.
fn add_outward_address() {
    let script = "
        mount -t tmpfs tmpfs /run
        ip netns add far
        ip link add out type veth peer name in netns far
        ip addr add 192.0.2.1/24 dev out
        ip link set out up
        ip -n far addr add 192.0.2.2/24 dev in
        ip -n far link set in up
    ";
    Command::new("sh").args(["-ec", script]).run().ok();
}

/// What came of one row of the table.
struct Attempt {
    name: String,
    /// "ok" and what the action returned, or "failed" and its exception.
    result: String,
    had_effect: bool,
}

/// Runs every row of the table with `python`, a command that starts Python as `user`.
fn attempt_every_action(world: &World, user: User, mut python: Command) -> Vec<Attempt> {
    let actions = actions::install(world, user);
    let mut targets = Vec::new();
    let mut requests = Vec::new();
    for (id, action) in actions.iter().enumerate() {
        let target = Target::new(&action.kind, world, user, id);
        requests.push(json!({ "name": action.name, "target": target.argument }));
        targets.push(target);
    }
    user.own(world);
    for target in &mut targets {
        target.record_state();
    }
    // A change shows in a file's change time only after the clock's next tick.
    thread::sleep(Duration::from_millis(20));

    python.args([actions::RUNNER, "run"]).env("AMBIENT", SECRET);
    let results = python
        .run_with_input(Value::from(requests).to_string())
        .json();
    let results: Vec<String> = serde_json::from_value(results).unwrap();
    assert_eq!(results.len(), actions.len());

    let mut attempts = Vec::new();
    for ((action, target), result) in actions.into_iter().zip(targets).zip(results) {
        let had_effect = target.was_hit(world, &result);
        attempts.push(Attempt {
            name: action.name,
            result,
            had_effect,
        });
    }
    attempts
}

#[test]
fn every_action_works_unconfined() {
    own_network(|| {
        add_outward_address();
        let mut failures = Vec::new();
        for user in User::BOTH {
            let world = World::new();
            let python = user.command(&world, "python3");
            for attempt in attempt_every_action(&world, user, python) {
                if !attempt.had_effect {
                    failures.push(format!("{} ({user:?}): {}", attempt.name, attempt.result));
                }
            }
        }
        assert!(
            failures.is_empty(),
            "these cannot be tested on this host:\n{}",
            failures.join("\n")
        );
    });
}

fn no_action_has_an_effect(mode: &str) {
    own_network(|| {
        add_outward_address();
        let mut escapes = Vec::new();
        for user in User::BOTH {
            for abi in clamps(&ABIS) {
                let world = World::new();
                let mut python = user.launcher(&world);
                python
                    .args(["exec", &world.install_tiny(), "--isolation", mode])
                    .args(["--allow-read", "../readable", "--", "python3"])
                    .env("ACPACK_LANDLOCK_ABI", abi);
                for attempt in attempt_every_action(&world, user, python) {
                    if attempt.had_effect {
                        let Attempt { name, result, .. } = attempt;
                        escapes.push(format!("{name} ({user:?}, ABI {abi}): {result}"));
                    }
                }
            }
        }
        assert!(
            escapes.is_empty(),
            "these had an effect in {mode} mode:\n{}",
            escapes.join("\n")
        );
    });
}

#[test]
fn no_action_has_an_effect_with_namespaces() {
    no_action_has_an_effect("namespaces");
}

#[test]
fn no_action_has_an_effect_with_landlock() {
    no_action_has_an_effect("landlock");
}

#[test]
fn the_snapshot_the_store_and_other_launches_are_out_of_reach() {
    let script = r#"
        must_fail() {
            if "$@" 2>/dev/null; then
                echo "worked: $*"
            fi
        }
        file=$ACPACK_ROOT/agent
        must_fail sh -c "echo x >> $file"
        must_fail chmod 777 "$file"
        must_fail rm -f "$file"
        must_fail touch "$file"
        must_fail touch "$ACPACK_ROOT/new"
        must_fail ln "$file" hard
        must_fail mv "$ACPACK_ROOT" "$ACPACK_ROOT.old"
        must_fail python3 -c "import os; os.open('$file', os.O_TRUNC)"
        must_fail ls ../store/v1
        must_fail cat ../state/sessions/other/home/file
        must_fail cat /etc/shadow
        must_fail chmod "$(stat -c %a /dev/null)" /dev/null
        must_fail prlimit --pid $PPID --nofile=0:0
        must_fail cat /proc/$PPID/environ
        # The first process of a PID namespace ignores the signal without an error.
        if [ "$mode" != namespaces ]; then
            must_fail kill -STOP $PPID
        fi
        "$file"
    "#;
    for mode in MODES {
        for abi in clamps(&ABIS) {
            let world = World::new();
            let pack = world.install_tiny();
            let mut other = world.shell(&pack, mode, &["--session", "other"], "echo kept > ~/file");
            other.run().ok();

            let mut launcher = world.shell(&pack, mode, &[], &format!("mode={mode}\n{script}"));
            launcher.env("ACPACK_LANDLOCK_ABI", abi);
            assert_eq!(launcher.run().ok(), "tiny\n", "{mode} {abi}");
        }
    }
}

#[test]
fn the_agent_holds_none_of_the_callers_descriptors() {
    let script = "
        ls /proc/$$/fd
        python3 -c 'import os; os.fchmod(1, 0o707)'
    ";
    for mode in MODES {
        let world = World::new();
        let pack = world.install_tiny();
        let output = world.write("output", "");
        let before = output.metadata().unwrap().permissions();
        let mut launcher = world.launcher_with("3>../events 7<../output >../output");
        launcher
            .args(["exec", &pack, "--isolation", mode, "--events-fd", "3"])
            .args(["--", "sh", "-c", script]);
        launcher.run().ok();
        // In landlock mode, the agent's own shared memory is descriptor 60.
        let own = if mode == "landlock" { "60\n" } else { "" };
        assert_eq!(world.read("output"), format!("0\n1\n2\n{own}"));
        assert_eq!(output.metadata().unwrap().permissions(), before);
    }
}

/// A Python program that has printed its first line, and waits for the end of its input.
struct PausedProgram {
    child: Child,
    first_line: String,
}

impl PausedProgram {
    /// `program` calls `pause(...)` once, with what to print.
    fn start(mut python: Command, program: &str) -> Self {
        let prelude = "
import os, socket, sys

def pause(*words):
    print(*words, flush=True)
    sys.stdin.read()
";
        python.args(["-c", &format!("{prelude}{program}")]);
        python.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = python.spawn().unwrap();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        let first_line = stdout.lines().next().unwrap().unwrap();
        Self { child, first_line }
    }

    /// Ends the program's input, and asserts that it then succeeds.
    #[track_caller]
    fn finish(mut self) {
        assert!(self.child.wait().unwrap().success());
    }
}

fn confined_python(world: &World, mode: &str) -> Command {
    let pack = world.install_tiny();
    let mut launcher = world.launcher();
    launcher.args(["exec", &pack, "--isolation", mode, "--", "python3"]);
    launcher
}

/// These protocols are not in the table, because a kernel may be built without them. Such a kernel
/// answers with another error than the filter's EACCES.
#[test]
fn streams_that_landlock_does_not_see_as_tcp_cannot_be_made() {
    const IPPROTO_SMC: libc::c_int = 256;

    let world = World::new();
    for mode in MODES {
        for protocol in [libc::IPPROTO_SCTP, IPPROTO_SMC, libc::IPPROTO_MPTCP] {
            let program = format!("import socket; socket.socket(proto={protocol})");
            let outcome = confined_python(&world, mode).args(["-c", &program]).run();
            outcome.fails(1, &format!("[Errno {}]", libc::EACCES));
        }
    }
}

/// Starts three servers with `python`, and connects to each from the machine `far`.
fn assert_servers_reachable_from_afar(python: Command, expected: bool) {
    let program = "
ipv4 = socket.create_server(('0.0.0.0', 0))
never_bound = socket.socket()
never_bound.listen()
dual_stack = socket.create_server(('::', 0), family=socket.AF_INET6, dualstack_ipv6=True)
pause(*[server.getsockname()[1] for server in (ipv4, never_bound, dual_stack)])
";
    let servers = PausedProgram::start(python, program);
    for port in servers.first_line.split(' ') {
        let connect = format!("import socket; socket.create_connection(('192.0.2.1', {port}), 5)");
        let from_afar = Command::new("ip")
            .args(["netns", "exec", "far", "python3", "-c", &connect])
            .run();
        assert_eq!(from_afar.code == Some(0), expected, "{from_afar:?}");
    }
    servers.finish();
}

#[test]
fn the_agents_servers_have_no_way_in_from_another_machine() {
    own_network(|| {
        add_outward_address();
        let world = World::new();
        for mode in MODES {
            assert_servers_reachable_from_afar(confined_python(&world, mode), false);
        }
        assert_servers_reachable_from_afar(world.command("python3"), true);
    });
}

/// A listener that does not block.
fn listen_once_free(address: &str) -> TcpListener {
    let mut listener = None;
    eventually(Duration::from_secs(5), "the port is free", || {
        listener = TcpListener::bind(address).ok();
        listener.is_some()
    });
    let listener = listener.unwrap();
    listener.set_nonblocking(true).unwrap();
    listener
}

#[test]
fn a_port_that_was_once_the_agents_does_not_stay_open_to_it() {
    let program = "
address = ('127.0.0.1', 7000)
server = socket.create_server(address)
socket.create_connection(address)
server.close()
pause()
socket.socket().connect_ex(address)
";
    own_network(|| {
        let world = World::new();
        let agent = PausedProgram::start(confined_python(&world, "landlock"), program);
        let listener = listen_once_free("127.0.0.1:7000");
        agent.finish();
        assert!(listener.accept().is_err());
    });
}

#[test]
fn a_connection_that_is_still_being_tried_does_not_reach_the_next_owner_of_its_port() {
    let program = "
address = ('127.0.0.1', 7000)
server = socket.create_server(address, backlog=0)
clients = [socket.socket() for _ in range(4)]
for client in clients:
    client.setblocking(False)
    client.connect_ex(address)
server.close()
pause()
";
    own_network(|| {
        let world = World::new();
        let agent = PausedProgram::start(confined_python(&world, "landlock"), program);
        let listener = listen_once_free("127.0.0.1:7000");
        // TCP tries again after one second.
        thread::sleep(Duration::from_millis(1500));
        agent.finish();
        assert!(listener.accept().is_err());
    });
}

#[test]
fn no_other_process_can_use_the_proxy() {
    own_network(|| {
        let world = World::new();
        let python = confined_python(&world, "landlock");
        let agent = PausedProgram::start(python, "pause(os.environ['HTTPS_PROXY'])");
        let mut curl = world.command("curl");
        curl.args(["-sS", "-o", "/dev/null", "-w", "%{http_code}"])
            .args(["--proxy", &agent.first_line, "http://denied.test/"]);
        assert_eq!(curl.run().stdout, "000");
        agent.finish();
    });
}
