//! Stored sessions, and the commands that act on a session.

use acpack_tests::mock::Step;
use serde_json::{Value, json};

use crate::{
    driver::{Editor, assert_error, texts, updates},
    rig::{Rig, with_pi},
};

#[test]
#[ignore = "starts Pi; run by .ci/run"]
fn a_session_takes_commands_and_is_listed_closed_loaded_and_deleted() {
    with_pi(|store| {
        let rig = Rig::new(store, "auto", ["One.", "Two."].map(Step::say));
        let mut editor = Editor::open(&rig, &[], json!({}));
        let reopen = json!({ "cwd": rig.world.workspace(), "mcpServers": [] });
        let before_any_turn = editor.call("session/load", reopen.clone());
        assert!(before_any_turn["result"].is_object(), "{before_any_turn}");
        editor.prompt("Go.");
        editor.prompt(&"word ".repeat(30_000));

        for (command, reply) in [
            ("/name Release notes", "name is Release notes"),
            ("/session", "4 messages, 4 tokens"),
            ("/steering all", "steering mode is all"),
            ("/follow-up", "follow-up mode is one-at-a-time"),
            ("/autocompact off", "compaction is off"),
            ("/export", "exported"),
            ("/compact", "A title"),
        ] {
            let said = editor.client.prompt(&editor.session, command);
            assert!(said.contains(reply), "{command}: {said}");
        }
        assert!(rig.exists(&format!("pi-session-{}.html", editor.session)));
        let offered = updates(&editor.client.heard, "available_commands_update")[0];
        assert_eq!(offered["availableCommands"][0]["name"], "compact");
        let unknown = editor.call("session/set_mode", json!({ "modeId": "deep" }));
        assert_error(&unknown, -32602, "thinking levels are");
        editor.call("session/set_mode", json!({ "modeId": "off" }));

        let listed = &editor.client.result("session/list", json!({}))["sessions"];
        assert_eq!(listed[0]["sessionId"], editor.session);
        assert_eq!(listed[0]["title"], "Release notes");
        assert_eq!(listed[1], Value::Null);

        editor.call("session/close", json!({}));
        editor.client.heard.clear();
        let loaded = editor.call("session/load", reopen.clone());
        assert_eq!(loaded["result"]["modes"]["currentModeId"], "off");
        assert_eq!(editor.said(), ["One.", "Two."]);

        editor.call("session/delete", json!({}));
        assert_error(&editor.call("session/load", reopen), -32002, "not found");
    });
}

/// The adapter pi-acp wrote this file. Its client knew the session by the id in the file's name.
#[test]
#[ignore = "starts Pi twice; run by .ci/run"]
fn a_session_that_an_earlier_pack_stored_goes_on() {
    const SESSION: &str = "01a2e220-a0d1-7645-a7c7-45446890f8fd";
    with_pi(|store| {
        let rig = Rig::new(store, "auto", [Step::say("Later.")]);
        let options = ["--session", "kept"];
        rig.client(&options).end();
        let folder = "state/sessions/kept/home/.pi/agent/sessions/--work--";
        rig.world.write(
            &format!("{folder}/2027-01-04T00-00-00-000Z_{SESSION}.jsonl"),
            include_str!("earlier-session.jsonl"),
        );

        let mut client = rig.load(&options, SESSION);
        assert_eq!(texts(&client.heard, "agent_message_chunk"), ["Earlier."]);
        assert_eq!(client.prompt(SESSION, "Again."), "Later.");
        let request = rig.model.conversation()[0].body.to_string();
        assert!(request.contains("Earlier."));
    });
}
