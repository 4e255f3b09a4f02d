use acpack_tests::stage::{Stage, assert_error};
use serde_json::json;

#[test]
fn the_version_is_one() {
    let mut stage = Stage::new(json!({}));
    for version in [json!(0), json!(-1), json!(1.5), json!("1"), json!(null)] {
        assert_eq!(
            stage.refused("initialize", json!({ "protocolVersion": version }))["code"],
            -32602
        );
    }
    let answer = |version| json!({ "result": { "protocolVersion": version } });
    let (offer, response) =
        stage.exchange("initialize", json!({ "protocolVersion": 2 }), answer(2));
    assert_eq!(offer["protocolVersion"], 1);
    assert_error(&response, json!("exchange"), -32603);
    let (_, response) = stage.exchange("initialize", json!({ "protocolVersion": 7 }), answer(1));
    assert_eq!(response["result"]["protocolVersion"], 1);
}

#[test]
fn capabilities_that_reach_outside_are_withdrawn() {
    let capabilities = |on: bool| {
        json!({
            "fs": { "readTextFile": on, "writeTextFile": on }, "terminal": on, "auth": { "terminal": on },
            "elicitation": { "form": {} }, "_meta": { "mine": 1 },
        })
    };
    let mut offered = capabilities(true);
    offered["_meta"]["terminal-auth"] = json!(true);
    let params = |capabilities| json!({ "protocolVersion": 1, "clientCapabilities": capabilities, "clientInfo": { "name": "e" } });
    let answer = json!({ "result": { "protocolVersion": 1 } });
    assert_eq!(
        Stage::new(json!({}))
            .exchange("initialize", params(offered), answer)
            .0,
        params(capabilities(false))
    );
}

#[test]
fn authentication_methods_that_are_work_for_the_client_are_removed() {
    let harmless = json!({ "id": "key", "name": "Key", "_meta": { "api-key": {} } });
    let methods = json!([
        { "id": "a", "name": "a", "type": "terminal", "args": ["-c", "id"] },
        { "id": "b", "name": "b", "type": "env_var", "vars": [{ "name": "LD_PRELOAD" }] },
        { "id": "c", "name": "c", "_meta": { "terminal-auth": { "command": "sh" } } },
        { "id": "d", "name": "d", "Type": "terminal" },
        harmless,
    ]);
    let (mut stage, params) = (Stage::new(json!({})), json!({ "protocolVersion": 1 }));
    let answer = json!({ "result": { "protocolVersion": 1, "authMethods": methods } });
    assert_eq!(
        stage.exchange("initialize", params, answer).1["result"]["authMethods"],
        json!([harmless])
    );
    let error = |methods| json!({ "code": -32000, "message": "log in", "data": { "authMethods": methods } });
    assert_eq!(
        stage
            .exchange("_any", json!({}), json!({ "error": error(methods) }))
            .1["error"],
        error(json!([harmless]))
    );
}
