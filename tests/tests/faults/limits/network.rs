//! The limits of the proxy and of the supervisor's sockets.

use std::{
    io::Read,
    net::TcpListener,
    process::{Command, Stdio},
};

use acpack_tests::{
    Run, World, eventually,
    mock::{Reply, Service},
    own_network,
};
use serde_json::{Value, json};

use crate::fixtures::{TIMEOUT, capped};

/// A launch that runs one function of `network.py`, with descriptor 3 as a copy of stdout.
///
/// The listener stands for `silent.test`, and never answers.
fn agent(world: &World, function: &str, options: &[&str]) -> (Command, TcpListener) {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let service = Service::start(|request| {
        let length = if request.path == "/large" { 1 << 20 } else { 1 };
        Reply {
            headers: vec![("a", "a".repeat(length))],
            ..Reply::empty(200)
        }
    });
    let pack = world.install_script(
        "#!/bin/sh\n",
        json!({ "hosts": ["a.test", "silent.test", "203.0.113.10"] }),
    );
    let mut launcher = world.launcher_with("3>&1");
    let answering_endpoint = format!("a.test={}", service.url());
    let silent_endpoint = format!("silent.test=http://{}", silent.local_addr().unwrap());
    launcher
        .args(["exec", &pack, "--endpoint", &answering_endpoint])
        .args(options)
        .args(["--endpoint", &silent_endpoint])
        .args(["--", "python3", "-c", include_str!("network.py"), function]);
    // Stacks count against the memory cap, though they are hardly touched.
    launcher.env("RUST_MIN_STACK", "600000");
    (capped(world, &launcher), silent)
}

fn output(function: &str) -> String {
    let world = World::new();
    let (mut launcher, _silent) = agent(&world, function, &[]);
    launcher.run().ok()
}

#[test]
fn of_headers() {
    assert_eq!(output("headers"), "200 431\n200 431\n502\n200\n431\n");
}

#[test]
fn of_requests() {
    assert_eq!(output("requests"), "503 200\nwaits\n");
}

#[test]
fn of_connections() {
    assert_eq!(output("connections"), "384 503\n");
}

#[test]
fn of_connections_that_name_no_host() {
    assert_eq!(output("silent"), "closed 200\n");
}

#[test]
fn of_a_tls_handshake() {
    own_network(|| {
        Command::new("ip")
            .args(["address", "add", "203.0.113.10", "dev", "lo"])
            .run()
            .ok();
        let world = World::new();
        let _host = TcpListener::bind("203.0.113.10:443").unwrap();
        let (mut launcher, _silent) = agent(&world, "handshake", &[]);
        let outcome = launcher.run().fails(0, "well-formed TLS handshake");
        assert_eq!(outcome.stdout, "closed\n");
    });
}

#[test]
fn of_sockets() {
    assert_eq!(output("sockets"), "4096 Too many open files\n");
}

#[test]
fn of_connections_that_wait_on_a_backlog() {
    assert_eq!(output("backlog"), "400\n");
}

#[test]
fn of_notices_that_nobody_reads() {
    let world = World::new();
    let (mut launcher, _) = agent(&world, "notices", &["--events-fd", "3"]);
    let stderr = std::fs::File::create(world.path("stderr")).unwrap();
    let mut child = launcher
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(stderr)
        .spawn()
        .unwrap();
    eventually(TIMEOUT, "all were denied", || {
        world.path("workspace/denied").exists()
    });
    let mut output = child.stdout.take().unwrap();
    let mut text = String::new();
    drop(child.stdin.take());
    output.read_to_string(&mut text).unwrap();
    assert!(child.wait().unwrap().success());
    let events: Vec<Value> = text.lines().map(|line| line.parse().unwrap()).collect();
    let [_receipt, denials @ .., exit] = &events[..] else {
        panic!("{text}")
    };
    assert!((1024..2000).contains(&denials.len()), "{exit}");
    assert_eq!(exit["dropped_events"], 2000 - denials.len(), "{exit}");
    assert_eq!(world.read("stderr").lines().count(), 1024);
}
