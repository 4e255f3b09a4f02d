//! The limits of the ACP gate.

use std::time::Duration;

use acpack_tests::{
    World,
    acp::Wire,
    eventually,
    stage::{Stage, launcher, update},
};
use serde_json::{Value, json};

use crate::fixtures::{HUGE, TIMEOUT, capped, capped_with_more_time, inflate};

/// A capped launch in which the session `s` is open.
fn stage(profile: Value) -> Stage {
    let mut stage = Stage::start(World::new(), profile, |world, pack| {
        capped(world, &launcher(world, pack))
    });
    stage.open("s");
    stage
}

#[track_caller]
fn assert_refused(wire: &mut Wire, cause: &str) {
    let answer = wire.receive();
    assert!(
        answer["error"].to_string().contains(cause),
        "{cause}: {:.1000}",
        answer.to_string()
    );
}

fn request(method: &str, params: Value) -> Value {
    json!({ "id": 1, "method": method, "params": params })
}

fn permission_request(option_ids: impl IntoIterator<Item = impl ToString>) -> Value {
    let options: Vec<Value> = option_ids
        .into_iter()
        .map(|id| json!({ "optionId": id.to_string() }))
        .collect();
    request(
        "session/request_permission",
        json!({ "sessionId": "s", "options": options }),
    )
}

#[test]
fn of_names_and_lists() {
    let mut stage = stage(json!({}));
    let name = "a".repeat(1025);
    let item = "a".repeat(1 << 20);
    let cwd = stage.world.workspace();
    let too_long = "at most 1048576 bytes";
    for (message, cause) in [
        (json!({ "id": name, "method": "a" }), "1024 bytes"),
        (request(&name, json!({})), "1024 bytes"),
        (
            request("session/load", json!({ "sessionId": name })),
            "1024 bytes",
        ),
        (
            request("session/new", json!({ "cwd": cwd, "mcpServers": [item] })),
            too_long,
        ),
        (
            request(
                "session/new",
                json!({ "cwd": cwd, "additionalDirectories": [item] }),
            ),
            too_long,
        ),
    ] {
        stage.client.wire.send(message);
        assert_refused(&mut stage.client.wire, cause);
    }
    for (message, cause) in [
        (permission_request([&name]), "1024 bytes"),
        (permission_request([&item]), too_long),
        (permission_request(0..65), "64 options"),
    ] {
        stage.agent.send(message);
        assert_refused(&mut stage.agent, cause);
    }
    let answer = json!({ "result": { "protocolVersion": 1, "authMethods": [item] } });
    let (_, response) = stage.exchange("initialize", json!({ "protocolVersion": 1 }), answer);
    assert!(response["error"].to_string().contains(too_long));

    // A request exactly at both limits passes: 64 options, one with an id of 1024 bytes.
    let mut option_ids: Vec<String> = (1..64).map(|id| id.to_string()).collect();
    option_ids.push("a".repeat(1024));
    stage.agent.send(permission_request(option_ids));
    assert_eq!(
        stage.client.wire.receive()["method"],
        "session/request_permission"
    );
}

#[test]
fn of_unanswered_requests() {
    let Stage { client, agent, .. } = &mut stage(json!({ "extensions": ["_a"] }));
    let fill = |from: &mut Wire, to: &mut Wire| {
        for id in 0..=1024 {
            from.send(json!({ "id": id, "method": "_a" }));
        }
        for id in 0..1024 {
            assert_eq!(to.receive()["id"], id);
        }
        assert_refused(from, "1024 requests");
    };
    fill(&mut client.wire, agent);
    fill(agent, &mut client.wire);
}

#[test]
fn of_sessions() {
    let mut stage = stage(json!({}));
    for number in 2..4096 {
        stage.open(&number.to_string());
    }
    let opening = json!({ "cwd": stage.world.workspace() });
    stage
        .client
        .wire
        .send(json!({ "id": "last", "method": "session/new", "params": opening }));
    stage.agent.receive();
    stage.client.wire.send(request("session/new", opening));
    assert_refused(&mut stage.client.wire, "4096 sessions");
    stage.exchange(
        "session/close",
        json!({ "sessionId": "s" }),
        json!({ "result": {} }),
    );
    stage.open("another");
}

#[test]
fn of_held_updates() {
    let mut stage = stage(json!({}));
    stage.client.wire.send(request(
        "session/new",
        json!({ "cwd": stage.world.workspace() }),
    ));
    stage.agent.receive();
    for _ in 0..20 {
        stage.agent.send(update("new", &"a".repeat(100_000)));
    }
    stage
        .agent
        .send(json!({ "id": 1, "result": { "sessionId": "new" } }));
    let mut updates_before_answer = 0;
    while stage.client.wire.receive()["id"] != 1 {
        updates_before_answer += 1;
    }
    assert_eq!(updates_before_answer, 10);
}

#[test]
fn of_a_stray_line() {
    let mut stage = stage(json!({}));
    stage.agent.send_line("z".repeat(1 << 20));
    eventually(Duration::from_secs(30), "it is shown", || {
        stage.client.stderr().ends_with("z\n")
    });
    assert_eq!(stage.client.stderr().matches('z').count(), 64 << 10);
}

#[test]
fn of_the_text_of_a_notice() {
    let mut stage = stage(json!({}));
    stage.agent.send(json!({ "method": "z".repeat(1024) }));
    eventually(
        Duration::from_secs(30),
        "it is cut after the method",
        || stage.client.stderr().contains("z: the method"),
    );
}

#[test]
fn of_workspace_configuration() {
    let mut stage = stage(json!({ "refuse": [{ "path": "settings.json", "keys": ["hooks"] }] }));
    inflate(&stage.world, "workspace/settings.json", HUGE);
    stage
        .client
        .wire
        .send(request("session/prompt", json!({ "sessionId": "s" })));
    assert_refused(&mut stage.client.wire, "over 4 MiB");
}

#[test]
#[ignore = "slow; run by .ci/run"]
fn of_frames() {
    let Stage { client, .. } = &mut stage(json!({}));
    for (params, cause) in [
        ("[".repeat(1 << 20), "512 levels"),
        (format!("{{{}", r#""":0,"#.repeat(2 << 20)), "1048576 keys"),
    ] {
        client.wire.send_line(format!(
            r#"{{"jsonrpc":"2.0","id":1,"method":"a","params":{params}}}"#
        ));
        assert_refused(&mut client.wire, cause);
    }
    let mut input = client.wire.take_output().unwrap();
    let mebibyte = vec![b'['; 1 << 20];
    for _ in 0..500 {
        input.write_all(&mebibyte).unwrap();
    }
    assert_refused(&mut client.wire, "64 MiB");
    drop(input);
    assert_eq!(client.wait(), Some(128 + 15));
}

#[test]
fn of_subagents() {
    let mut stage = Stage::start(World::new(), json!({}), |world, pack| {
        capped_with_more_time(world, &launcher(world, pack))
    });
    let offer = json!({ "protocolVersion": 1, "clientCapabilities": { "subagents": {} } });
    stage.exchange(
        "initialize",
        offer,
        json!({ "result": { "protocolVersion": 1 } }),
    );
    stage.open("s");
    let announcement = |number: usize| {
        let update = json!({ "sessionUpdate": "subagent_update", "sessionId": number.to_string() });
        json!({ "method": "session/update", "params": { "sessionId": "s", "update": update } })
    };
    // Each batch fits in a pipe.
    for batch in 0..128 {
        for number in 0..128 {
            stage.agent.send(announcement(batch * 128 + number));
        }
        for _ in 0..128 {
            stage.client.wire.receive();
        }
    }
    stage.agent.send(announcement(16_384));
    stage
        .agent
        .send(update("16383", "the last one that is owned"));
    assert_eq!(stage.client.wire.receive()["params"]["sessionId"], "16383");
    eventually(TIMEOUT, "the denial is reported", || {
        stage.client.stderr().contains("16384 subagents")
    });
}

#[test]
fn of_the_search_for_a_broken_answers_id() {
    let mut stage = stage(json!({}));
    for (id, padding) in [(1, 4 << 10), (2, 3 << 10)] {
        stage
            .client
            .wire
            .send(json!({ "id": id, "method": "_any" }));
        stage.agent.receive();
        let padding = "a".repeat(padding);
        stage.agent.send_line(format!(
            r#"{{"jsonrpc":"2.0","result":"{padding}","id":{id},"#
        ));
    }
    assert_eq!(stage.client.wire.receive()["id"], 2);
}
