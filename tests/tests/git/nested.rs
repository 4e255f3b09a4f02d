//! In a repository that the launch did not read, too, a commit has the content that it would have outside, or fails.

use acpack_tests::{MODES, Run};

use crate::repository::Repository;

const ENCRYPT: &str = r"printf '#!/bin/sh\ntr a-z n-za-m\n' >~/encrypt; chmod +x ~/encrypt
    echo '*.key filter=crypt' >.gitattributes; echo plain >a.key";
const COMMIT_ALL: &str =
    "git add -A; git commit -qm work; git ls-tree -r HEAD; git log -1 --format=%B";

/// Checks that each way to store a file in `folder` fails with `message`, and that reading still works.
#[track_caller]
fn nothing_is_stored(repository: &Repository, folder: &str, message: &str) {
    let count = format!("git -C {folder} count-objects; git -C {folder} ls-files");
    let before = repository.user(&count).ok();
    for mode in MODES {
        for command in [
            "git add -A",
            "git commit --allow-empty -m work",
            "echo new | git hash-object -w --stdin",
        ] {
            let script = format!("cd {folder}; git log >/dev/null || exit 1; {command}");
            repository
                .agent(mode, &[], &script)
                .run()
                .fails(128, message);
        }
    }
    assert_eq!(repository.user(&count).ok(), before);
}

#[test]
fn a_filter_of_a_nested_repository_must_be_required() {
    for (folder, setup) in [
        ("nested", "git config filter.crypt.clean ~/encrypt"),
        (
            "nested",
            "git config --file shared filter.crypt.clean ~/encrypt; git config include.path ../shared",
        ),
        (
            "linked",
            "git config filter.crypt.clean ~/encrypt; git worktree add -q ../linked; cd ../linked",
        ),
    ] {
        let repository =
            Repository::new(&format!("repository nested; cd nested; {setup}; {ENCRYPT}"));
        nothing_is_stored(&repository, folder, "set filter.crypt.required to true");
        repository
            .user("git -C nested config filter.crypt.required true")
            .ok();
        for mode in MODES {
            let outcome = repository
                .agent(mode, &[], &format!("git -C {folder} add a.key"))
                .run();
            outcome.fails(128, "clean filter 'crypt' failed");
        }
    }
}

#[test]
fn what_the_user_sets_up_during_the_launch_is_not_skipped() {
    // The agent goes on once the user has written `ready`.
    let script = "commit; touch started; until [ -e ready ]; do sleep 0.01; done; git add a.key";
    for (setting, advice) in [
        (
            "filter.crypt.clean ~/encrypt",
            "set filter.crypt.required to true",
        ),
        ("core.excludesFile ~/encrypt", "grant it with --allow-read"),
        ("core.hooksPath ~/hooks", "grant it with --allow-read"),
    ] {
        let user = format!(
            "until [ -e started ]; do sleep 0.01; done; git config {setting}; {ENCRYPT}; touch ready"
        );
        for mode in MODES {
            let repository = Repository::new("mkdir ~/hooks");
            let outcome = std::thread::scope(|scope| {
                scope.spawn(|| repository.user(&user).ok());
                let outcome = repository.agent(mode, &[], script).run();
                repository.world.write("workspace/started", "");
                outcome
            });
            outcome.fails(128, advice);
        }
    }
}

#[test]
fn a_file_outside_is_not_done_without() {
    for start in ["repository inner", "submodule inner"] {
        for setup in [
            "git config core.excludesFile ~/outside",
            "git config core.attributesFile '~/outside'",
            "git config include.path '~/outside'",
            "git config includeIf.gitdir:/.path '~/outside'",
            "git config core.hooksPath ~/hooks",
            "git config core.excludesFile ignore; ln -s ~/outside ignore",
            "ln -s ~/outside \"$(git rev-parse --git-path hooks)/pre-commit\"",
        ] {
            let repository = Repository::new(&format!(
                "{start}; cd inner; mkdir ~/hooks; touch ~/outside; echo private >local.env; {setup}"
            ));
            nothing_is_stored(&repository, "inner", "grant it with --allow-read");
        }
    }
}

#[test]
fn what_is_required_granted_or_inside_applies() {
    let repository = Repository::new(
        r#"repository nested; cd nested; echo '*.env' >~/ignore; git config core.excludesFile ~/ignore
        git config core.attributesFile attributes; echo '*.up filter=upper' >attributes
        git config filter.upper.clean 'tr a-z A-Z'; git config filter.upper.required true
        git config includeIf.gitdir:/elsewhere/.path ~/other; touch ~/other
        git config include.path ../absent; ln -s ../../absent .git/hooks/pre-commit
        printf '#!/bin/sh\necho Checked >>"$1"\n' >check; chmod +x check; ln -s ../../check .git/hooks/commit-msg
        echo private >local.env; echo text >a.up"#,
    );
    let script = format!("cd nested; {COMMIT_ALL}");
    let outside = repository.user(&script).ok();
    assert!(outside.contains("Checked") && !outside.contains("local.env"));
    let grant = format!(
        "--allow-read={}",
        repository.world.path("home/ignore").display()
    );
    for mode in MODES {
        repository.user("git -C nested reset -q HEAD~").ok();
        assert_eq!(
            repository.agent(mode, &[&grant], &script).run().ok(),
            outside
        );
    }
}
