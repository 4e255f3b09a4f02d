use std::time::Duration;

use acpack_tests::{
    eventually,
    stage::{Stage, assert_error},
};
use serde_json::{Value, json};

#[test]
fn the_agent_cannot_have_the_client_act() {
    let mut stage = Stage::with_session(
        json!({ "extensions": ["vendor/*", "_exact", "fs/*", "terminal/create"] }),
    );
    let files = [
        "fs/read_text_file",
        "fs/write_text_file",
        r"fs\/read_text_file",
        "FS/read_text_file",
    ];
    let others = [
        "terminal/create",
        "terminal/kill",
        "mcp/message",
        "_exactly",
        "vendor/\\u0000",
        "session/prompt",
    ];
    for method in files.into_iter().chain(others) {
        for id in ["", r#""id":9,"#] {
            stage.agent.send_line(format!(
                r#"{{"jsonrpc":"2.0",{id}"method":"{method}","params":{{"sessionId":"s"}}}}"#
            ));
        }
        assert_error(&stage.agent.receive(), json!(9), -32601);
        stage.assert_quiet();
    }
    let (url, opening) = (
        "file:///bin/sh",
        |url| json!({ "sessionId": "s", "mode": "url", "url": url }),
    );
    for params in [
        opening(json!(url)),
        opening(json!([url])),
        json!(["other", "url", url]),
    ] {
        stage
            .agent
            .send(json!({ "id": 9, "method": "elicitation/create", "params": params }));
        assert_error(&stage.agent.receive(), json!(9), -32602);
    }
    for method in ["vendor/ask", "_exact", "elicitation/create"] {
        stage
            .agent
            .send(json!({ "id": method, "method": method, "params": { "sessionId": "s" } }));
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
    let select = |option| json!({ "id": 1, "result": { "outcome": { "outcome": "selected", "optionId": option } } });
    stage.agent.send(ask(1, &["same", "same"]));
    assert_error(&stage.agent.receive(), json!(1), -32602);

    stage.agent.send(ask(1, &["yes", "no"]));
    stage.client.wire.receive();
    stage.agent.send(ask(1, &["always"]));
    assert_error(&stage.agent.receive(), json!(1), -32600);
    stage.client.wire.send(select("always"));
    assert_error(&stage.agent.receive(), json!(1), -32603);

    stage.agent.send(ask(1, &["yes", "no"]));
    stage.client.wire.receive();
    stage.client.wire.send(select("no"));
    stage.client.wire.send(select("yes"));
    assert_eq!(stage.agent.receive()["result"], select("no")["result"]);
    stage.assert_quiet();
}
