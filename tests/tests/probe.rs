//! `pack probe`, on scripted agents.

use acpack_tests::{MODES, Outcome, Run, World};
use serde_json::{Value, json};

const HANDSHAKE: &str = r#"#!/bin/sh
read -r request
echo '{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":1,"agentInfo":{"name":"toy\u001b","version":"3"},"agentCapabilities":{"loadSession":true,"mcpCapabilities":{"http":true,"sse":false}}}}'
read -r request
"#;
const OPEN: &str = r#"echo '{"jsonrpc":"2.0","id":2,"result":{"sessionId":"s"}}'"#;

fn probe(rest: &str, profile: Value, options: &[&str]) -> Outcome {
    let world = World::new();
    let pack = world.install_script(&format!("{HANDSHAKE}{rest}\n"), profile);
    world.pack().args(["probe", &pack]).args(options).run()
}

fn with_sentinel() -> Value {
    json!({ "sentinel": { "variable": "READY", "timeout_seconds": 1 } })
}

#[test]
fn a_sound_agent_passes_and_gets_no_prompt() {
    let script = format!("touch \"$READY/s\"; {OPEN}; cat >&2");
    for mode in MODES {
        let report = probe(&script, with_sentinel(), &["--json", "--isolation", mode]).json();
        assert_eq!(
            (&report["passed"], &report["receipt"]["mode"]),
            (&json!(true), &json!(mode))
        );
        assert_eq!(
            (&report["sentinel"]["outcome"], &report["end_of_input"]),
            (&json!("ok"), &json!("exits"))
        );
        assert_eq!(
            (&report["exit"]["leftover_processes"], &report["stderr"]),
            (&json!(0), &json!(""))
        );
    }
    let text = probe(&script, with_sentinel(), &[]).ok();
    for expected in [
        "1 files",
        "Landlock ABI",
        "client",
        r"toy\u{1b} 3",
        "loadSession, mcp.http\n",
        "probe passed",
    ] {
        assert!(text.contains(expected), "{expected}: {text}");
    }
}

#[test]
fn it_tells_of_an_agent_that_stays_and_of_what_one_leaves() {
    assert_eq!(
        probe(&format!("{OPEN}; exec sleep 600"), json!({}), &["--json"]).json()["end_of_input"],
        "needs-signal"
    );
    let report = probe(&format!("sleep 600 & {OPEN}; cat"), json!({}), &["--json"]).json();
    assert_eq!(report["exit"]["leftover_processes"], 1);
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "it needs a network namespace")]
fn the_agent_has_a_dummy_key_and_no_network() {
    let credential =
        json!({ "header": "authorization", "hosts": ["model.test"], "prefixes": ["sk-"] });
    let script = format!("echo \"key $KEY\" >&2; curl -s https://model.test/; {OPEN}; cat");
    acpack_tests::own_network(|| {
        let report = probe(
            &script,
            json!({ "credentials": { "KEY": credential } }),
            &["--json"],
        )
        .json();
        assert!(
            report["stderr"].as_str().unwrap().contains("key sk-"),
            "{report:#}"
        );
        assert!(
            report["denials"][0]["subject"]
                .as_str()
                .unwrap()
                .contains("model.test"),
            "{report:#}"
        );
    });
}

#[test]
fn failures_name_the_step_and_the_cause() {
    probe("echo no such module >&2; exit 4", json!({}), &[])
        .fails(1, "agent-exited")
        .fails(1, "no such module");
    probe(&format!("{OPEN}; cat"), with_sentinel(), &[]).fails(1, "sentinel-missing");
    let outcome =
        probe("cat", json!({}), &["--timeout=2", "--json"]).fails(1, "no answer within 2s");
    assert_eq!(
        serde_json::from_str::<Value>(&outcome.stdout).unwrap()["passed"],
        false
    );
}

#[test]
fn asking_for_authentication_passes_only_where_the_profile_says_so() {
    let script =
        r#"echo '{"jsonrpc":"2.0","id":2,"error":{"code":-32000,"message":"log in"}}'; cat"#;
    probe(script, json!({}), &[]).fails(1, "session/new failed");
    let report = probe(script, json!({ "probe_may_need_auth": true }), &["--json"]).json();
    assert_eq!(report["session"]["outcome"], "needs-authentication");
}
