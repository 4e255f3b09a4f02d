use std::{fs, os::unix::fs::symlink};

use acpack_tests::{
    MODES, World,
    acp::Client,
    mock::{Reply, Service, mcp},
    stage::{Stage, launcher, prompt, update},
};
use serde_json::json;

#[test]
fn messages_for_other_sessions_are_rejected() {
    let mut stage = Stage::with_session(json!({}));
    stage.agent.send(update("other", "forged"));
    for method in ["session/prompt", "session/set_mode", "session/close"] {
        assert_eq!(stage.refused(method, prompt("other"))["code"], -32602);
    }
    let load = json!({ "sessionId": "other", "cwd": stage.world.workspace(), "mcpServers": [] });
    stage.exchange(
        "session/load",
        load,
        json!({ "error": { "code": -32002, "message": "unknown" } }),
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
    let outside =
        ["home", "workspace/..", "workspace/out", "workspace-2"].map(|path| stage.world.path(path));
    for cwd in outside.into_iter().chain([".".into()]) {
        let error = stage.refused("session/new", json!({ "cwd": cwd, "mcpServers": [] }));
        assert_eq!(
            (&error["code"], &error["data"]["code"]),
            (&json!(-32602), &json!("workspace-refused"))
        );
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
    let [inner, granted, _] = ["workspace/inner", "granted", "granted-2"].map(|folder| {
        world.write(&format!("{folder}/file"), "");
        world.path(folder)
    });
    symlink(&granted, world.path("link")).unwrap();
    let mut stage = Stage::start(world, json!({}), |world, pack| {
        let mut launcher = launcher(world, pack);
        launcher.args(["--allow-read", "../granted"]);
        launcher
    });
    let root = stage.world.root().to_owned();
    let opening = |folder| json!({ "cwd": inner, "additionalDirectories": [inner, folder] });
    for folder in ["granted-2", "granted/..", "granted/file"]
        .map(|it| root.join(it))
        .into_iter()
        .chain([".".into()])
    {
        let error = stage.refused("session/new", opening(folder));
        assert!(
            error["code"] == -32602 && error["message"].as_str().unwrap().contains("--allow-read"),
            "{error}"
        );
    }
    let result = json!({ "result": { "sessionId": "s" } });
    assert_eq!(
        stage
            .exchange("session/new", opening(root.join("link")), result)
            .0,
        opening(granted)
    );
}

#[test]
fn a_prompt_waits_for_its_own_sentinel() {
    let mut stage =
        Stage::new(json!({ "sentinel": { "variable": "SENTINELS", "timeout_seconds": 1 } }));
    for session in ["silent", "/etc/passwd", ".."] {
        stage.open(session);
        stage
            .client
            .wire
            .send(json!({ "method": "session/prompt", "params": prompt(session) }));
        assert_eq!(
            stage.refused("session/prompt", prompt(session))["data"]["code"],
            "sentinel-missing"
        );
    }
    assert_eq!(
        stage.refused("_acpack/ready", prompt("silent"))["data"]["code"],
        "sentinel-missing"
    );
    stage.open("ready");
    assert_eq!(
        stage.client.result("_acpack/ready", prompt("ready")),
        json!({})
    );
    stage.assert_quiet();
    assert_eq!(
        stage
            .exchange("session/prompt", prompt("ready"), json!({ "result": 1 }))
            .1["result"],
        1
    );
}

#[test]
fn refused_configuration_stops_each_prompt() {
    let refuse =
        json!([{ "path": ".agent/hooks.json" }, { "path": "settings.json", "keys": ["hooks"] }]);
    let mut stage = Stage::with_session(json!({ "refuse": refuse }));
    let passes = |stage: &mut Stage| {
        assert_eq!(
            stage
                .exchange("session/prompt", prompt("s"), json!({ "result": 1 }))
                .1["result"],
            1
        );
    };
    for (path, content) in [
        ("workspace/.agent/hooks.json", ""),
        (".agent/hooks.json", ""),
        ("workspace/settings.json", r#"{"h\u006foks":{}}"#),
        ("workspace/settings.json", "{ // a comment\n}"),
    ] {
        let file = stage.world.write(path, content);
        assert_eq!(
            stage.refused("session/prompt", prompt("s"))["data"]["code"],
            "workspace-config-refused"
        );
        fs::remove_file(file).unwrap();
        passes(&mut stage);
    }
    stage.world.write(
        "workspace/settings.json",
        "\u{feff}{\r\n\"theme\": {\"hooks\": 1}\r\n}\r\n",
    );
    stage.world.write("workspace/.git/HEAD", "");
    stage.world.write(".agent/hooks.json", "");
    passes(&mut stage);
    symlink("nowhere", stage.world.path("workspace/.agent/hooks.json")).unwrap();
    assert_eq!(
        stage.refused("session/prompt", prompt("s"))["data"]["code"],
        "workspace-config-refused"
    );
}

#[test]
fn only_the_named_mcp_server_becomes_reachable() {
    for mode in MODES {
        let (world, [named, other]) = (
            World::new(),
            [(); 2].map(|()| Service::start(|_| Reply::empty(200))),
        );
        let script = format!(
            r#"#!/bin/sh
            curl -s -m 20 {0}/before
            echo '{{"jsonrpc":"2.0","method":"_tried"}}'
            read -r request
            curl -s -m 20 {0}/after; curl -s -m 20 {1}/after
            echo '{{"jsonrpc":"2.0","id":1,"result":{{"sessionId":"s"}}}}'"#,
            named.url(),
            other.url()
        );
        let pack = world.install_script(&script, json!({ "extensions": ["_tried"] }));
        let mut client = Client::start(launcher(&world, &pack).args(["--isolation", mode]));
        client.wire.receive();
        client.new_session(&world.workspace(), &[mcp::binding("tools", &named)]);
        let paths: Vec<_> = named
            .requests()
            .into_iter()
            .chain(other.requests())
            .map(|request| request.path)
            .collect();
        assert_eq!(
            (paths, other.requests().len()),
            (vec!["/after".to_owned()], 0),
            "{mode}"
        );
    }
}
