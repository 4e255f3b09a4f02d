//! Steering, follow-ups, queued prompts and cancellation.

use acpack_tests::{
    MODES,
    mock::{Reply, Step},
};
use serde_json::{Value, json};

use crate::{
    driver::{Editor, PERMISSION, assert_error, updates},
    rig::{Altered, Rig, Vendor, with_pi, with_usage, write},
};

const MAX_MESSAGE_BYTES: usize = 64 * 1024;

/// The last message of each request to the model.
fn last_messages(rig: &Rig) -> Vec<Value> {
    let mut texts = Vec::new();
    for request in rig.model.conversation() {
        let message = request.body["messages"].as_array().unwrap().last().unwrap();
        texts.push(message["content"][0]["text"].clone());
    }
    texts
}

#[test]
fn a_steer_and_a_follow_up_are_taken_while_a_write_waits_and_answered_in_order() {
    with_pi(|store| {
        for mode in MODES {
            let script = [
                write("note.txt", "hello"),
                Step::say("Steered."),
                Step::say("Followed up."),
            ];
            let rig = Rig::new(store, mode, script);
            let mut editor = Editor::open(&rig, &[], json!({}));
            assert_eq!(
                editor.agent["agentCapabilities"]["_meta"],
                json!({ "pi/steer": true, "pi/follow_up": true })
            );
            let prompt = editor.start_prompt("Go.");
            let permission = editor.request(PERMISSION);

            let accepted =
                json!({ "accepted": true, "sessionId": editor.session, "disposition": "queued" });
            for (method, message) in [("pi/follow_up", "Then this."), ("pi/steer", "Now this.")] {
                let response = editor.call(method, json!({ "message": message }));
                assert_eq!(response["result"], accepted, "{response}");
            }
            editor.select(&permission, "reject_once");
            let result = &editor.response(&prompt)["result"];

            assert_eq!(result["stopReason"], "end_turn");
            assert_eq!(last_messages(&rig), ["Go.", "Now this.", "Then this."]);
            assert_eq!(editor.said(), ["Steered.", "Followed up."]);
            assert!(!rig.exists("note.txt"));
            assert!(rig.model.tool_results()[0].contains("did not allow"));
            let usage = &result["usage"];
            assert_eq!(usage["inputTokens"], 3);
            assert_eq!(usage["outputTokens"], 3);
            assert_eq!(usage["totalTokens"], 6);
            for method in ["pi/steer", "pi/follow_up"] {
                let late = editor.call(method, json!({ "message": "Too late." }));
                assert_error(&late, -32600, "no active turn");
            }
        }
    });
}

#[test]
#[ignore = "starts Pi; run by .ci/run"]
fn a_cancellation_ends_the_turn_and_drops_all_that_waits() {
    with_pi(|store| {
        let rig = Rig::new(store, "auto", [write("note.txt", ""), Step::say("Fresh.")]);
        let mut editor = Editor::open(&rig, &[], json!({}));
        let first = editor.start_prompt("Go.");
        let permission = editor.request(PERMISSION);
        let second = editor.start_prompt("Dropped prompt.");

        // The limit counts bytes, and this letter has two.
        let longest = "é".repeat(MAX_MESSAGE_BYTES / 2);
        let response = editor.call("pi/steer", json!({ "message": longest }));
        assert_eq!(response["result"]["accepted"], true);
        for message in [json!(longest + "x"), json!(" "), json!(7), Value::Null] {
            let response = editor.call("pi/steer", json!({ "message": message }));
            assert_error(&response, -32602, "message must be");
        }
        let elsewhere = json!({ "sessionId": "other", "message": "Hello." });
        assert_error(&editor.client.call("pi/steer", elsewhere), -32602, "other");
        editor.call("pi/follow_up", json!({ "message": "Dropped follow-up." }));

        editor.cancel();
        for prompt in [first, second] {
            let response = editor.response(&prompt);
            assert_eq!(response["result"]["stopReason"], "cancelled");
        }
        editor.select(&permission, "allow_once");

        assert_eq!(editor.prompt("Again.")["result"]["stopReason"], "end_turn");
        assert_eq!(last_messages(&rig), ["Go.", "Again."]);
        let request = rig.model.conversation()[1].body.to_string();
        assert!(!request.contains("Dropped") && !request.contains("éé"));
        assert!(!rig.exists("note.txt"));
    });
}

#[test]
#[ignore = "starts Pi; run by .ci/run"]
fn at_most_1024_messages_wait() {
    with_pi(|store| {
        let rig = Rig::new(store, "auto", [write("note.txt", "")]);
        let mut editor = Editor::open(&rig, &[], json!({}));
        let prompt = editor.start_prompt("Go.");
        editor.request(PERMISSION);

        let methods = ["pi/steer", "pi/follow_up"];
        for method in methods.into_iter().cycle().take(1024) {
            let response = editor.call(method, json!({ "message": "Wait." }));
            assert_eq!(response["result"]["accepted"], true, "{response}");
        }
        for method in methods {
            let response = editor.call(method, json!({ "message": "One too many." }));
            assert_error(&response, -32600, "1024 messages are waiting");
        }
        editor.cancel();
        assert_eq!(
            editor.response(&prompt)["result"]["stopReason"],
            "cancelled"
        );
    });
}

#[test]
#[ignore = "starts Pi; run by .ci/run"]
fn a_second_prompt_waits_and_its_notice_is_not_the_assistants_text() {
    with_pi(|store| {
        let script = [write("note.txt", ""), Step::say("One."), Step::say("Two.")];
        let rig = Rig::new(store, "auto", script);
        let mut editor = Editor::open(&rig, &[], json!({}));
        let first = editor.start_prompt("First.");
        let second = editor.start_prompt("Second.");
        let permission = editor.request(PERMISSION);
        editor.select(&permission, "allow_once");

        for (prompt, tokens) in [(first, 4), (second, 2)] {
            let response = editor.response(&prompt);
            assert_eq!(response["result"]["usage"]["totalTokens"], tokens);
        }
        assert_eq!(editor.said(), ["One.", "Two."]);
        let heard = &editor.client.heard;
        assert!(updates(heard, "notice").is_empty());
        assert_eq!(
            updates(heard, "session_info_update")[0]["_meta"]["notice"]["title"],
            "Queued the prompt (position 1)"
        );
    });
}

#[test]
#[ignore = "starts Pi; run by .ci/run"]
fn messages_that_arrive_together_take_effect_in_their_order() {
    with_pi(|store| {
        let script = [write("note.txt", ""), Step::say("Fresh.")];
        let rig = Rig::new(store, "auto", script);
        let mut editor = Editor::open(&rig, &[], json!({}));
        let first = editor.start_prompt("Go.");
        editor.request(PERMISSION);

        // Pi is still reading the long cancellation when the prompt joins it in the pipe.
        let session = &editor.session;
        let padding = json!({ "padding": "x".repeat(1 << 20) });
        let prompt = json!([{ "type": "text", "text": "Again." }]);
        let messages = [
            json!({ "jsonrpc": "2.0", "method": "session/cancel",
                    "params": { "sessionId": session, "_meta": padding } }),
            json!({ "jsonrpc": "2.0", "id": "second", "method": "session/prompt",
                    "params": { "sessionId": session, "prompt": prompt } }),
        ];
        let lines = messages.map(|message| message.to_string());
        editor.client.wire.send_line(lines.join("\n"));

        assert_eq!(editor.response(&first)["result"]["stopReason"], "cancelled");
        assert_eq!(
            editor.response("second")["result"]["stopReason"],
            "end_turn"
        );
    });
}

#[test]
#[ignore = "starts Pi; run by .ci/run"]
fn a_cancelled_turn_with_a_full_context_asks_the_model_for_no_summary() {
    static API: Altered = Altered(|reply, number| match number {
        1 => with_usage(
            reply,
            json!({ "prompt_tokens": 9_000_000, "completion_tokens": 1 }),
        ),
        _ => reply,
    });
    with_pi(|store| {
        let script = [Step::say("One."), write("note.txt", "")];
        let rig = Rig::with_vendor(store, "auto", Vendor::open_router(&API), script);
        let mut editor = Editor::open(&rig, &[], json!({}));
        editor.prompt("Go.");
        // Pi summarises only what lies before the latest 20,000 tokens.
        let prompt = editor.start_prompt(&"word ".repeat(30_000));
        editor.request(PERMISSION);
        editor.cancel();

        assert_eq!(
            editor.response(&prompt)["result"]["stopReason"],
            "cancelled"
        );
        assert_eq!(rig.model.service.requests().len(), 2);
    });
}

#[test]
#[ignore = "starts Pi, and waits for its retry; run by .ci/run"]
fn a_follow_up_that_succeeds_does_not_hide_an_answer_that_failed_or_was_cut_off() {
    static API: Altered = Altered(|mut reply, number| match number {
        1 => Reply::empty(401),
        2 => Reply::empty(503),
        5 => {
            reply.body = reply.body.replace(r#""stop""#, r#""length""#);
            reply
        }
        _ => reply,
    });
    with_pi(|store| {
        let script = [
            write("note.txt", ""),
            Step::say("Refused."),
            Step::say("Retried."),
            Step::say("Followed up."),
            write("note.txt", ""),
            Step::say("Cut o"),
            Step::say("Followed up."),
        ];
        let rig = Rig::with_vendor(store, "auto", Vendor::open_router(&API), script);
        let mut editor = Editor::open(&rig, &[], json!({}));
        let mut turn_with_follow_up = || {
            let prompt = editor.start_prompt("Go.");
            let permission = editor.request(PERMISSION);
            editor.call("pi/follow_up", json!({ "message": "Then this." }));
            editor.select(&permission, "allow_once");
            editor.response(&prompt)
        };

        assert_error(&turn_with_follow_up(), -32603, "401");
        assert_eq!(turn_with_follow_up()["result"]["stopReason"], "max_tokens");
        assert_eq!(editor.said(), ["Followed up.", "Cut o", "Followed up."]);
    });
}
