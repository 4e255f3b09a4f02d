//! The limits of the workspace guard.

use acpack_tests::{Outcome, Run, World};

use crate::fixtures::{capped, capped_with_more_time};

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
fn of_what_a_nested_repository_includes() {
    let setup = "git init -q nested; git -C nested config include.path ../one";
    let add = "cd nested; git add -A";
    let files = format!("(echo '[include]'; seq -f 'path = f%g' 1001) >nested/one; {add}");
    guarded(setup, &files).fails(128, "includes over 1000 files");
    let settings = format!(
        "(echo '[user]'; seq -f 'name = %g' 60000) | tee nested/one >nested/two
        git config --file nested/one include.path two; {add}"
    );
    guarded(setup, &settings).fails(128, "over 100000 settings");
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

/// The guard keeps track of those that lead to a repository which the agent made.
#[test]
fn of_git_files_that_still_exist() {
    let script = r#"git init -q own; python3 -c '
import os, pathlib
def is_made(number):
    os.mkdir(str(number))
    pointer = pathlib.Path(f"{number}/.git")
    pointer.write_text("gitdir: ../own/.git\n")
    try:
        return pointer.read_text() != ""
    except OSError:
        return False
print(sum(is_made(number) for number in range(520)))
os.remove("0/.git")
print(is_made(520))'"#;
    assert_eq!(guarded("", script).ok(), "512\nTrue\n");
}

#[test]
fn of_an_index() {
    let script = "truncate -s 1025M .git/index.lock; mv .git/index.lock .git/index";
    guarded("", script).fails(1, "File too large");
}

#[test]
fn of_the_copies_of_the_users_hooks() {
    let hooks = "git config --global core.hooksPath ~/hooks; mkdir ~/hooks; cd ~/hooks";
    let commit = "git -c user.name=A -c user.email=a@a.test commit -q --allow-empty -m work";
    guarded(
        &format!("{hooks}; truncate -s 7M a b; seq 900 | xargs touch"),
        commit,
    )
    .ok();
    guarded(&format!("{hooks}; truncate -s 7M a b c"), commit).fails(1, "limit of 16 MiB");
    guarded(&format!("{hooks}; seq 1001 | xargs touch"), commit).fails(1, "limit of 1000 files");
}

#[test]
fn of_protected_patterns() {
    let world = World::new();
    let pack = world.install_tiny();
    let run = |count| {
        let options: Vec<String> = (0..count)
            .map(|number| format!("--protect=/f{number}"))
            .collect();
        let options: Vec<&str> = options.iter().map(String::as_str).collect();
        capped_with_more_time(&world, &world.shell(&pack, "auto", &options, "touch f999")).run()
    };
    run(1000).fails(1, "--protect");
    run(1001).refused("at most 1000 patterns");
}

#[test]
fn of_a_paths_length() {
    let script = r#"python3 -c '
import os
length = len(os.getcwd())
try:
    for _ in range(100):
        os.mkdir("a" * 200)
        os.chdir("a" * 200)
        length += 201
except OSError as error:
    print(4095 < length < 4300, error.strerror)'"#;
    assert_eq!(guarded("", script).ok(), "True Permission denied\n");
}
