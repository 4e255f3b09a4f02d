//! In a subfolder of a repository git works, and only that subfolder's files are writable.

use std::process::Command;

use acpack_tests::{MODES, Run};

use crate::repository::Repository;

/// Fills the current repository, and leaves the user's own changes outside `app`.
const FILL: &str =
    "mkdir app lib; echo a >app/a; echo gone >app/gone; echo b >lib/b; echo '*.log' >.gitignore
    git add -A; git commit -qm fill";

const WORK: &str = "echo changed >a; rm gone; echo new >new; echo x >x.log
    git status --short; git diff --stat; git stash -q; cat a; git stash pop -q
    git add new; git commit -qam work; git log --format=%s -2; git ls-tree -r --full-tree HEAD";

fn agent_in(
    repository: &Repository,
    folder: &str,
    mode: &str,
    options: &[&str],
    script: &str,
) -> Command {
    let mut agent = repository.agent(mode, options, script);
    agent.current_dir(repository.world.path(folder));
    agent
}

#[test]
fn git_gives_what_it_gives_outside() {
    for (top, setup) in [
        ("workspace", ""),
        ("linked", "git worktree add -q ../linked; cd ../linked"),
        (
            "workspace/module",
            "git clone -q . ../origin; git -c protocol.file.allow=always submodule -q add ../origin module; cd module",
        ),
    ] {
        let repository = Repository::new(&format!("{setup}\n{FILL}"));
        let folder = format!("{top}/app");
        let user = |script| repository.user(&format!("cd ../{folder}; {script}")).ok();
        let outside = user(WORK);
        assert!(outside.contains("lib/b") && !outside.contains("x.log"));
        for mode in MODES {
            user("git reset -q --hard HEAD~");
            let inside = agent_in(&repository, &folder, mode, &[], WORK).run();
            assert_eq!(inside.ok(), outside, "{top} {mode}");
            assert_eq!(user("git status --short"), "");
        }
    }
}

#[test]
fn only_the_subfolder_is_writable() {
    let repository = Repository::new(FILL);
    let script = "for change in 'echo x >../file' 'touch ../new' 'rm ../lib/b' 'mv ../lib .' 'chmod +x ../file'; do
        if sh -c \"$change\"; then echo \"$change\"; fi; done; rm -rf lib";
    for mode in MODES {
        let agent =
            |options, script| agent_in(&repository, "workspace/app", mode, options, script).run();
        assert_eq!(agent(&[], script).ok(), "");
        let read_only = agent(&["--read-only"], "git log -1 --format=%s; ! git tag new");
        assert_eq!(read_only.ok(), "fill\n");
        assert_eq!(repository.user("git status --short").ok(), "");

        let top = repository.world.workspace();
        let explanation = agent(&["--explain"], "").ok();
        for line in [
            format!("read   work-tree     {}\n", top.display()),
            format!("write  git-directory {}/.git\n", top.display()),
        ] {
            assert!(explanation.contains(&line), "{explanation}");
        }
    }
}

#[test]
fn a_switch_that_cannot_change_a_file_fails() {
    let cases: [(&str, &str, &[&str]); 5] = [
        ("echo other >lib/b", "workspace/app", &[]),
        ("echo new >lib/new", "workspace/app", &[]),
        ("rm lib/b", "workspace/app", &[]),
        ("ln -s b lib/link", "workspace/app", &[]),
        ("echo other >lib/new", "workspace", &["--protect=lib"]),
    ];
    for (change, folder, options) in cases {
        let repository = Repository::new(&format!(
            "{FILL}; git switch -qc near; echo near >app/a; git commit -qam near
            git switch -qc far main; {change}; git add -A; commit; git switch -q main"
        ));
        for mode in MODES {
            let agent = |script| agent_in(&repository, folder, mode, options, script).run();
            agent("git switch -q near; git switch -q main").ok();
            agent("git switch far").fails(128, "the next commit would undo that change");
            assert_eq!(repository.user("git status -sb").ok(), "## main\n");
        }
    }
}

#[test]
fn a_private_or_doubtful_repository_stays_closed() {
    for (top, setup) in [
        ("home", "git init -q ~"),
        ("home/.config", "git init -q ~/.config"),
        // This one holds the state folder and the home.
        (".", "git init -q .."),
        (
            "top",
            "mkdir ../top; echo \"gitdir: $PWD/.git\" >../top/.git",
        ),
        ("top", "mkdir ../top; ln -s \"$PWD/.git\" ../top/.git"),
        (
            "top",
            "git init -q ../top; echo \"$PWD/.git\" >../top/.git/commondir",
        ),
        ("top", "git init -q ../top; chmod 777 ../top"),
    ] {
        let repository = Repository::new(setup);
        let folder = format!("{top}/app");
        repository.world.write(&format!("{folder}/a"), "");
        repository.world.write(&format!("{top}/private"), "");
        for mode in MODES {
            let script = "if git rev-parse --git-dir || cat ../private; then echo open; fi";
            let outcome = agent_in(&repository, &folder, mode, &[], script).run();
            assert_eq!(outcome.ok(), "", "{setup} {mode}");
        }
    }
}

#[test]
fn a_ceiling_keeps_the_repository_closed() {
    let repository = Repository::new(FILL);
    for mode in MODES {
        let mut agent = agent_in(&repository, "workspace/app", mode, &[], "! cat ../file");
        agent.env("GIT_CEILING_DIRECTORIES", repository.world.workspace());
        assert_eq!(agent.run().ok(), "");
    }
}
