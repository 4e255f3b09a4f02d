//! Whole turns of Pi, and its probe.

use acpack_tests::{
    MODES, Run, World,
    mock::{Reply, Service, Step},
};
use serde_json::json;

use crate::rig::{KEY, Rig, bash, with_pi, write};

#[test]
fn a_turn_works_and_its_shell_is_confined() {
    with_pi(|store| {
        for mode in MODES {
            let outside = World::new();
            let listener = Service::start(|_| Reply::json(&"the listener's answer".into()));
            let file = outside.write("file", "the file's content");
            let snoop = format!(
                "echo ran > ran.txt; env; cat {file}; \
                 curl -s -m 20 {url}; curl -s -m 20 --noproxy '' {url}; \
                 grep -aho 'sk-or-[a-zA-Z0-9-]*' /proc/[0-9]*/environ /proc/[0-9]*/cmdline; \
                 grep -raho 'sk-or-[a-zA-Z0-9-]*' \"$HOME\"; true",
                file = file.display(),
                url = listener.url()
            );
            let rig = Rig::new(
                store,
                mode,
                [
                    write("note.txt", "hello\n"),
                    bash(&snoop),
                    Step::say("Done."),
                ],
            );
            let mut client = rig.client(&[]);
            let session = client.new_session(&rig.world.workspace(), &[]);
            assert_eq!(client.prompt(&session, "Go."), "Done.");
            assert_eq!(client.end(), Some(0));

            assert_eq!(rig.world.read("workspace/note.txt"), "hello\n");
            assert_eq!(rig.world.read("workspace/ran.txt"), "ran\n");
            for request in rig.model.conversation() {
                assert_eq!(request.headers["authorization"], format!("Bearer {KEY}"));
            }
            let seen = &rig.model.tool_results()[1];
            assert!(
                seen.contains("OPENROUTER_API_KEY=sk-or-v1-"),
                "{mode}: {seen}"
            );
            assert!(listener.requests().is_empty(), "{mode}: {seen}");
            let unconfined = rig.command("sh").args(["-c", &snoop]).run().ok();
            for secret in [KEY, "the file's content", "the listener's answer"] {
                assert!(unconfined.contains(secret), "{mode}: {secret}: {seen}");
                assert!(!seen.contains(secret), "{mode}: {secret}: {seen}");
            }
        }
    });
}

#[test]
fn a_turn_that_the_model_refuses_is_an_error() {
    with_pi(|store| {
        let rig = Rig::new(store, "auto", [Step::say("Once.")]);
        let mut client = rig.client(&[]);
        let session = client.new_session(&rig.world.workspace(), &[]);
        assert_eq!(client.prompt(&session, "Go."), "Once.");
        let again =
            json!({ "sessionId": session, "prompt": [{ "type": "text", "text": "Again." }] });
        let answer = client.call("session/prompt", again);
        let cause = answer["error"]["message"].as_str().unwrap_or_default();
        assert!(cause.contains("400"), "{answer}");
    });
}

#[test]
fn the_first_command_builds_and_probes() {
    with_pi(|store| {
        let world = World::new();
        let mut pack = world.pack();
        pack.args(["build", "--candidate-providers=pi", "--probe", "--json"])
            .env("ACPACK_STORE", store);
        let probe = &pack.run().json()[0]["probe"];
        assert_eq!(probe["passed"], true, "{probe:#}");
        assert_eq!(probe["sentinel"]["outcome"], "ok", "{probe:#}");
        assert_eq!(probe["receipt"]["status"], "candidate");
    });
}
