//! How the gate splits its input into messages, and what it does with lines that are not messages.

use acpack_tests::stage::{Stage, assert_error, update};
use serde_json::{Value, json};

use crate::codes::{INTERNAL_ERROR, INVALID_REQUEST, PARSE_ERROR};

#[test]
fn ordinary_frames_pass_byte_for_byte_and_in_order() {
    let mut stage = Stage::with_session(json!({}));
    let extension = concat!(
        r#"{ "method":"_x\/y", "jsonrpc":"2.0", "#,
        r#""params":{"b":1.50,"a":123456789012345678901234567890,"A":"\u00e9é"} }"#
    );
    stage.client.wire.send_line(extension);
    assert_eq!(stage.agent.next_line().unwrap(), extension);
    let lines = [1, 70_000, 2, 3_000_000, 3].map(|size| update("s", &"x".repeat(size)).to_string());
    for batch in [&lines[..3], &lines[3..]] {
        stage.agent.send_line(batch.join("\n"));
        for line in batch {
            assert_eq!(&stage.client.wire.next_line().unwrap(), line);
        }
    }
}

#[test]
fn stray_output_goes_to_stderr() {
    let mut stage = Stage::new(json!({}));
    stage.agent.send_line(
        b"[info] starting \x1b[2J\xff\n\n{\"level\":\"debug\"}\n42\n{ logged: 'by node' }",
    );
    stage.assert_quiet();
    let stderr = stage.client.stderr();
    for expected in ["[info] starting", "debug", "{ logged: 'by node' }"] {
        assert!(stderr.contains(expected), "{stderr}");
    }
    assert!(!stderr.contains('\x1b'), "{stderr}");
}

#[test]
fn bad_frames_get_their_errors_from_either_side() {
    let mut stage = Stage::new(json!({}));
    let mut assert_rejected = |line: &[u8], id: Value, code: i32| {
        for wire in [&mut stage.client.wire, &mut stage.agent] {
            wire.send_line(line);
            assert_error(&wire.receive(), id.clone(), code);
        }
        stage.assert_quiet();
    };

    let batch = br#"[{"jsonrpc":"2.0","id":1,"method":"fs/read_text_file"}]"#;
    assert_rejected(batch, Value::Null, INVALID_REQUEST);

    let cut_short = br#"{"jsonrpc":"2.0","id":1,"method":"#;
    assert_rejected(cut_short, Value::Null, PARSE_ERROR);

    let two_messages = br#"{"jsonrpc":"2.0","method":"a"}{"jsonrpc":"2.0","method":"b"}"#;
    assert_rejected(two_messages, Value::Null, PARSE_ERROR);

    let overlong_utf8 = b"{\"jsonrpc\":\"2.0\",\"method\":\"a\xc0\xafb\"}";
    assert_rejected(overlong_utf8, Value::Null, PARSE_ERROR);

    let wrong_version = br#"{"jsonrpc":"1.0","id":2,"method":"a"}"#;
    assert_rejected(wrong_version, json!(2), INVALID_REQUEST);

    let fractional_id = br#"{"jsonrpc":"2.0","id":1.0,"method":"a"}"#;
    assert_rejected(fractional_id, Value::Null, INVALID_REQUEST);

    let request_and_response = br#"{"jsonrpc":"2.0","id":3,"method":"a","result":1}"#;
    assert_rejected(request_and_response, json!(3), INVALID_REQUEST);

    let brackets = "[".repeat(10_000);
    let too_deep = format!(r#"{{"jsonrpc":"2.0","id":5,"method":"x","params":{brackets}}}"#);
    assert_rejected(too_deep.as_bytes(), json!(5), INVALID_REQUEST);
}

#[test]
fn frames_with_a_second_reading_do_not_pass() {
    let mut stage = Stage::with_session(json!({}));
    let method = r#""method":"session/update""#;
    let params = r#""params":{"sessionId":"s"}"#;
    for members in [
        // A second method, as it is or under a name that some parsers take for `method`.
        format!(r#""method":"fs/write_text_file",{method},{params}"#),
        format!(r#"{method},"\u006dethod":"fs/write_text_file",{params}"#),
        format!(r#"{method},"Method":"fs/write_text_file",{params}"#),
        format!(r#"{method},"method\u0000":"fs/write_text_file",{params}"#),
        // An id that a JavaScript object could inherit.
        format!(r#"{method},{params},"__proto__":{{"id":1}}"#),
        // A second session, under a name that folds to `sessionId`.
        format!(r#"{method},"params":{{"sessionId":"s","ſessionid":"other"}}"#),
        // A repeated member deep in the params.
        format!(r#"{method},"params":{{"sessionId":"s","update":[{{"a":1,"a":2}}]}}"#),
        // Params by position.
        format!(r#"{method},"params":["other"]"#),
    ] {
        let frame = format!(r#"{{"jsonrpc":"2.0",{members}}}"#);
        stage.agent.send_line(frame);
        stage.assert_quiet();
    }
}

#[test]
fn other_line_ends_and_half_characters_are_respelled() {
    let mut stage = Stage::with_session(json!({}));
    // A reader that ends lines at a carriage return would take this for a message of its own.
    let hidden = r#"{"jsonrpc":"2.0","id":1,"method":"terminal/create"}"#;
    let frame = |around: &str, text: &str| {
        let params = format!(r#"{{"sessionId":"s","text":"{text}","x":{around}{hidden}{around}}}"#);
        format!(r#"{{"jsonrpc":"2.0","method":"session/update","params":{params}}}{around}"#)
    };
    stage
        .agent
        .send_line(frame("\r", "\u{85}\u{2028}\u{2029}\\ud83d.\\ud83d\\ude00"));
    assert_eq!(
        stage.client.wire.next_line().unwrap(),
        frame("", r"\u0085\u2028\u2029\ufffd.\ud83d\ude00")
    );
}

#[test]
fn an_oversized_answer_fails_its_request_and_the_connection_goes_on() {
    let mut stage = Stage::new(json!({}));
    stage
        .client
        .wire
        .send(json!({ "id": 1, "method": "_large" }));
    stage.agent.receive();
    let result = "x".repeat(65 << 20);
    let answer = format!(r#"{{"jsonrpc":"2.0","id":1,"result":"{result}"}}"#);
    stage.agent.send_line(answer);
    let response = stage.client.wire.receive();
    assert_error(&response, json!(1), INTERNAL_ERROR);
    let message = response["error"]["message"].as_str().unwrap();
    assert!(message.contains("64 MiB"));
    stage.assert_quiet();
}
