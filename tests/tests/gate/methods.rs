//! Which of the agent's requests reach the client, and which responses pass.

use std::time::Duration;

use acpack_tests::{
    eventually,
    stage::{Stage, assert_error},
};
use serde_json::{Value, json};

use crate::codes::{INTERNAL_ERROR, INVALID_PARAMS, INVALID_REQUEST, METHOD_NOT_FOUND};

#[test]
fn the_agent_cannot_have_the_client_act() {
    let extensions = ["vendor/*", "_exact", "fs/*", "terminal/create"];
    let mut stage = Stage::with_session(json!({ "extensions": extensions }));
    for method in [
        "fs/read_text_file",
        "fs/write_text_file",
        r"fs\/read_text_file",
        "FS/read_text_file",
        "terminal/create",
        "terminal/kill",
        "mcp/message",
        "_exactly",
        r"vendor/\u0000",
        "session/prompt",
    ] {
        // The lines are written out, so that the escapes in the names reach the gate as they are.
        let members = format!(r#""method":"{method}","params":{{"sessionId":"s"}}"#);
        let notification = format!(r#"{{"jsonrpc":"2.0",{members}}}"#);
        let request = format!(r#"{{"jsonrpc":"2.0","id":9,{members}}}"#);
        stage.agent.send_line(notification);
        stage.agent.send_line(request);
        assert_error(&stage.agent.receive(), json!(9), METHOD_NOT_FOUND);
        stage.assert_quiet();
    }

    let url = "file:///bin/sh";
    for params in [
        json!({ "sessionId": "s", "mode": "url", "url": url }),
        json!({ "sessionId": "s", "mode": "url", "url": [url] }),
        json!(["other", "url", url]),
    ] {
        let request = json!({ "id": 9, "method": "elicitation/create", "params": params });
        stage.agent.send(request);
        assert_error(&stage.agent.receive(), json!(9), INVALID_PARAMS);
    }

    for method in ["vendor/ask", "_exact", "elicitation/create"] {
        let request = json!({ "id": method, "method": method, "params": { "sessionId": "s" } });
        stage.agent.send(request);
        assert_eq!(stage.client.wire.receive()["method"], method);
    }
    eventually(Duration::from_secs(30), "it is reported", || {
        stage.client.stderr().contains("fs/write_text_file")
    });
}

#[test]
fn responses_must_answer_an_outstanding_request() {
    let mut stage = Stage::new(json!({}));
    stage.client.wire.send(json!({ "id": 1, "method": "_a" }));
    stage.agent.receive();
    stage
        .client
        .wire
        .send(json!({ "id": 1, "result": "unasked" }));
    for (id, result) in [
        (json!("1"), "forged"),
        (json!(2), "forged"),
        (json!(1), "true"),
        (json!(1), "again"),
    ] {
        stage.agent.send(json!({ "id": id, "result": result }));
    }
    assert_eq!(stage.client.wire.receive()["result"], "true");
    stage.assert_quiet();
}

/// A permission request that offers options with these ids.
fn ask(id: u32, options: &[&str]) -> Value {
    let options: Vec<_> = options
        .iter()
        .map(|id| json!({ "optionId": id, "name": id, "kind": "allow_once" }))
        .collect();
    let params = json!({ "sessionId": "s", "toolCall": { "toolCallId": "t" }, "options": options });
    json!({ "id": id, "method": "session/request_permission", "params": params })
}

#[test]
fn a_permission_answer_selects_an_offered_option_once() {
    let mut stage = Stage::with_session(json!({}));
    let select = |option| {
        let outcome = json!({ "outcome": "selected", "optionId": option });
        json!({ "id": 1, "result": { "outcome": outcome } })
    };
    // Two options may not share an id.
    stage.agent.send(ask(1, &["same", "same"]));
    assert_error(&stage.agent.receive(), json!(1), INVALID_PARAMS);

    // A second request with the same id cannot add an option to the first.
    stage.agent.send(ask(1, &["yes", "no"]));
    stage.client.wire.receive();
    stage.agent.send(ask(1, &["always"]));
    assert_error(&stage.agent.receive(), json!(1), INVALID_REQUEST);
    stage.client.wire.send(select("always"));
    assert_error(&stage.agent.receive(), json!(1), INTERNAL_ERROR);

    // Only the first answer counts.
    stage.agent.send(ask(1, &["yes", "no"]));
    stage.client.wire.receive();
    stage.client.wire.send(select("no"));
    stage.client.wire.send(select("yes"));
    assert_eq!(stage.agent.receive()["result"], select("no")["result"]);
    stage.assert_quiet();
}
