//! `pack probe`, on scripted agents.

use acpack_tests::{MODES, Outcome, Run, World};
use serde_json::{Value, json};

const HANDSHAKE: &str = r#"#!/bin/sh
read -r request
info='{"name":"toy\u001b","version":"3"}'
capabilities='{"loadSession":true,"mcpCapabilities":{"http":true,"sse":false}}'
result='{"protocolVersion":1,"agentInfo":'$info',"agentCapabilities":'$capabilities'}'
echo '{"jsonrpc":"2.0","id":1,"result":'"$result"'}'
read -r request
"#;
const OPEN_SESSION: &str = r#"echo '{"jsonrpc":"2.0","id":2,"result":{"sessionId":"s"}}'"#;

/// Probes an agent that answers `initialize`, reads `session/new`, and then runs the script `rest`.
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
    let script = format!("touch \"$READY/s\"; {OPEN_SESSION}; cat >&2");
    for mode in MODES {
        let report = probe(&script, with_sentinel(), &["--json", "--isolation", mode]).json();
        assert_eq!(report["passed"], true);
        assert_eq!(report["receipt"]["mode"], mode);
        assert_eq!(report["sentinel"]["outcome"], "ok");
        assert_eq!(report["end_of_input"], "exits");
        assert_eq!(report["exit"]["leftover_processes"], 0);
        assert_eq!(report["stderr"], "");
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
    let stays = format!("{OPEN_SESSION}; exec sleep 600");
    let report = probe(&stays, json!({}), &["--json"]).json();
    assert_eq!(report["end_of_input"], "needs-signal");
    let leaves_a_child = format!("sleep 600 & {OPEN_SESSION}; cat");
    let report = probe(&leaves_a_child, json!({}), &["--json"]).json();
    assert_eq!(report["exit"]["leftover_processes"], 1);
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "it needs a network namespace")]
fn the_agent_has_a_dummy_key_and_no_network() {
    let credential =
        json!({ "header": "authorization", "hosts": ["model.test"], "prefixes": ["sk-"] });
    let script = format!(
        "echo \"key $KEY\" >&2; for n in 1 2 3; do curl -s https://model.test/; done; curl -s https://other.test/; {OPEN_SESSION}; cat"
    );
    acpack_tests::own_network(|| {
        let profile = json!({ "credentials": { "KEY": credential } });
        let report = probe(&script, profile, &["--json"]).json();
        let stderr = report["stderr"].as_str().unwrap();
        assert!(stderr.contains("key sk-"), "{report:#}");
        let denied = report["denials"][0]["subject"].as_str().unwrap();
        assert!(denied.contains("model.test"), "{report:#}");
        assert_eq!(report["denials"].as_array().unwrap().len(), 2, "{report:#}");
    });
}

#[test]
fn failures_name_the_step_and_the_cause() {
    probe("echo no such module >&2; exit 4", json!({}), &[])
        .fails(1, "agent-exited")
        .fails(1, "no such module");
    probe(&format!("{OPEN_SESSION}; cat"), with_sentinel(), &[]).fails(1, "sentinel-missing");
    let outcome =
        probe("cat", json!({}), &["--timeout=2", "--json"]).fails(1, "no answer within 2s");
    let report: Value = serde_json::from_str(&outcome.stdout).unwrap();
    assert_eq!(report["passed"], false);
}

#[test]
fn asking_for_authentication_passes_only_where_the_profile_says_so() {
    let script =
        r#"echo '{"jsonrpc":"2.0","id":2,"error":{"code":-32000,"message":"log in"}}'; cat"#;
    probe(script, json!({}), &[])
        .fails(1, "session/new failed")
        .fails(1, "only asks for authentication. Declare its key");
    let credentials = json!({ "KEY": { "header": "authorization", "hosts": ["model.test"] } });
    probe(script, json!({ "credentials": credentials }), &[])
        .fails(1, "vendor, add probe_may_need_auth = true");
    let report = probe(script, json!({ "probe_may_need_auth": true }), &["--json"]).json();
    assert_eq!(report["session"]["outcome"], "needs-authentication");
}
