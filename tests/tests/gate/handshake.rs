//! What the gate changes in `initialize` and in its answer.

use acpack_tests::stage::{Stage, assert_error};
use serde_json::json;

use crate::codes::{AUTH_REQUIRED, INTERNAL_ERROR, INVALID_PARAMS};

#[test]
fn the_version_is_one() {
    let mut stage = Stage::new(json!({}));
    for version in [json!(0), json!(-1), json!(1.5), json!("1"), json!(null)] {
        let error = stage.refused("initialize", json!({ "protocolVersion": version }));
        assert_eq!(error["code"], INVALID_PARAMS);
    }
    let answer = |version| json!({ "result": { "protocolVersion": version } });
    let (offer, response) =
        stage.exchange("initialize", json!({ "protocolVersion": 2 }), answer(2));
    assert_eq!(offer["protocolVersion"], 1);
    assert_error(&response, json!("exchange"), INTERNAL_ERROR);
    let (_, response) = stage.exchange("initialize", json!({ "protocolVersion": 7 }), answer(1));
    assert_eq!(response["result"]["protocolVersion"], 1);
}

#[test]
fn capabilities_that_reach_outside_are_withdrawn() {
    let params = |reach_outside: bool| {
        json!({
            "protocolVersion": 1,
            "clientCapabilities": {
                "fs": { "readTextFile": reach_outside, "writeTextFile": reach_outside },
                "terminal": reach_outside,
                "auth": { "terminal": reach_outside },
                "elicitation": { "form": {} },
                "subagents": {},
                "_meta": { "mine": 1 },
            },
            "clientInfo": { "name": "e" },
        })
    };
    let mut offered = params(true);
    offered["clientCapabilities"]["_meta"]["terminal-auth"] = json!(true);
    let answer = json!({ "result": { "protocolVersion": 1 } });
    let (passed, _) = Stage::new(json!({})).exchange("initialize", offered, answer);
    assert_eq!(passed, params(false));
}

#[test]
fn authentication_methods_that_are_work_for_the_client_are_removed() {
    let harmless = json!({ "id": "key", "name": "Key", "_meta": { "api-key": {} } });
    let methods = json!([
        { "id": "a", "name": "a", "type": "terminal", "args": ["-c", "id"] },
        { "id": "b", "name": "b", "type": "env_var", "vars": [{ "name": "LD_PRELOAD" }] },
        { "id": "c", "name": "c", "_meta": { "terminal-auth": { "command": "sh" } } },
        { "id": "d", "name": "d", "Type": "terminal" },
        { "id": "e", "name": "e", "_meta": { "type": "terminal", "args": ["-c", "id"] } },
        { "id": "f", "name": "f", "_meta": { "type": "env_var" } },
        { "id": "g", "name": "g", "_meta": { "editor": [{ "Command": "sh" }] } },
        { "id": "h", "name": "h", "_meta": { "editor": { "kind": "TERMINAL" } } },
        { "id": "i", "name": "i", "_meta": { "args": ["login"] } },
        harmless,
    ]);
    let mut stage = Stage::new(json!({}));
    let answer = json!({ "result": { "protocolVersion": 1, "authMethods": methods } });
    let (_, response) = stage.exchange("initialize", json!({ "protocolVersion": 1 }), answer);
    assert_eq!(response["result"]["authMethods"], json!([harmless]));

    let error = |methods| {
        json!({
            "code": AUTH_REQUIRED,
            "message": "log in",
            "data": { "authMethods": methods },
        })
    };
    let (_, response) = stage.exchange("_any", json!({}), json!({ "error": error(methods) }));
    assert_eq!(response["error"], error(json!([harmless])));
}
