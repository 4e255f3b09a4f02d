//! How the gate keeps sessions apart and in the workspace, and what it checks before a prompt.

use std::{fs, os::unix::fs::symlink, path::PathBuf};

use acpack_tests::{
    MODES, World,
    acp::Client,
    mock::{Reply, Service, mcp},
    stage::{Stage, launcher, prompt, update},
};
use serde_json::json;

use crate::codes::{INVALID_PARAMS, RESOURCE_NOT_FOUND};

#[track_caller]
fn assert_prompt_passes(stage: &mut Stage, session: &str) {
    let (_, response) = stage.exchange("session/prompt", prompt(session), json!({ "result": 1 }));
    assert_eq!(response["result"], 1);
}

#[track_caller]
fn assert_prompt_refused(stage: &mut Stage, session: &str, code: &str) {
    let error = stage.refused("session/prompt", prompt(session));
    assert_eq!(error["data"]["code"], code);
}

#[test]
fn messages_for_other_sessions_are_rejected() {
    let mut stage = Stage::with_session(json!({}));
    stage.agent.send(update("other", "forged"));
    for method in ["session/prompt", "session/set_mode", "session/close"] {
        let error = stage.refused(method, prompt("other"));
        assert_eq!(error["code"], INVALID_PARAMS);
    }
    let load = json!({ "sessionId": "other", "cwd": stage.world.workspace(), "mcpServers": [] });
    stage.exchange(
        "session/load",
        load,
        json!({ "error": { "code": RESOURCE_NOT_FOUND, "message": "unknown" } }),
    );
    stage.exchange(
        "session/close",
        json!({ "sessionId": "s" }),
        json!({ "result": {} }),
    );
    stage.agent.send(update("other", "never loaded"));
    stage.agent.send(update("s", "closed"));
    stage.assert_quiet();
}

#[test]
fn updates_may_come_before_the_result_that_opens_their_session() {
    let mut stage = Stage::new(json!({}));
    for (method, session) in [("session/new", "new"), ("session/load", "old")] {
        let params =
            json!({ "sessionId": "old", "cwd": stage.world.workspace(), "mcpServers": [] });
        stage
            .client
            .wire
            .send(json!({ "id": 1, "method": method, "params": params }));
        stage.agent.receive();
        stage.agent.send(update("other", "forged"));
        stage.agent.send(update(session, "early"));
        stage
            .agent
            .send(json!({ "id": 1, "result": { "sessionId": session } }));
        assert_eq!(stage.client.wire.receive(), update(session, "early"));
        assert_eq!(stage.client.wire.receive()["id"], 1);
    }
}

#[test]
fn a_session_stays_in_the_workspace() {
    let mut stage = Stage::new(json!({}));
    symlink(stage.world.path("home"), stage.world.path("workspace/out")).unwrap();
    symlink(stage.world.workspace(), stage.world.path("in")).unwrap();
    stage.world.write("workspace-2/file", "");
    for cwd in [
        stage.world.path("home"),
        stage.world.path("workspace/.."),
        stage.world.path("workspace/out"),
        stage.world.path("workspace-2"),
        PathBuf::from("."),
    ] {
        let error = stage.refused("session/new", json!({ "cwd": cwd, "mcpServers": [] }));
        assert_eq!(error["code"], INVALID_PARAMS);
        assert_eq!(error["data"]["code"], "workspace-refused");
    }
    let params = json!({ "cwd": stage.world.path("in"), "mcpServers": [] });
    let (passed, _) = stage.exchange(
        "session/new",
        params,
        json!({ "result": { "sessionId": "s" } }),
    );
    assert_eq!(passed["cwd"], json!(stage.world.workspace()));
    stage.refused(
        "session/load",
        json!({ "sessionId": "s", "cwd": "/", "mcpServers": [] }),
    );
    assert_eq!(
        stage.client.result("_acpack/ready", prompt("s")),
        json!({}),
        "a refused load changes nothing"
    );
}

#[test]
fn additional_directories_must_be_granted() {
    let world = World::new();
    for folder in ["workspace/inner", "granted", "granted-2"] {
        world.write(&format!("{folder}/file"), "");
    }
    let inner = world.path("workspace/inner");
    let granted = world.path("granted");
    let link = world.path("link");
    symlink(&granted, &link).unwrap();
    let mut stage = Stage::start(world, json!({}), |world, pack| {
        let mut launcher = launcher(world, pack);
        launcher.args(["--allow-read", "../granted"]);
        launcher
    });
    let params_with = |folder| json!({ "cwd": inner, "additionalDirectories": [inner, folder] });
    for folder in [
        stage.world.path("granted-2"),
        stage.world.path("granted/.."),
        stage.world.path("granted/file"),
        PathBuf::from("."),
    ] {
        let error = stage.refused("session/new", params_with(folder));
        assert_eq!(error["code"], INVALID_PARAMS, "{error}");
        let message = error["message"].as_str().unwrap();
        assert!(message.contains("--allow-read"), "{error}");
    }
    let answer = json!({ "result": { "sessionId": "s" } });
    let (passed, _) = stage.exchange("session/new", params_with(link), answer);
    assert_eq!(passed, params_with(granted));
}

#[test]
fn a_prompt_waits_for_its_own_sentinel() {
    // The stage's agent makes only the sentinel of the session `ready`.
    let sentinel = json!({ "variable": "SENTINELS", "timeout_seconds": 1 });
    let mut stage = Stage::new(json!({ "sentinel": sentinel }));
    for session in ["silent", "/etc/passwd", ".."] {
        stage.open(session);
        let notification = json!({ "method": "session/prompt", "params": prompt(session) });
        stage.client.wire.send(notification);
        assert_prompt_refused(&mut stage, session, "sentinel-missing");
    }
    let error = stage.refused("_acpack/ready", prompt("silent"));
    assert_eq!(error["data"]["code"], "sentinel-missing");

    stage.open("ready");
    let result = stage.client.result("_acpack/ready", prompt("ready"));
    assert_eq!(result, json!({}));
    stage.assert_quiet();
    assert_prompt_passes(&mut stage, "ready");
}

#[test]
fn refused_configuration_stops_each_prompt() {
    let refuse = json!([
        { "path": ".agent/hooks.json" },
        { "path": "settings.json", "keys": ["hooks"] },
    ]);
    let mut stage = Stage::with_session(json!({ "refuse": refuse }));
    for (path, content) in [
        ("workspace/.agent/hooks.json", ""),
        (".agent/hooks.json", ""),
        ("workspace/settings.json", r#"{"h\u006foks":{}}"#),
        ("workspace/settings.json", "{ // a comment\n}"),
    ] {
        let file = stage.world.write(path, content);
        assert_prompt_refused(&mut stage, "s", "workspace-config-refused");
        fs::remove_file(file).unwrap();
        assert_prompt_passes(&mut stage, "s");
    }

    // A key beneath the top level is harmless, and so is a file above the repository's root.
    let nested_key = "\u{feff}{\r\n\"theme\": {\"hooks\": 1}\r\n}\r\n";
    stage.world.write("workspace/settings.json", nested_key);
    stage.world.write("workspace/.git/HEAD", "");
    stage.world.write(".agent/hooks.json", "");
    assert_prompt_passes(&mut stage, "s");

    symlink("nowhere", stage.world.path("workspace/.agent/hooks.json")).unwrap();
    assert_prompt_refused(&mut stage, "s", "workspace-config-refused");
}

#[test]
fn only_the_named_mcp_server_becomes_reachable() {
    for mode in MODES {
        let world = World::new();
        let named = Service::start(|_| Reply::empty(200));
        let other = Service::start(|_| Reply::empty(200));
        let script = format!(
            r#"#!/bin/sh
            curl -s -m 20 {named}/before
            echo '{{"jsonrpc":"2.0","method":"_tried"}}'
            read -r request
            curl -s -m 20 {named}/after
            curl -s -m 20 {other}/after
            echo '{{"jsonrpc":"2.0","id":1,"result":{{"sessionId":"s"}}}}'"#,
            named = named.url(),
            other = other.url()
        );
        let pack = world.install_script(&script, json!({ "extensions": ["_tried"] }));
        let mut client = Client::start(launcher(&world, &pack).args(["--isolation", mode]));
        client.wire.receive();
        client.new_session(&world.workspace(), &[mcp::binding("tools", &named)]);
        let requests = named.requests();
        let paths: Vec<_> = requests.iter().map(|request| &request.path).collect();
        assert_eq!(paths, ["/after"], "{mode}");
        assert_eq!(other.requests().len(), 0, "{mode}");
    }
}
