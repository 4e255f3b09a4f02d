//! What the client is told when the launch is refused, or when either side ends or stops reading.

use std::{
    io::Write,
    net::Shutdown,
    os::{fd::OwnedFd, unix::net::UnixStream},
    process::Stdio,
    thread,
    time::Duration,
};

use acpack_tests::{
    World,
    acp::Client,
    eventually,
    stage::{Stage, launcher, prompt, update},
};
use serde_json::{Value, json};

/// An agent that reads nothing and ignores SIGTERM.
const UNRESPONSIVE_AGENT: &str = "#!/bin/sh
trap '' TERM
touch started
exec sleep 600
";
const TIMEOUT: Duration = Duration::from_secs(60);

/// Launches a pack whose agent is `script`.
fn start(world: &World, script: &str, profile: Value) -> Client {
    let pack = world.install_script(script, profile);
    Client::start(&mut launcher(world, &pack))
}

#[test]
fn a_refusal_answers_the_first_request() {
    let world = World::new();
    world.write("workspace/hooks.json", "");
    let install = |profile| world.install_script(UNRESPONSIVE_AGENT, profile);
    let credentials = json!({ "KEY": { "header": "authorization", "hosts": ["example.com"] } });
    let absent = format!("sha256:{}", "0".repeat(64));
    let needs_a_key = install(json!({ "credentials": credentials }));
    let refuses_hooks = install(json!({ "refuse": [{ "path": "hooks.json" }] }));
    for (pack, code) in [
        (absent, "pack-missing"),
        (needs_a_key, "credential-missing"),
        (refuses_hooks, "workspace-config-refused"),
    ] {
        let mut client = Client::start(&mut launcher(&world, &pack));
        let response = client.call("initialize", json!({ "protocolVersion": 1 }));
        assert_eq!(response["error"]["data"]["code"], code);
        assert_eq!(client.wait(), Some(125));

        let mut silent = Client::start(&mut launcher(&world, &pack));
        assert_eq!(silent.wait(), Some(125), "a silent client holds nothing up");
    }
}

#[test]
fn the_agents_last_words_pass_and_then_pending_requests_fail() {
    let mut stage = Stage::with_session(json!({}));
    stage
        .client
        .wire
        .send(json!({ "id": 1, "method": "session/prompt", "params": prompt("s") }));
    stage.agent.receive();
    stage.agent.send(update("s", "last words"));
    stage.agent.take_output();
    assert_eq!(stage.client.wire.receive(), update("s", "last words"));
    let response = stage.client.wire.receive();
    assert_eq!(response["id"], 1);
    assert_eq!(response["error"]["data"]["code"], "agent-exited");
    assert_eq!(stage.client.wire.next_line(), None);
    assert_eq!(stage.client.wait(), Some(7));
}

#[test]
fn an_agent_that_dies_at_once_still_gets_its_reason_to_the_client() {
    let world = World::new();
    let mut client = start(&world, "#!/bin/sh\nexit 3\n", json!({}));
    let response = client.call("initialize", json!({ "protocolVersion": 1 }));
    assert_eq!(response["error"]["data"]["code"], "agent-exited");
    assert_eq!(client.wait(), Some(3));
}

#[test]
fn an_agent_that_closes_its_output_and_lives_on_leaves_no_request_waiting() {
    let world = World::new();
    let script = "#!/bin/sh
        read -r request
        exec sleep 600 >&-
    ";
    let mut client = start(&world, script, json!({}));
    for method in ["_pending", "_later"] {
        let response = client.call(method, json!({}));
        assert_eq!(response["error"]["data"]["code"], "agent-exited");
    }
    assert_eq!(client.end(), Some(128 + libc::SIGTERM));
}

#[test]
fn end_of_input_is_the_cause_however_quickly_the_agent_exits() {
    let world = World::new();
    let script = r#"#!/bin/sh
        echo '{"jsonrpc":"2.0","method":"_ready"}'
        read -r line
        exit 0
    "#;
    let pack = world.install_script(script, json!({ "extensions": ["_ready"] }));
    for _ in 0..30 {
        let mut launcher = world.launcher_with("3>../events");
        let mut client = Client::start(launcher.args(["run", &pack, "--events-fd", "3"]));
        client.wire.receive();
        assert_eq!(client.end(), Some(0));
        assert_eq!(world.events().last().unwrap()["cause"], "end-of-input");
    }
}

/// A notification that is larger than the pipe to the agent holds.
fn large_notification() -> String {
    json!({ "jsonrpc": "2.0", "method": "_large", "params": ["x".repeat(4 << 20)] }).to_string()
}

#[test]
fn end_of_input_ends_an_agent_that_does_not_read() {
    let world = World::new();
    let pack = world.install_script(UNRESPONSIVE_AGENT, json!({}));
    let mut client = Client::start(&mut launcher(&world, &pack));
    eventually(TIMEOUT, "the agent has started", || {
        world.path("workspace/started").exists()
    });
    client.wire.send_line(large_notification());
    assert_eq!(client.end(), Some(128 + libc::SIGKILL));

    // Node gives its children sockets, and ends their input by closing one direction.
    let (mut ours, theirs) = UnixStream::pair().unwrap();
    let mut child = launcher(&world, &pack)
        .stdin(OwnedFd::from(theirs))
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    writeln!(ours, "{}", large_notification()).unwrap();
    ours.shutdown(Shutdown::Write).unwrap();
    eventually(TIMEOUT, "the launcher has exited", || {
        child.try_wait().unwrap().is_some()
    });
}

#[test]
fn a_client_that_stops_reading_holds_the_agent_back_but_not_the_end() {
    let world = World::new();
    let script = r#"#!/bin/sh
        yes '{"jsonrpc":"2.0","method":"_x"}' | head -c 50000000
        touch finished
    "#;
    let mut client = start(&world, script, json!({ "extensions": ["_x"] }));
    client.wire.receive();
    assert_eq!(client.end(), Some(128 + libc::SIGTERM));
    assert!(!world.path("workspace/finished").exists());
}

#[test]
fn refusals_do_not_deadlock_an_agent_that_writes_before_it_reads() {
    let world = World::new();
    let script = r#"#!/bin/sh
        head -c 1 > /dev/null
        yes '{"jsonrpc":"2.0","id":1,"method":"fs/read_text_file"}' | head -n 3000
        echo '{"jsonrpc":"2.0","method":"_done"}'
        exec cat > /dev/null"#;
    let mut client = start(&world, script, json!({ "extensions": ["_done"] }));
    let mut input = client.wire.take_output().unwrap();
    let writer = thread::spawn(move || {
        writeln!(input, "{}", large_notification()).unwrap();
        // Returning the input keeps it open, since closing it would end the launch.
        input
    });
    assert_eq!(client.wire.receive()["method"], "_done");
    writer.join().unwrap();
}
