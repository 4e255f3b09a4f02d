//! The sessions that an agent announces as children of its own.

use acpack_tests::stage::{Stage, prompt, update};
use serde_json::{Value, json};

fn stage_offering(capabilities: Value) -> Stage {
    let mut stage = Stage::new(json!({}));
    let offer = json!({ "protocolVersion": 1, "clientCapabilities": capabilities });
    stage.exchange(
        "initialize",
        offer,
        json!({ "result": { "protocolVersion": 1 } }),
    );
    stage.open("s");
    stage
}

fn announce(parent: &str, child: &str) -> Value {
    let update = json!({ "sessionUpdate": "subagent_update", "sessionId": child });
    let params = json!({ "sessionId": parent, "update": update });
    json!({ "jsonrpc": "2.0", "method": "session/update", "params": params })
}

#[track_caller]
fn assert_passes(stage: &mut Stage, message: Value) {
    stage.agent.send(message.clone());
    assert_eq!(stage.client.wire.receive(), message);
}

#[test]
fn a_subagent_is_owned_for_as_long_as_its_root() {
    let mut stage = stage_offering(json!({ "subagents": {} }));
    stage.agent.send(update("child", "not announced"));
    assert_passes(&mut stage, announce("s", "child"));
    assert_passes(&mut stage, announce("child", "grandchild"));
    assert_passes(&mut stage, announce("s", "child"));
    assert_passes(&mut stage, update("grandchild", "working"));
    let params = json!({ "sessionId": "grandchild", "toolCall": {}, "options": [] });
    let method = "session/request_permission";
    assert_passes(
        &mut stage,
        json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }),
    );

    let cancel = json!({ "method": "session/cancel", "params": { "sessionId": "child" } });
    stage.client.wire.send(cancel);
    assert_eq!(stage.agent.receive()["method"], "session/cancel");
    assert!(stage.refused("session/prompt", prompt("child")).is_object());

    stage.exchange(
        "session/close",
        json!({ "sessionId": "s" }),
        json!({ "result": {} }),
    );
    stage.open("s");
    stage.agent.send(update("child", "closed"));
    stage.agent.send(update("grandchild", "closed"));
    stage.assert_quiet();
}

#[test]
fn no_session_changes_its_owner() {
    let mut stage = stage_offering(json!({ "subagents": {} }));
    stage.open("t");
    assert_passes(&mut stage, announce("s", "child"));
    for (parent, child) in [
        ("t", "child"),
        ("s", "t"),
        ("child", "s"),
        ("child", "child"),
        ("unknown", "new"),
    ] {
        stage.agent.send(announce(parent, child));
    }
    stage.agent.send(update("new", "forged"));
    stage.assert_quiet();
    let params = json!({ "cwd": stage.world.workspace(), "mcpServers": [] });
    let (_, response) = stage.exchange(
        "session/new",
        params,
        json!({ "result": { "sessionId": "child" } }),
    );
    assert!(response["error"].is_object(), "{response}");
}

#[test]
fn a_client_that_takes_no_subagents_hears_from_none() {
    let mut stage = stage_offering(json!({ "subagents": null }));
    assert_passes(&mut stage, announce("s", "child"));
    stage.agent.send(update("child", "working"));
    stage.assert_quiet();
}

#[test]
fn a_subagent_names_no_folder_that_the_client_did_not() {
    let mut stage = stage_offering(json!({ "subagents": {} }));
    let mut placed = announce("s", "child");
    placed["params"]["update"]["cwd"] = json!(stage.world.workspace());
    assert_passes(&mut stage, placed.clone());
    let home = stage.world.path("home");
    for (key, value) in [
        ("cwd", json!(home)),
        ("additionalDirectories", json!([home])),
    ] {
        let mut outside = placed.clone();
        outside["params"]["update"][key] = value;
        stage.agent.send(outside);
        assert_eq!(stage.client.wire.receive(), announce("s", "child"));
    }
}

#[test]
fn a_subagent_may_start_before_the_result_that_opens_its_parent() {
    let mut stage = stage_offering(json!({ "subagents": {} }));
    let params = json!({ "cwd": stage.world.workspace(), "mcpServers": [] });
    stage
        .client
        .wire
        .send(json!({ "id": 1, "method": "session/new", "params": params }));
    stage.agent.receive();
    stage.agent.send(announce("new", "s"));
    stage.agent.send(announce("new", "child"));
    stage.agent.send(update("child", "early"));
    stage
        .agent
        .send(json!({ "id": 1, "result": { "sessionId": "new" } }));
    assert_eq!(stage.client.wire.receive(), announce("new", "child"));
    assert_eq!(stage.client.wire.receive(), update("child", "early"));
    assert_eq!(stage.client.wire.receive()["id"], 1);
}
