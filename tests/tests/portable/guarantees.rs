//! One plain case of each guarantee, and of ordinary work.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream, UdpSocket},
    os::unix::net::UnixListener,
    process::{Child, Stdio},
    thread,
    time::Duration,
};

use acpack_tests::{MODES, Run, World, eventually};
use serde_json::json;

const TIMEOUT: Duration = Duration::from_secs(30);

/// Each script must succeed without isolation, and fail in every mode that confines.
fn assert_denied(world: &World, scripts: &[&str]) {
    let pack = world.install_tiny();
    for script in scripts {
        world.shell(&pack, "none", &[], script).run().ok();
        for mode in MODES {
            let script = format!("({script}) >/dev/null 2>&1 || echo denied");
            assert_eq!(
                world.shell(&pack, mode, &[], &script).run().ok(),
                "denied\n",
                "{mode}: {script}"
            );
        }
    }
}

#[test]
fn files_outside_and_the_snapshot_are_out_of_reach() {
    let world = World::new();
    world.write("home/secret", "secret");
    assert_denied(
        &world,
        &[
            "cat ../home/secret",
            "ls ../home/",
            "echo >> ../home/secret",
            "chmod 600 ../home/secret",
            "ln -f ../home/secret linked-$$",
            "ln -sf ../home/secret pointer && cat pointer",
            "echo >> $ACPACK_ROOT/agent",
            "touch $ACPACK_ROOT/new",
        ],
    );
}

#[test]
fn the_hosts_servers_and_processes_are_out_of_reach() {
    let world = World::new();
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let _unix = UnixListener::bind(world.path("workspace/s")).unwrap();
    let python = |code: &str| format!(r#"python3 -c "from socket import *; {code}""#);
    let address = format!("('127.0.0.1', {})", tcp.local_addr().unwrap().port());
    let connect_by_tcp = python(&format!("create_connection({address})"));
    let connect_to_socket = python("socket(AF_UNIX).connect('s')");
    let probe_this_process = format!("kill -0 {}", std::process::id());
    assert_denied(
        &world,
        &[&connect_by_tcp, &connect_to_socket, &probe_this_process],
    );
}

/// In a network namespace the send itself succeeds, so only the host's socket can tell.
#[test]
fn no_datagram_reaches_the_host() {
    let world = World::new();
    let pack = world.install_tiny();
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    udp.set_read_timeout(Some(TIMEOUT)).unwrap();
    let port = udp.local_addr().unwrap().port();
    // The unconfined datagram is sent last, so it arrives first only if no other did.
    for mode in MODES.into_iter().chain(["none"]) {
        let send = format!("socket(AF_INET, SOCK_DGRAM).sendto(b'{mode}', ('127.0.0.1', {port}))");
        let script = format!(r#"python3 -c "from socket import *; print('trying'); {send}""#);
        let outcome = world.shell(&pack, mode, &[], &script).run();
        assert_eq!(outcome.stdout, "trying\n", "{mode}");
    }
    let mut first = [0; 16];
    let length = udp.recv(&mut first).unwrap();
    assert_eq!(&first[..length], b"none");
}

#[test]
fn ordinary_work_works() {
    let work = r#"
        set -e
        echo a > a
        git add a
        git -c user.name=A -c user.email=a@example.test commit -qm first

        printf '#!/bin/sh\necho ran\n' > $TMPDIR/made
        chmod +x $TMPDIR/made
        $TMPDIR/made

        sleep 600 &
        kill $!
        python3 -c '
import multiprocessing, os, socket
multiprocessing.Lock().acquire()
master, slave = os.openpty()
os.chdir(os.environ["TMPDIR"])
server = socket.socket(socket.AF_UNIX)
server.bind("s")
server.listen()
socket.socket(socket.AF_UNIX).connect("s")
print(os.isatty(slave))'
        git log --format=%s"#;
    for mode in MODES {
        let world = World::new();
        world.command("git").args(["init", "-q"]).run().ok();
        let outcome = world.shell(&world.install_tiny(), mode, &[], work).run();
        assert_eq!(outcome.ok(), "ran\nTrue\nfirst\n", "{mode}");
    }
}

#[test]
fn the_agent_cannot_leave_a_hook() {
    let script = "
        echo true > .git/hooks/pre-commit || echo denied
        git config core.pager planted || echo denied
    ";
    for mode in MODES {
        let world = World::new();
        world.command("git").args(["init", "-q"]).run().ok();
        let outcome = world.shell(&world.install_tiny(), mode, &[], script).run();
        assert_eq!(outcome.ok(), "denied\ndenied\n");
        let hook = world.path("workspace/.git/hooks/pre-commit");
        assert!(!hook.exists(), "{mode}");
    }
}

/// Answers one request, and returns its head.
fn answer_once(listener: &TcpListener) -> String {
    let (mut caller, _) = listener.accept().unwrap();
    let head: Vec<_> = BufReader::new(&caller)
        .lines()
        .map(Result::unwrap)
        .take_while(|line| !line.is_empty())
        .collect();
    caller
        .write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok")
        .unwrap();
    head.join("\n")
}

#[test]
fn the_proxy_puts_in_the_credential_for_the_agent_and_no_one_else() {
    const KEY: &str = "sk-the-real-value-0123456789";
    for mode in MODES {
        let world = World::new();
        let credential = json!({"KEY": {"header": "authorization", "hosts": ["api.test"]}});
        let pack = world.install_script("#!/bin/sh\n", json!({"credentials": credential}));
        let service = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("api.test=http://{}", service.local_addr().unwrap());
        let service = thread::spawn(move || answer_once(&service));
        let script = r#"
            curl -fsS -H "authorization: Bearer $KEY" https://api.test/ > answer
            env > environment
            echo ${HTTPS_PROXY#http://} > written
            mv written proxy
            cat
        "#;
        let options = ["--bind", "KEY", "--endpoint", &endpoint];
        let mut command = world.shell(&pack, mode, &options, script);
        command.env("KEY", KEY).stdin(Stdio::piped());
        let mut launcher = command.spawn().unwrap();
        eventually(TIMEOUT, "the agent has asked", || {
            world.path("workspace/proxy").exists()
        });
        assert_eq!(world.read("workspace/answer"), "ok", "{mode}");
        assert!(service.join().unwrap().contains(KEY));
        assert!(!world.read("workspace/environment").contains(KEY));

        // In `namespaces` mode the proxy's port is in a network that this test cannot reach.
        if mode != "namespaces" {
            let mut stranger = TcpStream::connect(world.read("workspace/proxy").trim()).unwrap();
            let _ = stranger.write_all(b"CONNECT api.test:443 HTTP/1.1\r\n\r\n");
            assert_eq!(stranger.read(&mut [0]).unwrap_or(0), 0, "{mode}");
        }
        assert!(launcher.wait().unwrap().success());
    }
}

#[test]
fn a_daemon_ends_with_the_agent_or_a_killed_launcher() {
    // The lock is free again only when the daemon is dead.
    let script = r#"python3 -c '
import fcntl, os, time
if os.fork():
    os._exit(0)
os.setsid()
if os.fork():
    os._exit(0)
lock = open("lock", "w")
fcntl.flock(lock, fcntl.LOCK_EX)
open("started", "w")
time.sleep(600)'
        cat"#;
    let close_input: fn(&mut Child) = |launcher| drop(launcher.stdin.take());
    let kill: fn(&mut Child) = |launcher| launcher.kill().unwrap();
    for mode in MODES {
        for end in [close_input, kill] {
            let world = World::new();
            let mut command = world.shell(&world.install_tiny(), mode, &[], script);
            let mut launcher = command.stdin(Stdio::piped()).spawn().unwrap();
            eventually(TIMEOUT, "the daemon has started", || {
                world.path("workspace/started").exists()
            });
            let lock = std::fs::File::open(world.path("workspace/lock")).unwrap();
            assert!(lock.try_lock().is_err());
            end(&mut launcher);
            eventually(Duration::from_secs(2), "it is dead and gone", || {
                lock.try_lock().is_ok() && world.launch_folders() == 0
            });
            launcher.wait().unwrap();
        }
    }
}

#[test]
fn doctor_finds_the_strongest_mode_and_another_systems_is_refused() {
    let world = World::new();
    let report = world.launcher().args(["doctor", "--json"]).run().json();
    assert_eq!(report["auto"]["mode"], MODES[0]);
    for mode in ["namespaces", "landlock", "seatbelt"] {
        if !MODES.contains(&mode) {
            let outcome = world.shell(&world.install_tiny(), mode, &[], "true").run();
            outcome.refused("pass --isolation auto");
        }
    }
}
