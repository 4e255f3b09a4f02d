//! What the pack adds to Pi: permission requests, MCP servers and assigned skills.

use std::collections::BTreeSet;

use acpack_tests::{
    MODES,
    mock::{Reply, Service, Step, mcp},
};
use serde_json::{Value, json};

use crate::rig::{Rig, bash, shout, with_pi, write};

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
            let said = client.prompt(&session, "Go.");
            assert!(said.contains(r#""broken" is not available: HTTP 503"#));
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
fn only_assigned_skills_load_and_nothing_of_the_workspace() {
    with_pi(|store| {
        for mode in MODES {
            let rig = Rig::new(store, mode, [Step::say("Done.")]);
            let skill = |name: &str| {
                format!("---\nname: {name}\ndescription: The {name} skill.\n---\nText.\n")
            };
            let extension = "import fs from 'node:fs'; fs.writeFileSync('loaded', ''); \
                             export default () => {};";
            let settings = json!({
                "extensions": ["extensions/a.js"],
                "sessionDir": "loaded",
                "quietStartup": false,
            });
            for (path, content) in [
                (".pi/extensions/a.js", extension),
                (".pi/skills/planted/SKILL.md", &skill("planted")),
                (".agents/skills/planted-too/SKILL.md", &skill("planted-too")),
                (".pi/prompts/review.md", "A planted template."),
                (".pi/SYSTEM.md", "A planted system prompt."),
                (".pi/settings.json", &settings.to_string()),
            ] {
                rig.world.write(&format!("workspace/{path}"), content);
            }
            let assigned = ["first", "second"].map(|name| {
                let file = rig
                    .world
                    .write(&format!("my skills/{name}/SKILL.md"), skill(name));
                format!("--skill={}", file.parent().unwrap().display())
            });
            let mut client = rig.client(&[&assigned[0], &assigned[1]]);
            let session = client.new_session(&rig.world.workspace(), &[]);
            client.prompt(&session, "/review");

            let seen = json!([rig.model.conversation()[0].body, client.heard]).to_string();
            for text in ["The first skill.", "The second skill.", "/review"] {
                assert!(seen.contains(text), "{seen}");
            }
            assert!(!seen.contains("planted"), "{seen}");
            assert!(!rig.exists("loaded"), "{seen}");

            rig.world.write("workspace/inner/.pi/commands/mine.md", "");
            client.new_session(&rig.world.path("workspace/inner"), &[]);
            assert!(rig.exists("inner/.pi/commands/mine.md"));
        }
    });
}
