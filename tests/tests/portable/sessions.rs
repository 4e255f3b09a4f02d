//! Homes kept by `--session`.

use std::{process::Stdio, time::Duration};

use acpack_tests::{MODES, Run, World, eventually};
use serde_json::json;

#[test]
fn a_home_is_kept_only_with_a_session_and_in_either_mode() {
    let world = World::new();
    let pack = world.install_tiny();
    let count = |mode, options: &[&str]| {
        world
            .shell(&pack, mode, options, "echo >> ~/runs; grep -c '' ~/runs")
            .run()
            .ok()
    };
    let modes = [MODES[0], MODES[MODES.len() - 1]];
    assert_eq!(modes.map(|mode| count(mode, &[])), ["1\n", "1\n"]);
    assert_eq!(
        modes.map(|mode| count(mode, &["--session", "a"])),
        ["1\n", "2\n"]
    );
    assert_eq!(count("auto", &["--session", "b"]), "1\n");

    let listed = world
        .launcher()
        .args(["sessions", "list", "--json"])
        .run()
        .json();
    assert_eq!(
        [&listed[0]["id"], &listed[1]["id"], &listed[1]["address"]],
        [&json!("a"), &json!("b"), &json!(pack)]
    );
    world
        .launcher()
        .args(["sessions", "remove", "a"])
        .run()
        .ok();
    world
        .launcher()
        .args(["sessions", "remove", "a"])
        .run()
        .refused("session-unknown");
    world
        .launcher()
        .args(["sessions", "remove", "../run"])
        .run()
        .fails(2, "letter or digit");
    assert!(
        world
            .launcher()
            .args(["sessions", "list"])
            .run()
            .ok()
            .starts_with("b  idle")
    );
    assert_eq!(count("auto", &["--session", "a"]), "1\n");
}

#[test]
fn a_mismatch_or_a_second_launch_is_refused_and_the_home_left_whole() {
    let world = World::new();
    let pack = world.install_script("#!/bin/sh\n", json!({"home": {"owned": "first"}}));
    let other = world.install_script("#!/bin/sh\n", json!({"home": {"owned": "second"}}));
    world.write("elsewhere/a", "");
    let mut first = world.shell(
        &pack,
        "auto",
        &["--session", "s"],
        "echo changed > ~/owned; touch started; cat",
    );
    let mut first = first.stdin(Stdio::piped()).spawn().unwrap();
    eventually(Duration::from_secs(30), "the agent has started", || {
        world.path("workspace/started").exists()
    });
    world
        .shell(&pack, "auto", &["--session", "s"], "true")
        .run()
        .refused("session-in-use");
    world
        .launcher()
        .args(["sessions", "remove", "s"])
        .run()
        .refused("session-in-use");
    assert!(
        world
            .launcher()
            .args(["sessions", "list"])
            .run()
            .ok()
            .starts_with("s  running")
    );
    assert!(first.wait().unwrap().success());

    for (pack, options) in [
        (&other, &[][..]),
        (&pack, &["--read-only"]),
        (&pack, &["--workspace", "../elsewhere"]),
    ] {
        world
            .shell(
                pack,
                "auto",
                &[&["--session", "s"], options].concat(),
                "true",
            )
            .run()
            .refused("session-mismatch");
    }
    assert_eq!(world.read("state/sessions/s/home/owned"), "changed\n");
}

#[test]
fn a_session_resumes_straight_after_its_launcher_is_killed() {
    let world = World::new();
    let launch = |script| world.shell(&world.install_tiny(), "auto", &["--session", "s"], script);
    let mut killed = launch(
        "mkdir $TMPDIR/many; cd $TMPDIR/many; seq 2000 | xargs touch; echo kept > ~/file; cat",
    );
    let (mut killed, mut next) = (
        killed.stdin(Stdio::piped()).spawn().unwrap(),
        launch("cat ~/file"),
    );
    let file = world.path("state/sessions/s/home/file");
    eventually(Duration::from_secs(30), "the agent has written", || {
        file.metadata().is_ok_and(|file| file.len() > 0)
    });
    killed.kill().and_then(|()| killed.wait()).unwrap();
    assert_eq!(next.run().ok(), "kept\n");
}

#[test]
fn owned_files_are_written_afresh_through_no_link() {
    for mode in MODES {
        let world = World::new();
        let pack = world.install_script(
            "#!/bin/sh\n",
            json!({"home": {"a/b": "1", "c": "2", "d": "3", "e/f": "4"}}),
        );
        let victim = world.write("home/b", "untouched");
        let tamper = format!(
            "cd; echo kept > kept; rm -r a c d .config; ln -s {folder} a; ln -s {file} c; ln -s {folder} .config; \
             mkdir -p d/deep; echo x > e/f; chmod 0 d e .",
            folder = world.path("home").display(),
            file = victim.display(),
        );
        world
            .shell(&pack, mode, &["--session", "s"], &tamper)
            .run()
            .ok();
        assert_eq!(
            world
                .shell(&pack, mode, &["--session", "s"], "cd; cat a/b c d e/f kept")
                .run()
                .ok(),
            "1234kept\n"
        );
        assert_eq!(world.read("home/b"), "untouched");
    }
}
