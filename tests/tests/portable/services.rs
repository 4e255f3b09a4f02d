//! The host's services that the caller or the client names.

use std::{os::unix::net::UnixListener, time::Duration};

use acpack_tests::{
    MODES, Run, World,
    acp::Client,
    eventually,
    mock::server::{Server, ok},
    stage::launcher,
};
use serde_json::json;

/// In a network namespace, taking the port makes it as impossible to open as every port is on macOS.
const AGENT: &str = r#"
import json, socket, sys, urllib.request

if sys.platform == "linux":
    taken = socket.create_server(("127.0.0.1", int(open("port").read())))
open("ready", "w").close()
url = json.loads(input())["params"]["mcpServers"][0]["url"]
body = urllib.request.urlopen(url, timeout=30).read().decode()
print(json.dumps({"jsonrpc": "2.0", "id": 1, "result": {"sessionId": "s", "url": url, "body": body}}))
"#;

#[test]
fn an_mcp_server_whose_port_cannot_be_opened_is_reached_through_the_proxy() {
    let server = Server::start(|request| ok(request.path.as_bytes()));
    let world = World::new();
    world.write("workspace/agent.py", AGENT);
    world.write("workspace/port", server.port.to_string());
    let pack = world.install_script("#!/bin/sh\nexec python3 agent.py\n", json!({}));
    let mut client = Client::start(launcher(&world, &pack).args(["--isolation", MODES[0]]));
    eventually(Duration::from_secs(30), "the agent is ready", || {
        world.path("workspace/ready").exists()
    });
    let url = format!("http://127.0.0.1:{}/tools", server.port);
    let entry = json!({ "type": "http", "name": "tools", "url": url, "headers": [] });
    let params = json!({ "cwd": world.workspace(), "mcpServers": [entry] });
    let result = client.result("session/new", params);
    assert_ne!(result["url"], url);
    assert_eq!(result["body"], "/tools");
}

#[test]
fn a_granted_port_and_a_granted_socket_are_reached() {
    let server = Server::start(|_| ok(b"answered"));
    let world = World::new();
    let pack = world.install_tiny();
    let socket = world.path("s");
    let _listener = UnixListener::bind(&socket).unwrap();
    let socket = socket.to_str().unwrap();
    let host = format!("localhost:{}", server.port);
    let options = ["--allow-host", &host, "--allow-socket", socket];
    let connect = format!("from socket import *; socket(AF_UNIX).connect('{socket}')");
    let script = format!(
        r#"python3 -c "{connect}" && curl -fsS -m 30 {}"#,
        server.url
    );
    for mode in MODES {
        let outcome = world.shell(&pack, mode, &options, &script).run();
        assert_eq!(outcome.ok(), "answered", "{mode}");
    }
}
