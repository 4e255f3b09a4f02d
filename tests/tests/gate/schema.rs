//! The gate against ACP's stable schema, from the package that `package.json` pins as `acp-schema`.
//!
//! When a newer schema fails a test here, decide whether the addition lets an agent act outside the sandbox, name a
//! session or name a folder. Change the gate if it does, and then add it to the list.

use std::{collections::BTreeSet, fs};

use acpack_tests::{binaries::repository, stage::Stage};
use serde_json::{Map, Value, json};

/// What the client would do outside the sandbox.
const REFUSED_METHODS: &str =
    "fs/read_text_file fs/write_text_file terminal/create terminal/kill terminal/output
    terminal/release terminal/wait_for_exit";
const WITHDRAWN_CAPABILITIES: &str = "auth fs terminal";

/// The calls of the client that may name a session which is not open.
const ON_CLOSED_SESSIONS: &str = "session/delete session/load session/resume session/set_title";

/// The members that have been reviewed, of each type that the gate looks into.
#[rustfmt::skip]
const MEMBERS: [(&str, &str); 15] = [
    ("ClientCapabilities", "auth elicitation fs plan session subagents terminal"),
    ("ClientSessionCapabilities", "compaction configOptions notices"),
    ("AuthCapabilities", "terminal"),
    ("FileSystemCapabilities", "readTextFile writeTextFile"),
    ("ElicitationCapabilities", "form url"),
    ("InitializeResponse", "agentCapabilities agentInfo authMethods protocolVersion"),
    ("AuthMethodAgent", "description id name"),
    ("AuthStatusUpdateNotification", "accounts state"),
    ("NewSessionRequest", "additionalDirectories cwd mcpServers systemPrompt"),
    ("LoadSessionRequest", "additionalDirectories cwd mcpServers sessionId systemPrompt"),
    ("ResumeSessionRequest", "additionalDirectories cwd mcpServers sessionId systemPrompt"),
    ("McpServerHttp", "headers name url"),
    ("RequestPermissionRequest", "options sessionId toolCall"),
    ("SubagentUpdate", "additionalDirectories capabilities cwd description sessionId state title"),
    ("SubagentSessionCapabilities", "cancel"),
];

/// The kinds that have been reviewed, of each union, with the member that tells them apart.
#[rustfmt::skip]
const KINDS: [(&str, &str, &str); 3] = [
    ("AuthMethod", "type", "terminal"),
    ("McpServer", "type", "http sse"),
    ("SessionUpdate", "sessionUpdate", "agent_message_chunk agent_thought_chunk available_commands_update
        compaction_summary_chunk compaction_update config_option_update current_mode_update notice plan plan_removed
        plan_update session_info_update session_message session_message_chunk subagent_update tool_call
        tool_call_update usage_update user_message_chunk"),
];

const CLIENTS_METHODS: &str = "auth/status authenticate initialize logout session/cancel session/close session/delete
    session/list session/load session/new session/prompt session/resume session/set_config_option session/set_mode
    session/set_title";

fn types() -> Map<String, Value> {
    let path = repository().join("node_modules/acp-schema/schema/v1/schema.json");
    let bytes = fs::read(path).expect("this test cannot run here: it needs `npm install`");
    let schema: Value = serde_json::from_slice(&bytes).unwrap();
    schema["$defs"].as_object().unwrap().clone()
}

fn words(text: &str) -> BTreeSet<&str> {
    text.split_whitespace().collect()
}

fn members(definition: &Value) -> BTreeSet<&str> {
    let names = definition["properties"].as_object().unwrap().keys();
    names
        .map(String::as_str)
        .filter(|&name| name != "_meta")
        .collect()
}

struct Call<'a> {
    method: &'a str,
    is_request: bool,
    names_session: bool,
}

/// The requests and notifications that `side` does not receive.
fn calls_of<'a>(types: &'a Map<String, Value>, side: &str) -> Vec<Call<'a>> {
    let mut calls = Vec::new();
    for (name, definition) in types {
        if let Some(method) = definition["x-method"].as_str()
            && definition["x-side"] != side
            && !name.ends_with("Response")
        {
            calls.push(Call {
                method,
                is_request: name.ends_with("Request"),
                names_session: definition["properties"]["sessionId"].is_object(),
            });
        }
    }
    calls
}

#[test]
#[ignore = "needs `npm install`; run by .ci/run"]
fn the_schema_has_nothing_that_has_not_been_reviewed() {
    let types = types();
    for (name, reviewed) in MEMBERS {
        assert_eq!(members(&types[name]), words(reviewed), "{name}");
    }
    for (name, tag, reviewed) in KINDS {
        let variants = types[name].get("oneOf").unwrap_or(&types[name]["anyOf"]);
        let kinds: BTreeSet<&str> = variants
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|variant| variant["properties"][tag]["const"].as_str())
            .collect();
        assert_eq!(kinds, words(reviewed), "{name}");
    }
    let mut methods: BTreeSet<&str> = calls_of(&types, "client")
        .iter()
        .map(|call| call.method)
        .collect();
    assert!(methods.remove("$/cancel_request"));
    assert_eq!(methods, words(CLIENTS_METHODS));
}

#[test]
#[ignore = "needs `npm install`; run by .ci/run"]
fn each_call_of_the_agent_passes_unless_it_reaches_outside() {
    let types = types();
    let mut stage = Stage::with_session(json!({}));
    let mut refused = BTreeSet::new();
    for call in calls_of(&types, "agent") {
        let mut message = json!({ "method": call.method, "params": { "sessionId": "s" } });
        if call.is_request {
            message["id"] = json!(call.method);
        }
        stage.agent.send(message);
        if words(REFUSED_METHODS).contains(call.method) {
            assert!(stage.agent.receive()["error"].is_object());
            refused.insert(call.method);
        } else {
            assert_eq!(stage.client.wire.receive()["method"], call.method);
        }
        stage.assert_quiet();
    }
    assert_eq!(refused, words(REFUSED_METHODS));
}

#[test]
#[ignore = "needs `npm install`; run by .ci/run"]
fn each_call_of_the_client_on_a_session_needs_it_open() {
    let types = types();
    let mut stage = Stage::new(json!({}));
    for call in calls_of(&types, "client") {
        if !call.names_session {
            continue;
        }
        let session = format!("unopened {}", call.method);
        let params = json!({ "sessionId": session, "cwd": stage.world.workspace() });
        if words(ON_CLOSED_SESSIONS).contains(call.method) {
            let (passed, _) = stage.exchange(call.method, params.clone(), json!({ "result": {} }));
            assert_eq!(passed, params);
        } else {
            assert!(stage.refused(call.method, params).is_object());
        }
    }
}

#[test]
#[ignore = "needs `npm install`; run by .ci/run"]
fn only_the_capabilities_that_reach_outside_are_withdrawn() {
    let types = types();
    let names = members(&types["ClientCapabilities"]);
    let offered: Map<String, Value> = names.iter().map(|&name| (name.into(), json!({}))).collect();
    let offer = json!({ "protocolVersion": 1, "clientCapabilities": offered });
    let answer = json!({ "result": { "protocolVersion": 1 } });
    let (passed, _) = Stage::new(json!({})).exchange("initialize", offer, answer);
    let mut changed = names;
    changed.retain(|&name| passed["clientCapabilities"][name] != json!({}));
    assert_eq!(changed, words(WITHDRAWN_CAPABILITIES));
}
