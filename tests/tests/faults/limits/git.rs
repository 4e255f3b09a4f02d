//! The limits of the workspace guard.

use acpack_tests::{Outcome, Run, World};

use crate::fixtures::capped;

/// The user runs `setup` in a new repository, and then the agent runs `script`.
fn guarded(setup: &str, script: &str) -> Outcome {
    let world = World::new();
    world
        .command("sh")
        .args(["-ec", &format!("git init -q; {setup}")])
        .run()
        .ok();
    capped(
        &world,
        &world.shell(&world.install_tiny(), "auto", &[], script),
    )
    .run()
}

#[test]
fn of_a_configuration_file() {
    let publish = "mv .git/config.lock .git/config";
    guarded("", &format!("truncate -s 100G .git/config.lock; {publish}"))
        .fails(1, "File too large");
    let many = format!("(echo '[user]'; seq -f 'name = %g' 100001) >.git/config.lock; {publish}");
    guarded("", &many).fails(1, "the new configuration cannot be read");
    let most = format!(
        "(echo '[user]'; seq -f 'name = %g' 99000) >.git/config.lock; {publish}; git config user.name"
    );
    assert_eq!(guarded("", &most).ok(), "99000\n");
}

#[test]
fn of_included_files() {
    let include =
        |count| format!("(echo '[include]'; seq -f 'path = ../f%g' {count}) >>.git/config");
    guarded(&include(900), "echo >f900").fails(2, "takes settings or hooks from it");
    guarded(&include(50_000), "true").refused("includes over 1000 files");
}

#[test]
fn of_git_files_that_are_open_at_once() {
    let script = r#"python3 -c '
import os
files = []
for number in range(100):
    os.mkdir(str(number))
    try:
        files.append(open(f"{number}/.git", "w"))
    except OSError as error:
        print(number, error.strerror, os.listdir(str(number)))
        break'"#;
    assert_eq!(guarded("", script).ok(), "64 Too many open files []\n");
}
