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
        launch(&world, &pack, &["--instructions=../rules.md"], "true"),
        launch(&world, &pack, &["--allow-host=more.test"], "true"),
        launch(&world, &pack, &["--unguarded"], "true"),
        launch(&world, &newer, &[], "true"),
    ];
    thread::scope(|scope| {
        for mut other in others {
            scope.spawn(move || other.run().refused("session-in-use"));
        }
    });
    assert!(first.wait().unwrap().success());
}
