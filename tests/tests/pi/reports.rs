//! What the client is told of a turn: its tokens, its tool calls and its notices.

use acpack_tests::mock::{Reply, Step};
use serde_json::{Value, json};

use crate::{
    driver::{Editor, updates},
    rig::{Altered, Rig, Vendor, bash, with_pi, with_usage},
};

#[test]
#[ignore = "starts Pi; run by .ci/run"]
fn usage_leaves_out_what_the_host_did_not_report() {
    static API: Altered = Altered(|reply, number| match number {
        1 => with_usage(
            reply,
            json!({
                "prompt_tokens": 100,
                "completion_tokens": 20,
                "prompt_tokens_details": { "cached_tokens": 60 },
                "completion_tokens_details": { "reasoning_tokens": 5 },
            }),
        ),
        2 => with_usage(reply, Value::Null),
        _ => reply,
    });
    with_pi(|store| {
        let done = || Step::say("Done.");
        let script = [done(), done(), bash("true"), done()];
        let rig = Rig::with_vendor(store, "auto", Vendor::open_router(&API), script);
        let mut editor = Editor::open(&rig, &[], json!({}));

        let mut plain = editor.prompt("Go.")["result"]["usage"].clone();
        let cost = &plain.as_object_mut().unwrap().remove("_meta").unwrap()["cost"];
        assert_eq!(
            plain,
            json!({ "inputTokens": 1, "outputTokens": 1, "totalTokens": 2 })
        );
        assert!(cost["amount"].as_f64().unwrap() > 0.0);
        assert_eq!(cost["currency"], "USD");
        assert_eq!(cost["estimate"], true);

        let detailed = &editor.prompt("Go.")["result"]["usage"];
        for (member, tokens) in [
            ("inputTokens", 40),
            ("cachedReadTokens", 60),
            ("outputTokens", 20),
            ("thoughtTokens", 5),
            ("totalTokens", 120),
        ] {
            assert_eq!(detailed[member], tokens, "{detailed}");
        }

        let partly_known = &editor.prompt("Go.")["result"];
        assert_eq!(partly_known, &json!({ "stopReason": "end_turn" }));
    });
}

#[test]
#[ignore = "starts Pi, and waits for its retry; run by .ci/run"]
fn a_retry_and_a_compaction_are_notices_and_the_compaction_is_counted() {
    /// More than any model's context holds.
    const TOKENS: u64 = 9_000_000;
    static API: Altered = Altered(|reply, number| match number {
        1 => Reply::empty(503),
        2 => with_usage(
            reply,
            json!({ "prompt_tokens": TOKENS, "completion_tokens": 1 }),
        ),
        _ => reply,
    });
    with_pi(|store| {
        let script = ["One.", "Lost.", "Two."].map(Step::say);
        let rig = Rig::with_vendor(store, "auto", Vendor::open_router(&API), script);
        let mut editor = Editor::open(&rig, &[], json!({ "session": { "notices": {} } }));
        editor.prompt("Go.");
        // Pi summarises only what lies before the latest 20,000 tokens.
        let response = editor.prompt(&"word ".repeat(30_000));

        assert_eq!(editor.said(), ["One.", "Two."]);
        let titles: Vec<_> = updates(&editor.client.heard, "notice")
            .iter()
            .map(|notice| &notice["title"])
            .collect();
        assert_eq!(
            titles,
            [
                "Retrying (attempt 1 of 3)",
                "Compacting the conversation",
                "Compacted the conversation"
            ]
        );
        let usage = &response["result"]["usage"];
        assert_eq!(usage["inputTokens"], TOKENS + 1, "{response}");
        assert_eq!(usage["outputTokens"], 2);
    });
}

fn call_ids(messages: &[Value]) -> Vec<Value> {
    updates(messages, "tool_call")
        .iter()
        .map(|call| call["toolCallId"].clone())
        .collect()
}

#[test]
#[ignore = "starts Pi twice; run by .ci/run"]
fn calls_have_distinct_and_lasting_ids_when_the_model_reuses_one() {
    static API: Altered = Altered(|mut reply, number| {
        reply.body = reply.body.replace(&format!("call_{number}"), "call_0");
        reply
    });
    with_pi(|store| {
        let done = || Step::say("Done.");
        let script = [
            bash("echo 1"),
            bash("echo 2"),
            done(),
            bash("echo 3"),
            done(),
        ];
        let rig = Rig::with_vendor(store, "auto", Vendor::open_router(&API), script);
        let options = ["--session", "kept"];
        let mut editor = Editor::open(&rig, &options, json!({}));
        editor.prompt("Go.");
        let first_ids = call_ids(&editor.client.heard);
        assert_eq!(first_ids, ["call_0", "call_0_1"]);
        assert_eq!(editor.client.asked()[1]["toolCallId"], "call_0_1");
        let changes = updates(&editor.client.heard, "tool_call_update");
        let last = changes.last().unwrap();
        assert_eq!(last["toolCallId"], "call_0_1");
        assert_eq!(last["status"], "completed");
        assert_eq!(last["content"][0]["content"]["text"], "2\n");
        editor.client.end();

        let mut client = rig.load(&options, &editor.session);
        assert_eq!(call_ids(&client.heard), first_ids);
        client.prompt(&editor.session, "Again.");
        assert_eq!(call_ids(&client.heard), ["call_0", "call_0_1", "call_0_2"]);
        assert_eq!(rig.model.tool_results(), ["1\n", "2\n", "3\n"]);
    });
}
