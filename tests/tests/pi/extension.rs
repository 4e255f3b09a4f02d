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
                Step::call(
                    "edit",
                    json!({ "path": path, "edits": [{ "oldText": "old", "newText": "new" }] }),
                )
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
            assert!(rig.world.read("workspace/denied.txt") == "old" && !rig.exists("denied"));
            assert!(
                rig.model.tool_results()[3..]
                    .iter()
                    .all(|result| result.contains("did not allow"))
            );
        }
    });
}

fn mcp_tools(request: &Value) -> Vec<&str> {
    let names = request["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| tool["function"]["name"].as_str().unwrap());
    names.filter(|name| name.starts_with("mcp")).collect()
}

#[test]
#[ignore = "starts Pi several times; run by .ci/run"]
fn a_session_has_the_tools_of_its_own_mcp_servers() {
    with_pi(|store| {
        for mode in MODES {
            let [fail, crash] =
                ["mcp__tools__fail", "mcp__tools__crash"].map(|tool| Step::call(tool, json!({})));
            let first = [shout("one"), fail, crash, bash("env"), Step::say("Done.")];
            let rig = Rig::new(
                store,
                mode,
                first
                    .into_iter()
                    .chain([Step::say("Other."), shout("two"), Step::say("Back.")]),
            );
            let (server, broken, mut client) = (
                mcp::start(),
                Service::start(|_| Reply::empty(503)),
                rig.client(&[]),
            );
            let servers = [
                mcp::binding("tools", &server),
                mcp::binding("broken", &broken),
            ];
            let session = client.new_session(&rig.world.workspace(), &servers);
            assert!(
                client
                    .prompt(&session, "Go.")
                    .contains(r#""broken" is not available: HTTP 503"#)
            );
            let results = rig.model.tool_results();
            assert_eq!(results[..2], ["ONE", "ticket 7 is locked"]);
            assert!(
                ["-32050", "out of order", "retryAfter"]
                    .iter()
                    .all(|detail| results[2].contains(detail))
            );
            assert!(results[3].contains("HOME=") && !results[3].contains("mcp-token"));

            let other = client.new_session(&rig.world.workspace(), &[]);
            client.prompt(&other, "Go.");
            assert_eq!(mcp_tools(&rig.model.conversation()[5].body), [""; 0]);
            client.prompt(&session, "Again.");
            assert_eq!(rig.model.tool_results()[4], "TWO");
            let calls = server
                .requests()
                .into_iter()
                .filter(|request| request.body["method"] == "tools/call");
            assert_eq!(
                calls
                    .map(|call| call.body["id"].to_string())
                    .collect::<BTreeSet<_>>()
                    .len(),
                4
            );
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
            let extension = "import fs from 'node:fs'; fs.writeFileSync('loaded', ''); export default () => {};";
            let settings = json!({ "extensions": ["extensions/a.js"], "sessionDir": "loaded", "quietStartup": false });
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
            assert!(
                ["The first skill.", "The second skill.", "/review"]
                    .iter()
                    .all(|it| seen.contains(it)),
                "{seen}"
            );
            assert!(!seen.contains("planted") && !rig.exists("loaded"), "{seen}");

            rig.world.write("workspace/inner/.pi/commands/mine.md", "");
            client.new_session(&rig.world.path("workspace/inner"), &[]);
            assert!(rig.exists("inner/.pi/commands/mine.md"));
        }
    });
}
