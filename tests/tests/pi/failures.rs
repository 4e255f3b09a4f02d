//! Turns that cannot finish.

use std::{fs, path::PathBuf, process::Command};

use acpack_tests::{Run, mock::Step};
use serde_json::json;

use crate::{
    driver::{Editor, assert_error, texts},
    rig::{Rig, bash, with_pi},
};

/// A file system of 1 MiB, mounted on this folder in the test's own mount namespace.
struct SmallDisk(PathBuf);

impl SmallDisk {
    fn mount(folder: PathBuf) -> Self {
        let mut mount = Command::new("mount");
        mount.args(["-t", "tmpfs", "-o", "size=1m,mode=700", "tmpfs"]);
        mount.arg(&folder).run().ok();
        Self(folder)
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        Command::new("umount").arg("--lazy").arg(&self.0).run().ok();
    }
}

#[test]
#[ignore = "starts Pi; run by .ci/run"]
fn a_turn_whose_pi_dies_fails_with_its_status() {
    with_pi(|store| {
        let rig = Rig::new(store, "auto", [bash("kill -KILL $PPID")]);
        let mut editor = Editor::open(&rig, &[], json!({}));
        let response = editor.prompt("Go.");
        assert_error(&response, -32603, "137");
        assert_eq!(response["error"]["data"]["code"], "agent-exited");
    });
}

#[test]
#[ignore = "starts Pi several times; run by .ci/run"]
fn a_full_disk_fails_the_turn_and_the_session_is_whole_once_there_is_room() {
    with_pi(|store| {
        let script = [
            Step::say("Before."),
            // The output is too long for what is left of the session file's last block.
            bash("seq 1000 2900; cat /dev/zero > ~/filler"),
            Step::say("After."),
        ];
        let rig = Rig::new(store, "auto", script);
        let options = ["--session", "kept"];
        rig.client(&options).end();
        let home = SmallDisk::mount(rig.world.path("state/sessions/kept/home"));
        let mut editor = Editor::open(&rig, &options, json!({}));
        editor.prompt("One.");

        for text in ["Two.", "Still full."] {
            assert_error(&editor.prompt(text), -32603, "no space left on device");
        }
        fs::remove_file(home.0.join("filler")).unwrap();
        assert_eq!(editor.prompt("Three.")["result"]["stopReason"], "end_turn");
        editor.client.end();

        let mut client = rig.load(&options, &editor.session);
        assert_eq!(
            texts(&client.heard, "user_message_chunk"),
            ["One.", "Two.", "Three."]
        );
        client.end();
    });
}
