//! What the pack adds to Pi: permission requests, MCP servers and assigned skills.

use std::collections::BTreeSet;

use acpack_tests::{
    MODES,
    mock::{Reply, Service, Step, mcp},
};
use serde_json::{Value, json};

use crate::{
    driver::updates,
    rig::{Rig, bash, shout, with_pi, write},
    workspace,
};

#[test]
#[ignore = "starts Pi several times; run by .ci/run"]
fn each_change_is_asked_for_and_a_denial_leaves_no_trace() {
    with_pi(|store| {
        for mode in MODES {
            let edit = |path| {
                let edits = json!([{ "oldText": "old", "newText": "new" }]);
                Step::call("edit", json!({ "path": path, "edits": edits }))
            };
            let read = Step::call("read", json!({ "path": "allowed.txt" }));
            let allowed = [
                write("allowed.txt", "old\u{2028}"),
                edit("allowed.txt"),
                read,
            ];
            let denied = [
                write("denied/file", ""),
                edit("denied.txt"),
                bash("touch denied"),
                Step::say("Done."),
            ];
            let rig = Rig::new(store, mode, allowed.into_iter().chain(denied));
            rig.world.write("workspace/denied.txt", "old");
            let mut client = rig.client(&[]);
            let session = client.new_session(&rig.world.workspace(), &[]);
            client.prompt(&session, "Go.");

            let asked: Vec<_> = client
                .asked()
                .iter()
                .map(|call| json!([call["toolCallId"], call["kind"], call["title"]]))
                .collect();
            let expected = json!([
                ["call_0", "edit", "Write allowed.txt"],
                ["call_1", "edit", "Edit allowed.txt"],
                ["call_3", "edit", "Write denied/file"],
                ["call_4", "edit", "Edit denied.txt"],
                ["call_5", "execute", "Run touch denied"],
            ]);
            assert_eq!(json!(asked), expected);
            assert_eq!(rig.world.read("workspace/allowed.txt"), "new\u{2028}");
            assert_eq!(rig.world.read("workspace/denied.txt"), "old");
            assert!(!rig.exists("denied"));
            assert!(
                rig.model.tool_results()[3..]
                    .iter()
                    .all(|result| result.contains("did not allow"))
            );
        }
    });
}

fn mcp_tools(request: &Value) -> Vec<&str> {
    let tools = request["tools"].as_array().unwrap();
    tools
        .iter()
        .map(|tool| tool["function"]["name"].as_str().unwrap())
        .filter(|name| name.starts_with("mcp"))
        .collect()
}

#[test]
#[ignore = "starts Pi several times; run by .ci/run"]
fn a_session_has_the_tools_of_its_own_mcp_servers() {
    with_pi(|store| {
        for mode in MODES {
            let script = [
                // The first session's first turn.
                shout("one"),
                Step::call("mcp__tools__fail", json!({})),
                Step::call("mcp__tools__crash", json!({})),
                bash("env"),
                Step::say("Done."),
                // The other session's turn.
                Step::say("Other."),
                // The first session's second turn.
                shout("two"),
                Step::say("Back."),
            ];
            let rig = Rig::new(store, mode, script);
            let server = mcp::start();
            let broken = Service::start(|_| Reply::empty(503));
            let mut client = rig.client(&[]);
            let servers = [
                mcp::binding("tools", &server),
                mcp::binding("broken", &broken),
            ];
            let session = client.new_session(&rig.world.workspace(), &servers);
            assert_eq!(client.prompt(&session, "Go."), "Done.");
            let problem = updates(&client.heard, "tool_call")[0];
            let title = problem["title"].as_str().unwrap();
            assert!(title.contains(r#""broken" is not available: HTTP 503"#));
            assert_eq!(problem["status"], "failed");
            let results = rig.model.tool_results();
            assert_eq!(results[..2], ["ONE", "ticket 7 is locked"]);
            for detail in ["-32050", "out of order", "retryAfter"] {
                assert!(results[2].contains(detail), "{detail}");
            }
            assert!(results[3].contains("HOME="));
            assert!(!results[3].contains("mcp-token"));

            let other = client.new_session(&rig.world.workspace(), &[]);
            client.prompt(&other, "Go.");
            assert!(mcp_tools(&rig.model.conversation()[5].body).is_empty());
            client.prompt(&session, "Again.");
            assert_eq!(rig.model.tool_results()[4], "TWO");
            let call_ids: BTreeSet<_> = server
                .requests()
                .iter()
                .filter(|request| request.body["method"] == "tools/call")
                .map(|call| call.body["id"].to_string())
                .collect();
            assert_eq!(call_ids.len(), 4);
        }
    });
}

#[test]
#[ignore = "starts Pi several times; run by .ci/run"]
fn the_users_instructions_and_skills_load_and_no_code_or_setting_of_the_workspace() {
    with_pi(|store| {
        for mode in MODES {
            let rig = Rig::new(store, mode, [Step::say("Done.")]);
            let options = workspace::set_up(&rig);
            rig.world
                .write("workspace/.pi/prompts/review.md", "A planted template.");
            let mut client = rig.client(&options.each_ref().map(String::as_str));
            let session = client.new_session(&rig.world.workspace(), &[]);
            client.prompt(&session, "/review");

            workspace::assert_loaded(&rig);
            let request = rig.model.conversation()[0].body.to_string();
            assert!(request.contains("/review"), "{request}");
            let heard = json!(client.heard).to_string();
            assert!(heard.contains("skill:first") && !heard.contains("planted"));
        }
    });
}
