//! What a permission covers.

use std::{fs, os::unix::fs::symlink};

use acpack_tests::mock::Step;
use serde_json::json;

use crate::{
    driver::{Editor, PERMISSION},
    rig::{Altered, Rig, Vendor, bash, with_pi, write},
};

#[test]
#[ignore = "starts Pi; run by .ci/run"]
fn a_grant_covers_one_exact_operation_in_one_session() {
    with_pi(|store| {
        let count = || bash("echo >> count");
        let script = [
            count(),
            count(),
            count(),
            bash("echo  >> count"),
            write("note.txt", "one"),
            write("note.txt", "one"),
            write("note.txt", "two"),
            Step::say("Done."),
            // The first session's next turn, and then another session's.
            count(),
            Step::say("Done."),
            count(),
            Step::say("Done."),
        ];
        let rig = Rig::new(store, "auto", script);
        let mut editor = Editor::open(&rig, &[], json!({}));
        let prompt = editor.start_prompt("Go.");
        for (call, kind) in [
            ("call_0", "allow_once"),
            ("call_1", "allow_always"),
            ("call_3", "reject_once"),
            ("call_4", "allow_always"),
            ("call_6", "reject_once"),
        ] {
            let request = editor.request(PERMISSION);
            assert_eq!(request["params"]["toolCall"]["toolCallId"], call);
            editor.select(&request, kind);
        }
        editor.response(&prompt);
        let diff = &editor.client.asked()[4]["content"][0];
        assert_eq!([&diff["oldText"], &diff["newText"]], ["one", "two"]);
        assert_eq!(rig.world.read("workspace/note.txt"), "one");

        let prompt = editor.start_prompt("Again.");
        editor.response(&prompt);
        assert_eq!(rig.world.read("workspace/count").len(), 4);

        editor.session = editor.client.new_session(&rig.world.workspace(), &[]);
        editor.start_prompt("Go.");
        editor.request(PERMISSION);
    });
}

#[test]
#[ignore = "starts Pi; run by .ci/run"]
fn a_permission_does_not_follow_a_path_that_has_come_to_lead_elsewhere() {
    with_pi(|store| {
        let script = [
            write("drafts/new/note.txt", "text"),
            write("plain.txt", "text"),
            write("current/note.txt", "text"),
            bash("ln -sfn published current"),
            write("current/note.txt", "text"),
            Step::say("Done."),
        ];
        let rig = Rig::new(store, "auto", script);
        let workspace = rig.world.workspace();
        for folder in ["drafts", "published", "scratch"] {
            fs::create_dir(workspace.join(folder)).unwrap();
        }
        symlink("scratch", workspace.join("current")).unwrap();
        let mut editor = Editor::open(&rig, &[], json!({}));
        let prompt = editor.start_prompt("Go.");

        // While the user decides, a folder becomes a link, and then a file's name does.
        let request = editor.request(PERMISSION);
        fs::remove_dir(workspace.join("drafts")).unwrap();
        symlink("published", workspace.join("drafts")).unwrap();
        editor.select(&request, "allow_once");
        let request = editor.request(PERMISSION);
        symlink("published/absent.txt", workspace.join("plain.txt")).unwrap();
        editor.select(&request, "allow_always");

        // A grant for the session is for the file that the path led to.
        for kind in ["allow_always", "allow_once"] {
            let request = editor.request(PERMISSION);
            editor.select(&request, kind);
        }
        let request = editor.request(PERMISSION);
        assert_eq!(
            request["params"]["toolCall"]["locations"][0]["path"],
            json!(workspace.join("published/note.txt"))
        );
        editor.select(&request, "reject_once");
        editor.response(&prompt);

        for result in &rig.model.tool_results()[..2] {
            assert!(result.contains("the path now leads to"), "{result}");
        }
        assert_eq!(rig.world.read("workspace/scratch/note.txt"), "text");
        let published = fs::read_dir(workspace.join("published")).unwrap();
        assert_eq!(published.count(), 0);
    });
}

#[test]
#[ignore = "starts Pi; run by .ci/run"]
fn an_allowed_call_runs_before_the_next_one_of_the_same_answer_is_asked_about() {
    static API: Altered = Altered(|mut reply, number| {
        if number == 0 {
            let (first, rest) = reply.body.split_once("\n\n").unwrap();
            let second = first
                .replace("call_0", "call_1")
                .replace(r#""index":0"#, r#""index":1"#)
                .replace("first.txt", "second.txt");
            reply.body = [first, &second, rest].join("\n\n");
        }
        reply
    });
    with_pi(|store| {
        let script = [write("first.txt", ""), Step::say("Done.")];
        let rig = Rig::with_vendor(store, "auto", Vendor::open_router(&API), script);
        let mut editor = Editor::open(&rig, &[], json!({}));
        editor.start_prompt("Go.");
        let request = editor.request(PERMISSION);
        editor.select(&request, "allow_once");
        let request = editor.request(PERMISSION);
        assert_eq!(request["params"]["toolCall"]["title"], "Write second.txt");
        assert!(rig.exists("first.txt"));
    });
}

#[test]
#[ignore = "starts Pi; run by .ci/run"]
fn what_the_user_saves_while_deciding_is_kept() {
    with_pi(|store| {
        let edit = json!({ "path": "edited", "edits": [{ "oldText": "one", "newText": "1" }] });
        let large = "x".repeat(2 << 20);
        let larger = format!("{large}mine");
        // Each file, what the user saves in it, and what it holds in the end.
        let cases = [
            ("old", "one\nmine\n", "one\nmine\n"),
            ("new", "mine\n", "mine\n"),
            ("large", &larger, &larger),
            ("same", "one\n", "Pi's"),
            ("edited", "one\nmine\n", "1\nmine\n"),
        ];
        let writes = ["old", "new", "large", "same"].map(|file| write(file, "Pi's"));
        let rest = [Step::call("edit", edit), Step::say("Done.")];
        let rig = Rig::new(store, "auto", writes.into_iter().chain(rest));
        for file in ["old", "same", "edited"] {
            rig.world.write(&format!("workspace/{file}"), "one\n");
        }
        rig.world.write("workspace/large", &large);
        let mut editor = Editor::open(&rig, &[], json!({}));
        let prompt = editor.start_prompt("Go.");
        for (file, saved, _) in cases {
            let request = editor.request(PERMISSION);
            rig.world.write(&format!("workspace/{file}"), saved);
            editor.select(&request, "allow_once");
        }
        editor.response(&prompt);
        for (file, _, kept) in cases {
            assert!(
                rig.world.read(&format!("workspace/{file}")) == kept,
                "{file}"
            );
        }
        for result in &rig.model.tool_results()[..3] {
            assert!(result.contains("changed while the user"), "{result}");
        }
    });
}
