//! Cursor's real profile, over a made-up agent of the same shape.

use std::{fs, os::unix::fs::symlink};

use acpack_tests::{MODES, World, acp::Client};
use serde_json::{Value, json};

use crate::manifest;

/// A stand-in for Cursor's `node`. It answers a handshake and a prompt, calls one extension of its
/// own and one of another vendor, and does not exit at the end of its input.
const NODE: &str = r#"#!/bin/sh
echo "${*#"$ACPACK_ROOT"/} $CURSOR_API_KEY" > started
say() { echo "{\"jsonrpc\":\"2.0\",$1}"; }
read -r _; say '"id":1,"result":{"protocolVersion":1}'
read -r _; say '"id":2,"result":{"sessionId":"s"}'
read -r _
for method in other/ask_question cursor/ask_question; do
    say "\"id\":\"$method\",\"method\":\"$method\""
    read -r _
done
say '"id":3,"result":{"stopReason":"end_turn"}'
exec sleep 600
"#;

fn start(world: &World, mode: &str) -> Client {
    let profile = json!(manifest::profile("cursor"));
    let pack = world.install(profile, &[("node", NODE.as_bytes()), ("index.js", b"")]);
    let mut launcher = world.launcher();
    launcher.args([
        "run",
        &pack,
        "--bind",
        "CURSOR_API_KEY",
        "--isolation",
        mode,
        "--offline",
    ]);
    Client::start(launcher.env("CURSOR_API_KEY", "the-real-key"))
}

#[track_caller]
fn assert_refused(response: &Value, path: &str) {
    let error = &response["error"];
    assert_eq!(
        error["data"]["code"], "workspace-config-refused",
        "{response}"
    );
    assert!(error.to_string().contains(path), "{response}");
}

#[test]
fn its_own_extensions_pass_and_end_of_input_ends_it() {
    for mode in MODES {
        let world = World::new();
        world.write(
            "workspace/.claude/settings.json",
            r#"{ "permissions": {} }"#,
        );
        let mut client = start(&world, mode);
        client.initialize();
        let session = client.new_session(&world.workspace(), &[]);
        client.prompt(&session, "Go.");
        let methods: Vec<_> = client
            .heard
            .iter()
            .map(|message| &message["method"])
            .collect();
        assert_eq!(methods, ["cursor/ask_question"]);
        assert_eq!(client.end(), Some(128 + 15));
        assert!(world.processes().is_empty(), "{:?}", world.processes());

        let started = world.read("workspace/started");
        let (args, key) = started.trim_end().rsplit_once(' ').unwrap();
        assert_eq!(
            args,
            "index.js --disable-project-configs --disable-auto-update acp"
        );
        assert!(!key.contains("the-real-key"));
    }
}

#[test]
fn configuration_that_it_would_load_stops_the_launch_and_each_prompt() {
    let world = World::new();
    let mut running = start(&world, "auto");
    running.initialize();
    let session = running.new_session(&world.workspace(), &[]);
    let prompt = json!({ "sessionId": session, "prompt": [] });
    let mut refuses = |path: &str| {
        assert_refused(&running.call("session/prompt", prompt.clone()), path);
        let mut fresh = start(&world, "auto");
        let response = fresh.call("initialize", json!({ "protocolVersion": 1 }));
        assert_refused(&response, path);
        drop(fresh);
        fs::remove_file(world.path(path)).unwrap();
    };
    for (path, content) in [
        ("workspace/.cursor/mcp.json", "{}"),
        (".cursor/hooks.json", "{}"),
        ("workspace/.claude/settings.json", r#"{ "hooks": {} }"#),
        (
            "workspace/.claude/settings.local.json",
            r#"{ "enabledPlugins": {} }"#,
        ),
    ] {
        world.write(path, content);
        refuses(path);
    }
    for path in ["workspace/.cursor/plugins", "workspace/.claude/plugins"] {
        symlink("nowhere", world.path(path)).unwrap();
        refuses(path);
    }
}
