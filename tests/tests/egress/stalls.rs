//! Hosts that stall, clients that go away or half-close, and a proxy that cannot start its thread.

use std::{fs, net::TcpListener, thread, time::Duration};

use acpack_tests::{Run, acp::Client, eventually};
use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

use crate::internet::{ADDRESS, with_internet};

const PRELUDE: &str = r#"
import os, socket, sys, time

def ask(request):
    proxy = socket.create_connection(("127.0.0.1", int(os.environ["https_proxy"].rsplit(":")[-1])), 30)
    proxy.sendall(request.encode())
    return proxy

def tunnel(host):
    proxy = ask(f"CONNECT {host} HTTP/1.1\r\n\r\n")
    return proxy, proxy.recv(4096)[9:12].decode()
"#;

/// The shell command that runs `code`, which can use the prelude's functions.
fn python(code: &str) -> String {
    format!("/usr/bin/python3 -c '{PRELUDE}\n{code}'")
}

/// Starts a host that takes connections, and then neither sends nor closes. Gives its name and port.
fn stalled_host() -> String {
    let listener = TcpListener::bind((ADDRESS, 0)).unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || listener.incoming().collect::<Vec<_>>());
    format!("closed.test:{port}")
}

#[test]
fn a_stalled_host_takes_no_other_hosts_room_and_gets_its_own_back() {
    with_internet(|net| {
        let host = stalled_host();
        let script = python(&format!(
            r#"
held = [tunnel("{host}") for _ in range(390)]
statuses = [status for _, status in held]
print(statuses.count("200"), statuses.count("503"), flush=True)
os.system("curl -sS -m 30 https://model.test/ https://open.test/ http://open.test/")
for connection, _ in held:
    connection.close()
deadline = time.time() + 30
while (status := tunnel("{host}")[1]) != "200" and time.time() < deadline:
    time.sleep(0.1)
print(status)"#
        ));
        let output = net.confined(&["--allow-host", &host], &script).run().ok();
        assert_eq!(output, "384 6\nhello\nhello\nhello\n200\n");
    });
}

/// How many sockets some process still holds to the port of `host`.
fn held_sockets_to(host: &str) -> usize {
    let (_, port) = host.split_once(':').unwrap();
    let suffix = format!(":{:04X}", port.parse::<u16>().unwrap());
    let table = fs::read_to_string("/proc/net/tcp").unwrap();
    let is_held = |row: &&str| {
        let fields: Vec<_> = row.split_whitespace().collect();
        fields[2].ends_with(&suffix) && fields[9] != "0"
    };
    table.lines().filter(is_held).count()
}

/// The time limit is less than the minute after which the kernel forgets a closed socket.
fn assert_one_of_two_is_freed(launch: &mut Client, host: &str) {
    assert_eq!(launch.wire.next_line().unwrap(), "closed");
    eventually(Duration::from_secs(40), "a connection is freed", || {
        held_sockets_to(host) < 2
    });
    thread::sleep(Duration::from_millis(200));
    assert_eq!(held_sockets_to(host), 1);
    assert_eq!(launch.end(), Some(0));
}

#[test]
fn an_abandoned_tunnel_is_freed_and_a_half_closed_one_is_kept() {
    with_internet(|net| {
        let host = stalled_host();
        // The option has the kernel forget the closed socket after a second, not a minute.
        let script = python(&format!(
            r#"
abandoned, half_closed = tunnel("{host}")[0], tunnel("{host}")[0]
half_closed.shutdown(socket.SHUT_WR)
abandoned.setsockopt(socket.IPPROTO_TCP, socket.TCP_LINGER2, 1)
abandoned.close()
print("closed", flush=True)
sys.stdin.read()"#
        ));
        let mut launch = Client::start(&mut net.confined(&["--allow-host", &host], &script));
        assert_one_of_two_is_freed(&mut launch, &host);
    });
}

#[test]
fn a_request_that_was_given_up_is_freed_and_a_half_closed_one_is_kept() {
    with_internet(|net| {
        let host = stalled_host();
        let script = python(&format!(
            r#"
given_up, half_closed = [ask("GET http://{host}/ HTTP/1.1\r\n\r\n") for _ in range(2)]
half_closed.shutdown(socket.SHUT_WR)
time.sleep(5)
given_up.close()
print("closed", flush=True)
sys.stdin.read()"#
        ));
        let mut launch = Client::start(&mut net.confined(&["--allow-host", &host], &script));
        assert_one_of_two_is_freed(&mut launch, &host);
    });
}

#[test]
fn a_client_that_half_closes_gets_its_answer() {
    let script = python(
        r#"
plain = ask("GET http://open.test/ HTTP/1.1\r\n\r\n")
tunneled = tunnel("open.test:80")[0]
tunneled.sendall(b"GET / HTTP/1.1\r\n\r\n")
for connection in plain, tunneled:
    connection.shutdown(socket.SHUT_WR)
    print(connection.makefile().read().splitlines()[-1:])"#,
    );
    with_internet(|net| assert_eq!(net.output(&script), "['hello']\n".repeat(2)));
}

#[test]
fn a_thread_that_cannot_start_fails_one_connection() {
    // The denial starts the thread that writes to stderr, and leaves the proxy alone.
    let script = r"
        curl -s http://127.0.0.1:1/
        while read -r url; do curl -o /dev/null -w '%{http_code}\n' $url; done
        true";
    with_internet(|net| {
        let _hosts_own = TcpListener::bind("127.0.0.1:1").unwrap();
        let mut launcher = net.confined(&[], script);
        // The table of processes has no limit for root. So threads get large stacks, and there is no room for one more.
        launcher.env("RUST_MIN_STACK", (1 << 30).to_string());
        let mut launch = Client::start(&mut launcher);
        eventually(Duration::from_secs(30), "there is a denial", || {
            launch.stderr().contains("denied")
        });
        let pid = Pid::from_child(&launch.child);
        let sizes = format!("/proc/{}/statm", launch.child.id());
        let mut fetch = |has_room: bool| {
            let sizes = fs::read_to_string(&sizes).unwrap();
            let pages: u64 = sizes.split(' ').next().unwrap().parse().unwrap();
            let usual = getrlimit(Resource::As);
            let tight = Rlimit {
                current: Some(pages * rustix::param::page_size() as u64 + (512 << 20)),
                ..usual
            };
            prlimit(
                Some(pid),
                Resource::As,
                if has_room { usual } else { tight },
            )
            .unwrap();
            launch.wire.send_line("http://open.test/");
            launch.wire.next_line().unwrap()
        };
        assert_eq!(fetch(false), "000");
        assert_eq!(fetch(true), "200");
        assert!(launch.stderr().contains("the proxy cannot start"));
        assert_eq!(launch.end(), Some(0));
    });
}
