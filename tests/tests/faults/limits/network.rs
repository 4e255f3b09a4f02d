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

use crate::fixtures::{PATIENCE, capped};

/// Runs a function of `network.py`. Descriptor 3 is stdout too, and the listener never answers.
fn agent(world: &World, function: &str, options: &[&str]) -> (Command, TcpListener) {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let service = Service::start(|request| Reply {
        headers: vec![(
            "a",
            "a".repeat(if request.path == "/large" { 1 << 20 } else { 1 }),
        )],
        ..Reply::empty(200)
    });
    let pack = world.install_script(
        "#!/bin/sh\n",
        json!({ "hosts": ["a.test", "silent.test", "203.0.113.10"] }),
    );
    let mut launcher = world.launcher_with("3>&1");
    launcher
        .args([
            "exec",
            &pack,
            "--endpoint",
            &format!("a.test={}", service.url()),
        ])
        .args(options);
    launcher.args([
        "--endpoint",
        &format!("silent.test=http://{}", silent.local_addr().unwrap()),
    ]);
    launcher.args(["--", "python3", "-c", include_str!("network.py"), function]);
    // Stacks count against the cap, though they are hardly touched.
    (
        capped(world, launcher.env("RUST_MIN_STACK", "600000")),
        silent,
    )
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
    assert_eq!(output("requests"), "503\n200\n");
}

#[test]
fn of_connections() {
    assert_eq!(output("connections"), "384 closed\n");
}

#[test]
fn of_a_tls_handshake() {
    own_network(|| {
        Command::new("ip")
            .args(["address", "add", "203.0.113.10", "dev", "lo"])
            .run()
            .ok();
        let (world, _host) = (World::new(), TcpListener::bind("203.0.113.10:443").unwrap());
        assert_eq!(
            agent(&world, "handshake", &[])
                .0
                .run()
                .fails(0, "well-formed TLS handshake")
                .stdout,
            "closed\n"
        );
    });
}

#[test]
fn of_sockets() {
    assert_eq!(output("sockets"), "4096 Too many open files\n");
}

#[test]
fn of_connections_that_wait_on_a_backlog() {
    assert_eq!(output("backlog"), "True True\n");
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
    eventually(PATIENCE, "all were denied", || {
        world.path("workspace/denied").exists()
    });
    let (mut output, mut text) = (child.stdout.take().unwrap(), String::new());
    drop(child.stdin.take());
    output.read_to_string(&mut text).unwrap();
    assert!(child.wait().unwrap().success());
    let events = Vec::from_iter(text.lines().map(|line| line.parse::<Value>().unwrap()));
    let [_receipt, denials @ .., exit] = &events[..] else {
        panic!("{text}")
    };
    assert!(
        (1024..2000).contains(&denials.len()) && exit["dropped_events"] == 2000 - denials.len(),
        "{exit}"
    );
    assert_eq!(world.read("stderr").lines().count(), 1024);
}
