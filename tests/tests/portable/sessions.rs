//! Homes kept by `--session`.

use std::{process::Stdio, time::Duration};

use acpack_tests::{MODES, Outcome, Run, World, eventually};
use serde_json::json;

/// Runs `launcher sessions` with these arguments.
fn sessions(world: &World, arguments: &[&str]) -> Outcome {
    world.launcher().arg("sessions").args(arguments).run()
}

#[test]
fn a_home_is_kept_only_with_a_session_and_in_either_mode() {
    let world = World::new();
    let pack = world.install_tiny();
    let runs_in_this_home = |mode, options: &[&str]| {
        let script = "echo >> ~/runs; grep -c '' ~/runs";
        world.shell(&pack, mode, options, script).run().ok()
    };
    let first_mode = MODES[0];
    let last_mode = MODES[MODES.len() - 1];
    assert_eq!(runs_in_this_home(first_mode, &[]), "1\n");
    assert_eq!(runs_in_this_home(last_mode, &[]), "1\n");
    assert_eq!(runs_in_this_home(first_mode, &["--session", "a"]), "1\n");
    assert_eq!(runs_in_this_home(last_mode, &["--session", "a"]), "2\n");
    assert_eq!(runs_in_this_home("auto", &["--session", "b"]), "1\n");

    let listed = sessions(&world, &["list", "--json"]).json();
    assert_eq!(listed[0]["id"], "a");
    assert_eq!(listed[1]["id"], "b");
    assert_eq!(listed[1]["address"], pack);

    sessions(&world, &["remove", "a"]).ok();
    sessions(&world, &["remove", "a"]).refused("session-unknown");
    sessions(&world, &["remove", "../run"]).fails(2, "letter or digit");
    assert!(sessions(&world, &["list"]).ok().starts_with("b  idle"));
    assert_eq!(runs_in_this_home("auto", &["--session", "a"]), "1\n");
}

#[test]
fn a_mismatch_or_a_second_launch_is_refused_and_the_home_left_whole() {
    let world = World::new();
    let pack = world.install_script("#!/bin/sh\n", json!({"home": {"owned": "first"}}));
    let other_pack = world.install_script("#!/bin/sh\n", json!({"home": {"owned": "second"}}));
    world.write("elsewhere/a", "");
    let resume = |pack: &str, options: &[&str]| {
        let options = [&["--session", "s"], options].concat();
        world.shell(pack, "auto", &options, "true").run()
    };

    let script = "echo changed > ~/owned; touch started; cat";
    let mut command = world.shell(&pack, "auto", &["--session", "s"], script);
    let mut first = command.stdin(Stdio::piped()).spawn().unwrap();
    eventually(Duration::from_secs(30), "the agent has started", || {
        world.path("workspace/started").exists()
    });
    resume(&pack, &[]).refused("session-in-use");
    sessions(&world, &["remove", "s"]).refused("session-in-use");
    assert!(sessions(&world, &["list"]).ok().starts_with("s  running"));
    assert!(first.wait().unwrap().success());

    resume(&other_pack, &[]).refused("session-mismatch");
    resume(&pack, &["--read-only"]).refused("session-mismatch");
    resume(&pack, &["--workspace", "../elsewhere"]).refused("session-mismatch");
    assert_eq!(world.read("state/sessions/s/home/owned"), "changed\n");
}

#[test]
fn a_session_resumes_straight_after_its_launcher_is_killed() {
    let world = World::new();
    let launch = |script| world.shell(&world.install_tiny(), "auto", &["--session", "s"], script);
    // With this many files, the first launch is still being cleaned up when the next one starts.
    let script = "
        mkdir $TMPDIR/many
        cd $TMPDIR/many
        seq 2000 | xargs touch
        echo kept > ~/file
        cat
    ";
    let mut first = launch(script).stdin(Stdio::piped()).spawn().unwrap();
    let mut next = launch("cat ~/file");
    let file = world.path("state/sessions/s/home/file");
    eventually(Duration::from_secs(30), "the agent has written", || {
        file.metadata().is_ok_and(|file| file.len() > 0)
    });
    first.kill().unwrap();
    first.wait().unwrap();
    assert_eq!(next.run().ok(), "kept\n");
}

#[test]
fn owned_files_are_written_afresh_through_no_link() {
    for mode in MODES {
        let world = World::new();
        let profile = json!({"home": {"a/b": "1", "c": "2", "d": "3", "e/f": "4"}});
        let pack = world.install_script("#!/bin/sh\n", profile);
        let launch = |script: &str| world.shell(&pack, mode, &["--session", "s"], script).run();
        let victim = world.write("home/b", "untouched");
        let tamper = format!(
            "cd
            echo kept > kept
            rm -r a c d .config
            ln -s {folder} a
            ln -s {file} c
            ln -s {folder} .config
            mkdir -p d/deep
            echo x > e/f
            chmod 0 d e .",
            folder = world.path("home").display(),
            file = victim.display(),
        );
        launch(&tamper).ok();
        assert_eq!(launch("cd; cat a/b c d e/f kept").ok(), "1234kept\n");
        assert_eq!(world.read("home/b"), "untouched");
    }
}
