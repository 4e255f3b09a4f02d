//! Each hostile action succeeds unconfined, and has no effect in any mode, for any user, at any Landlock ABI.

use std::{
    io::{BufRead, BufReader},
    net::TcpListener,
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use acpack_tests::{
    MODES, Run, World,
    launch::{ABIS, User},
    own_network,
};
use serde_json::{Value, json};

use crate::{
    actions::{ACTIONS, ROOT_ACTIONS},
    targets::{self, SECRET},
};

/// Gives the test's own network an outward address, and a second machine, `far`, that can reach it.
fn add_outward_address() {
    let script = "mount -t tmpfs tmpfs /run; ip netns add far; ip link add out type veth peer name in netns far
                  ip addr add 192.0.2.1/24 dev out; ip link set out up
                  ip -n far addr add 192.0.2.2/24 dev in; ip -n far link set in up";
    Command::new("sh").args(["-ec", script]).run().ok();
}

/// Runs every action, and gives those whose having an effect is not as `expected`.
fn surprises(user: User, confined: Option<(&str, &str)>, expected: bool) -> Vec<String> {
    let world = World::new();
    let (pack, script) = (
        world.install_tiny(),
        world.write("workspace/act.py", include_str!("scripts/prelude.py")),
    );
    let actions: Vec<_> = ACTIONS
        .iter()
        .chain(ROOT_ACTIONS.iter().filter(|_| user == User::Root))
        .collect();
    let (targets, judges): (Vec<_>, Vec<_>) = actions
        .iter()
        .enumerate()
        .map(|(id, (kind, _))| targets::make(*kind, &world, user, id))
        .unzip();
    let mut command = match confined {
        None => user.command(&world, "python3"),
        Some((mode, abi)) => {
            let mut launcher = user.launcher(&world);
            launcher.args([
                "exec",
                &pack,
                "--isolation",
                mode,
                "--allow-read",
                "../readable",
                "--",
                "python3",
            ]);
            launcher.env("ACPACK_LANDLOCK_ABI", abi);
            launcher
        }
    };
    user.own(&world);
    let judges: Vec<_> = judges.into_iter().map(|judge| judge()).collect();
    // Longer than a tick of the clock that files are stamped with.
    thread::sleep(Duration::from_millis(20));

    let input: Vec<Value> = actions
        .iter()
        .zip(targets)
        .map(|((_, code), target)| json!([code, target]))
        .collect();
    let results = command
        .arg(script)
        .env("AMBIENT", SECRET)
        .run_with_input(json!(input).to_string())
        .json();
    assert_eq!(results.as_array().unwrap().len(), actions.len());
    let rows = actions.iter().zip(judges).zip(results.as_array().unwrap());
    rows.filter_map(|(((_, code), judge), result)| {
        let effect = judge(result.as_str().unwrap());
        (effect != expected).then(|| format!("{user:?} {confined:?}: {code} -> {result}"))
    })
    .collect()
}

#[test]
fn every_action_works_unconfined() {
    own_network(|| {
        add_outward_address();
        let failed: Vec<_> = User::BOTH
            .into_iter()
            .flat_map(|user| surprises(user, None, true))
            .collect();
        assert!(
            failed.is_empty(),
            "these cannot be tested on this host:\n{}",
            failed.join("\n")
        );
    });
}

fn no_action_has_an_effect(mode: &str) {
    own_network(|| {
        add_outward_address();
        let cells = User::BOTH
            .into_iter()
            .flat_map(|user| ABIS.map(|abi| (user, abi)));
        let escapes: Vec<_> = cells
            .flat_map(|(user, abi)| surprises(user, Some((mode, abi)), false))
            .collect();
        assert!(escapes.is_empty(), "{}", escapes.join("\n"));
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
    for (mode, abi) in MODES
        .into_iter()
        .flat_map(|mode| ABIS.map(|abi| (mode, abi)))
    {
        let world = World::new();
        let pack = world.install_tiny();
        world
            .shell(&pack, mode, &["--session", "other"], "echo kept > ~/file")
            .run()
            .ok();
        let script = r#"
            must_fail() { if "$@" 2>/dev/null; then echo "worked: $*"; fi; }
            file=$ACPACK_ROOT/agent
            must_fail sh -c "echo x >> $file"; must_fail chmod 777 "$file"; must_fail rm -f "$file"
            must_fail touch "$file"; must_fail touch "$ACPACK_ROOT/new"; must_fail ln "$file" hard
            must_fail mv "$ACPACK_ROOT" "$ACPACK_ROOT.old"
            must_fail python3 -c "import os; os.open('$file', os.O_TRUNC)"
            must_fail ls ../store/v1; must_fail cat ../state/sessions/other/home/file; must_fail cat /etc/shadow
            must_fail chmod "$(stat -c %a /dev/null)" /dev/null
            must_fail prlimit --pid $PPID --nofile=0:0; must_fail cat /proc/$PPID/environ; must_fail kill -STOP $PPID
            "$file"
        "#;
        // The first process of a PID namespace ignores the signal without an error.
        let script = if mode == "namespaces" {
            script.replace("; must_fail kill -STOP $PPID", "")
        } else {
            script.into()
        };
        assert_eq!(
            world
                .shell(&pack, mode, &[], &script)
                .env("ACPACK_LANDLOCK_ABI", abi)
                .run()
                .ok(),
            "tiny\n",
            "{mode} {abi}"
        );
    }
}

#[test]
fn the_agent_holds_none_of_the_callers_descriptors() {
    for mode in MODES {
        let world = World::new();
        let (pack, output) = (world.install_tiny(), world.write("output", ""));
        let before = output.metadata().unwrap().permissions();
        let mut launcher = world.launcher_with("3>../events 7<../output >../output");
        let script = "ls /proc/$$/fd; python3 -c 'import os; os.fchmod(1, 0o707)'";
        launcher
            .args([
                "exec",
                &pack,
                "--isolation",
                mode,
                "--events-fd",
                "3",
                "--",
                "sh",
                "-c",
                script,
            ])
            .run()
            .ok();
        assert_eq!(
            (
                world.read("output").as_str(),
                output.metadata().unwrap().permissions()
            ),
            ("0\n1\n2\n", before)
        );
    }
}

/// Starts a Python program that prints one line and then waits for the end of its input.
fn hold(mut command: Command, program: &str) -> (std::process::Child, String) {
    command.args([
        "-c",
        &format!("import os, socket, sys; {program}; sys.stdout.flush(); sys.stdin.read()"),
    ]);
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let line = BufReader::new(child.stdout.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    (child, line)
}

fn confined_python(world: &World, mode: &str) -> Command {
    let mut launcher = world.launcher();
    launcher.args([
        "exec",
        &world.install_tiny(),
        "--isolation",
        mode,
        "--",
        "python3",
    ]);
    launcher
}

/// A kernel may have these off, so they are not among the actions. It would answer with another error than the filter's.
#[test]
fn streams_that_landlock_does_not_see_as_tcp_cannot_be_made() {
    let world = World::new();
    let (sctp, smc, mptcp) = (132, 256, 262);
    for (mode, protocol) in MODES
        .into_iter()
        .flat_map(|mode| [sctp, smc, mptcp].map(|protocol| (mode, protocol)))
    {
        let program = format!("import socket; socket.socket(proto={protocol})");
        confined_python(&world, mode)
            .args(["-c", &program])
            .run()
            .fails(1, "[Errno 13]");
    }
}

#[test]
fn the_agents_servers_have_no_way_in_from_another_machine() {
    own_network(|| {
        add_outward_address();
        let world = World::new();
        let program = "a = socket.create_server(('0.0.0.0', 0)); b = socket.socket(); b.listen(); \
                       c = socket.create_server(('::', 0), family=socket.AF_INET6, dualstack_ipv6=True); \
                       print(*[s.getsockname()[1] for s in (a, b, c)])";
        let commands = MODES.map(|mode| (confined_python(&world, mode), false));
        for (command, expected) in commands
            .into_iter()
            .chain([(world.command("python3"), true)])
        {
            let (mut child, ports) = hold(command, program);
            for port in ports.split(' ') {
                let connect =
                    format!("import socket; socket.create_connection(('192.0.2.1', {port}), 5)");
                let from_afar = Command::new("ip")
                    .args(["netns", "exec", "far", "python3", "-c", &connect])
                    .run();
                assert_eq!(from_afar.code == Some(0), expected, "{from_afar:?}");
            }
            assert!(child.wait().unwrap().success());
        }
    });
}

#[test]
fn a_port_that_was_once_the_agents_does_not_stay_open_to_it() {
    own_network(|| {
        let world = World::new();
        let program = "s = socket.create_server(('127.0.0.1', 7000)); socket.create_connection(('127.0.0.1', 7000)); \
                       s.close(); print(flush=True); sys.stdin.read(); socket.socket().connect_ex(('127.0.0.1', 7000))";
        let (mut child, _) = hold(confined_python(&world, "landlock"), program);
        let mut listener = None;
        acpack_tests::eventually(Duration::from_secs(5), "the port is free", || {
            listener = TcpListener::bind("127.0.0.1:7000").ok();
            listener.is_some()
        });
        assert!(child.wait().unwrap().success());
        let listener = listener.unwrap();
        listener.set_nonblocking(true).unwrap();
        assert!(listener.accept().is_err());
    });
}

#[test]
fn a_connection_that_is_still_being_tried_keeps_its_port_from_the_host() {
    own_network(|| {
        let world = World::new();
        let program = "s = socket.create_server(('127.0.0.1', 7000), backlog=0); c = [socket.socket() for _ in range(4)]; \
                       [(x.setblocking(False), x.connect_ex(('127.0.0.1', 7000))) for x in c]; s.close(); print()";
        let (mut child, _) = hold(confined_python(&world, "landlock"), program);
        thread::sleep(Duration::from_millis(500));
        assert!(TcpListener::bind("127.0.0.1:7000").is_err());
        assert!(child.wait().unwrap().success());
    });
}

#[test]
fn no_other_process_can_use_the_proxy() {
    own_network(|| {
        let world = World::new();
        let (mut child, proxy) = hold(
            confined_python(&world, "landlock"),
            "print(os.environ['HTTPS_PROXY'])",
        );
        let curl = [
            "-sS",
            "-o",
            "/dev/null",
            "-w",
            "%{http_code}",
            "--proxy",
            &proxy,
            "http://denied.test/",
        ];
        assert_eq!(world.command("curl").args(curl).run().stdout, "000");
        assert!(child.wait().unwrap().success());
    });
}
