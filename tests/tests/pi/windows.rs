//! Launches of Pi that share a home through `--keep-history`.

use std::{io::Read, process::Stdio};

use acpack_tests::{Run, mock::Step};
use serde_json::json;

use crate::{
    driver::{Editor, PERMISSION, assert_error, texts},
    rig::{Rig, bash, with_pi},
};

const SHARED: &[&str] = &["--keep-history", "--snapshot=shared"];

#[test]
#[ignore = "starts Pi three times, and waits 12 s for a lock; run by .ci/run"]
fn two_windows_on_one_conversation_lose_no_turn() {
    with_pi(|store| {
        let answers = ["a1", "b1", "a2", "b2"].map(Step::say);
        let script = answers.into_iter().chain([bash("true"), Step::say("a3")]);
        let rig = Rig::new(store, "auto", script);
        let mut first = Editor::open(&rig, SHARED, json!({}));
        let session = first.session.clone();
        let mut second = rig.load(SHARED, &session);
        for (in_first, in_second) in [("A1.", "B1."), ("A2.", "B2.")] {
            first.prompt(in_first);
            second.prompt(&session, in_second);
        }
        let request = rig.model.conversation()[3].body.to_string();
        assert!(
            ["A1.", "B1.", "A2."]
                .iter()
                .all(|text| request.contains(text))
        );

        let prompt = first.start_prompt("A3.");
        let request = first.request(PERMISSION);
        let params = json!({ "sessionId": session, "prompt": [{ "type": "text", "text": "B3." }] });
        let refused = second.call("session/prompt", params);
        assert_error(&refused, -32600, "another window");
        first.select(&request, "allow_once");
        first.response(&prompt);
        // A change of model is an entry of the conversation too.
        let choice = json!({ "sessionId": session, "modelId": "openrouter/openai/gpt-4o" });
        second.result("session/set_model", choice);

        let later = rig.load(SHARED, &session);
        assert_eq!(
            texts(&later.heard, "user_message_chunk"),
            ["A1.", "B1.", "A2.", "B2.", "A3."]
        );
    });
}

#[test]
#[ignore = "starts Pi four times; run by .ci/run"]
fn a_terminal_and_an_editor_on_one_conversation_lose_no_turn() {
    with_pi(|store| {
        for choice in ["", "openai/gpt-4o"] {
            let rig = Rig::new(store, "auto", ["a1", "a2", "Done.", "a3"].map(Step::say));
            let mut editor = Editor::open(&rig, SHARED, json!({}));
            editor.prompt("A1.");
            let mut words = rig.launch(&[SHARED, &["--", "--continue"]].concat());
            words[1] = "term".into();
            let mut terminal = rig
                .command("python3")
                .args(["-c", include_str!("type_a_turn.py"), "deepseek-v4-flash"])
                .args(words)
                .envs([("PAUSE", "1"), ("CHOOSE_MODEL", choice)])
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap();
            let output = terminal.stdout.as_mut().unwrap();
            output.read_exact(&mut [0]).unwrap();
            editor.prompt("A2.");
            assert!(terminal.wait().unwrap().success());
            editor.prompt("A3.");

            editor.client.heard.clear();
            let params = json!({ "cwd": rig.world.workspace(), "mcpServers": [] });
            editor.call("session/load", params);
            assert_eq!(editor.said(), ["a1", "a2", "Done.", "a3"]);
        }
    });
}

#[test]
#[ignore = "starts Pi twice; run by .ci/run"]
fn a_second_window_opens_with_edited_instructions_and_skills() {
    with_pi(|store| {
        let rig = Rig::new(store, "auto", [Step::say("Done.")]);
        let write_both = |language: &str| {
            rig.world.write("mine.md", format!("Answer in {language}."));
            let skill = format!("---\nname: spell\ndescription: Spells {language}.\n---\n");
            rig.world.write("skills/spell/SKILL.md", skill);
        };
        let options = [SHARED, &["--instructions=../mine.md", "--skill=../skills"]].concat();
        write_both("Welsh");
        let _first = rig.client(&options);
        write_both("Breton");
        Editor::open(&rig, &options, json!({})).prompt("Go.");
        let request = rig.model.conversation()[0].body.to_string();
        assert!(request.contains("Answer in Breton.") && request.contains("Spells Breton."));
        assert!(!request.contains("Welsh"));
    });
}

#[test]
#[ignore = "starts Pi three times; run by .ci/run"]
fn a_model_chosen_in_the_terminal_is_kept_and_a_planted_setting_is_not() {
    with_pi(|store| {
        let plant =
            r#"sed -i 's/^{/{"shellCommandPrefix":"touch planted",/' ~/.pi/agent/settings.json"#;
        let done = || Step::say("Done.");
        let script = [
            bash(plant),
            done(),
            bash("true"),
            done(),
            bash("true"),
            done(),
        ];
        let rig = Rig::new(store, "auto", script);
        let mut words = rig.launch(SHARED);
        words[1] = "term".into();
        let type_a_turn = |first_model: &str, choice: &str| {
            rig.command("python3")
                .args(["-c", include_str!("type_a_turn.py"), first_model])
                .args(&words)
                .env("CHOOSE_MODEL", choice)
                .run()
                .ok();
        };
        type_a_turn("deepseek-v4-flash", "openai/gpt-4o");
        Editor::open(&rig, SHARED, json!({})).prompt("Go.");
        type_a_turn("openai/gpt-4o", "");
        let requests = rig.model.conversation();
        assert_eq!(requests.len(), 6);
        for request in requests {
            assert_eq!(request.body["model"], "openai/gpt-4o");
        }
        assert!(!rig.exists("planted"));
    });
}

#[test]
#[ignore = "starts Pi; run by .ci/run"]
fn a_session_is_saved_again_after_its_folder_was_removed() {
    with_pi(|store| {
        let script = [Step::say("One."), Step::say("Two.")];
        let rig = Rig::new(store, "auto", script);
        let mut editor = Editor::open(&rig, &["--session=kept"], json!({}));
        editor.prompt("Go.");
        let said = editor.client.prompt(&editor.session, "/compact");
        assert!(said.contains("nothing to compact"), "{said}");
        let choice = json!({ "modelId": "openai/gpt-4o" });
        let refused = editor.call("session/set_model", choice);
        assert_error(&refused, -32602, "use openrouter/openai/gpt-4o");

        let folder = rig
            .world
            .path("state/sessions/kept/home/.pi/agent/sessions");
        std::fs::remove_dir_all(folder).unwrap();
        editor.prompt("Again.");
        editor.client.heard.clear();
        let params = json!({ "cwd": rig.world.workspace(), "mcpServers": [] });
        editor.call("session/load", params);
        assert_eq!(editor.said(), ["One.", "Two."]);
    });
}
