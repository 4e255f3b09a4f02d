//! `--keep-history`.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    thread,
};

use acpack_tests::{MODES, Run, World};
use serde_json::{Value, json};

fn install(world: &World, version: u32) -> String {
    world.install_script(
        "#!/bin/sh\n",
        json!({"version": version, "instructions": "RULES.md"}),
    )
}

fn launch(world: &World, pack: &str, options: &[&str], script: &str) -> Command {
    world.shell(
        pack,
        "auto",
        &[&["--keep-history"], options].concat(),
        script,
    )
}

/// Returns once the launch has written a line. It ends when the result is waited for.
fn start(mut launch: Command) -> Child {
    launch.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = launch.spawn().unwrap();
    let mut output = BufReader::new(child.stdout.take().unwrap()).lines();
    output.next().unwrap().unwrap();
    child
}

fn sessions(world: &World) -> Value {
    world
        .launcher()
        .args(["sessions", "list", "--json"])
        .run()
        .json()
}

#[test]
fn each_workspace_has_a_history_that_outlasts_an_upgrade() {
    let world = World::new();
    let old = install(&world, 1);
    world.write("other/workspace/file", "");
    let add = "echo x >> ~/history; cat ~/history";
    let run = |pack: &str, options: &[&str]| launch(&world, pack, options, add).run().ok();
    assert_eq!(run(&old, &[]), "x\n");
    assert_eq!(run(&old, &["--workspace=../workspace/"]), "x\nx\n");
    assert_eq!(run(&install(&world, 2), &[]), "x\nx\nx\n");
    assert_eq!(run(&old, &["--workspace=../other/workspace"]), "x\n");
    assert_eq!(run(&old, &["--read-only"]), "x\n");
    assert_eq!(sessions(&world).as_array().unwrap().len(), 3);
    launch(&world, &old, &["--session=named"], add)
        .run()
        .fails(2, "cannot be used with");
}

#[test]
fn a_launch_that_joins_another_writes_nothing_into_the_home() {
    for mode in MODES {
        let world = World::new();
        let pack = install(&world, 1);
        let shell = |script| world.shell(&pack, mode, &["--keep-history"], script);
        let mut first = start(shell(
            "cd; echo edited > RULES.md; rm -r .config; echo; cat",
        ));
        let mut second = start(shell("echo; cat"));
        assert!(first.wait().unwrap().success());
        let show = "cat ~/RULES.md; ls -d ~/.config";
        assert_eq!(shell(show).run().stdout, "edited\n");

        let listed = sessions(&world);
        assert_eq!(listed[0]["running"], true);
        let id = listed[0]["id"].as_str().unwrap();
        let remove = || world.launcher().args(["sessions", "remove", id]).run();
        remove().refused("session-in-use");
        world
            .shell(&pack, mode, &["--session", id], "true")
            .run()
            .refused("session-in-use");

        assert!(second.wait().unwrap().success());
        assert!(shell(show).run().ok().contains("Your sandbox"));
        remove().ok();
    }
}

#[test]
fn a_launch_that_joins_brings_edited_instructions_and_follows_no_link() {
    let world = World::new();
    let pack = install(&world, 1);
    let shell = |script: &str| launch(&world, &pack, &["--instructions=../rules.md"], script);
    world.write("rules.md", "Old rules.");
    let mut first = start(shell("echo 'Own note.' >> ~/RULES.md; echo; cat"));
    world.write("rules.md", "New rules.");
    let text = shell("cat ~/RULES.md").run().ok();
    assert!(text.contains("New rules.") && text.contains("Own note."));
    assert!(!text.contains("Old rules."));

    let secret = world.write("secret", "A secret.");
    let link = format!("ln -sf '{}' ~/RULES.md", secret.display());
    shell(&link).run().ok();
    let text = shell("cat ~/RULES.md").run().ok();
    assert!(text.contains("New rules.") && !text.contains("A secret."));
    assert_eq!(world.read("secret"), "A secret.");
    assert!(first.wait().unwrap().success());
}

#[test]
fn launches_that_share_a_home_commit_under_their_own_names() {
    let world = World::new();
    let pack = install(&world, 1);
    let as_author = |name, script| {
        let mut launch = launch(&world, &pack, &[], script);
        launch.envs([("GIT_AUTHOR_NAME", name), ("EMAIL", "user@example.test")]);
        launch
    };
    let mut first = start(as_author("First", "echo; cat"));
    let second = as_author("Second", "git var GIT_AUTHOR_IDENT").run().ok();
    assert!(second.starts_with("Second <user@example.test>"), "{second}");
    assert!(first.wait().unwrap().success());
}

#[test]
fn launches_that_start_together_share_one_home() {
    let world = World::new();
    let pack = install(&world, 1);
    let script = "grep -c 'Your sandbox' ~/RULES.md >> ~/history; echo; cat";
    let running: Vec<Child> = thread::scope(|scope| {
        let starts = [(); 4].map(|()| scope.spawn(|| start(launch(&world, &pack, &[], script))));
        starts.map(|start| start.join().unwrap()).into()
    });
    for mut launch in running {
        assert!(launch.wait().unwrap().success());
    }
    assert_eq!(
        launch(&world, &pack, &[], "cat ~/history").run().ok(),
        "1\n".repeat(4)
    );
}

#[test]
#[ignore = "waits 10 s for the other launch to end; run by .ci/run"]
fn a_launch_that_needs_another_home_is_refused_while_one_runs() {
    let world = World::new();
    let pack = install(&world, 1);
    let newer = install(&world, 2);
    world.write("rules.md", "Other rules.");
    let mut first = start(launch(&world, &pack, &[], "echo; cat"));
    let others = [
        (
            &pack,
            "--instructions=../rules.md",
            "the --instructions file",
        ),
        (&pack, "--allow-host=more.test", "hosts"),
        (&pack, "--unguarded", "the guard"),
        (&newer, "--workspace=.", "the pack"),
    ];
    let holder = &format!("(process {})", first.id());
    thread::scope(|scope| {
        for (pack, option, cause) in others {
            let mut other = launch(&world, pack, &[option], "true");
            scope.spawn(move || {
                let outcome = other.run().refused("session-in-use");
                outcome.refused(cause).refused(holder)
            });
        }
    });
    assert!(first.wait().unwrap().success());
}
