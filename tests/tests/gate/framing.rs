use acpack_tests::stage::{Stage, assert_error, update};
use serde_json::{Value, json};

#[test]
fn ordinary_frames_pass_byte_for_byte_and_in_order() {
    let mut stage = Stage::with_session(json!({}));
    let extension = r#"{ "method":"_x\/y", "jsonrpc":"2.0", "params":{"b":1.50,"a":123456789012345678901234567890,"A":"\u00e9é"} }"#;
    stage.client.wire.send_line(extension);
    assert_eq!(stage.agent.next_line().unwrap(), extension);
    let lines = [1, 70_000, 2, 3_000_000, 3].map(|size| update("s", &"x".repeat(size)).to_string());
    stage.agent.send_line(lines[..3].join("\n"));
    lines[..3]
        .iter()
        .for_each(|line| assert_eq!(&stage.client.wire.next_line().unwrap(), line));
    stage.agent.send_line(lines[3..].join("\n"));
    lines[3..]
        .iter()
        .for_each(|line| assert_eq!(&stage.client.wire.next_line().unwrap(), line));
}

#[test]
fn stray_output_goes_to_stderr() {
    let mut stage = Stage::new(json!({}));
    stage.agent.send_line(
        b"[info] starting \x1b[2J\xff\n\n{\"level\":\"debug\"}\n42\n{ logged: 'by node' }",
    );
    stage.assert_quiet();
    let stderr = stage.client.stderr();
    assert!(
        stderr.contains("[info] starting") && stderr.contains("debug") && !stderr.contains('\x1b'),
        "{stderr}"
    );
    assert!(stderr.contains("{ logged: 'by node' }"), "{stderr}");
}

#[test]
fn bad_frames_get_their_errors_from_either_side() {
    let mut stage = Stage::new(json!({}));
    let deep = format!(
        r#"{{"jsonrpc":"2.0","id":5,"method":"x","params":{}}}"#,
        "[".repeat(10_000)
    );
    let cases: [(&[u8], Value, i32); 8] = [
        (
            br#"[{"jsonrpc":"2.0","id":1,"method":"fs/read_text_file"}]"#,
            Value::Null,
            -32600,
        ),
        (br#"{"jsonrpc":"2.0","id":1,"method":"#, Value::Null, -32700),
        (
            br#"{"jsonrpc":"2.0","method":"a"}{"jsonrpc":"2.0","method":"b"}"#,
            Value::Null,
            -32700,
        ),
        (
            b"{\"jsonrpc\":\"2.0\",\"method\":\"a\xc0\xafb\"}",
            Value::Null,
            -32700,
        ),
        (
            br#"{"jsonrpc":"1.0","id":2,"method":"a"}"#,
            json!(2),
            -32600,
        ),
        (
            br#"{"jsonrpc":"2.0","id":1.0,"method":"a"}"#,
            Value::Null,
            -32600,
        ),
        (
            br#"{"jsonrpc":"2.0","id":3,"method":"a","result":1}"#,
            json!(3),
            -32600,
        ),
        (deep.as_bytes(), json!(5), -32600),
    ];
    for (line, id, code) in cases {
        for wire in [&mut stage.client.wire, &mut stage.agent] {
            wire.send_line(line);
            assert_error(&wire.receive(), id.clone(), code);
        }
        stage.assert_quiet();
    }
}

#[test]
fn frames_with_a_second_reading_do_not_pass() {
    let mut stage = Stage::with_session(json!({}));
    for members in [
        r#""method":"fs/write_text_file","method":"session/update","params":{"sessionId":"s"}"#,
        r#""method":"session/update","\u006dethod":"fs/write_text_file","params":{"sessionId":"s"}"#,
        r#""method":"session/update","Method":"fs/write_text_file","params":{"sessionId":"s"}"#,
        r#""method":"session/update","method\u0000":"fs/write_text_file","params":{"sessionId":"s"}"#,
        r#""method":"session/update","params":{"sessionId":"s"},"__proto__":{"id":1}"#,
        r#""method":"session/update","params":{"sessionId":"s","ſessionid":"other"}"#,
        r#""method":"session/update","params":{"sessionId":"s","update":[{"a":1,"a":2}]}"#,
        r#""method":"session/update","params":["other"]"#,
    ] {
        stage
            .agent
            .send_line(format!(r#"{{"jsonrpc":"2.0",{members}}}"#));
        stage.assert_quiet();
    }
}

#[test]
fn other_line_ends_and_half_characters_are_respelled() {
    let mut stage = Stage::with_session(json!({}));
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
    stage.agent.send_line(format!(
        r#"{{"jsonrpc":"2.0","id":1,"result":"{}"}}"#,
        "x".repeat(65 << 20)
    ));
    let response = stage.client.wire.receive();
    assert_error(&response, json!(1), -32603);
    assert!(
        response["error"]["message"]
            .as_str()
            .unwrap()
            .contains("64 MiB")
    );
    stage.assert_quiet();
}
