//! Git's ordinary work runs inside, and the audit leaves its results alone.

use acpack_tests::{MODES, Run};

use crate::repository::Repository;

/// The agent runs `work` in `workspace` without a word from the launcher; then `check` prints `expected` outside.
fn works(setup: &str, workspace: &str, work: &str, check: &str, expected: &str) {
    for mode in MODES {
        let repository = Repository::new(setup);
        let outcome = repository
            .agent(mode, &["--workspace", workspace], work)
            .run();
        assert!(
            outcome.code == Some(0) && !outcome.stderr.contains("set aside"),
            "{outcome:#?}"
        );
        assert_eq!(
            repository.user(&format!("cd {workspace}; {check}")).ok(),
            expected
        );
    }
}

const COMMIT: &str = "echo new >new; git add .; commit agent";
const LAST: &str = "git status --short; git log -1 --format='%an %s'";
const COMMITTED: &str = "Test User agent\n";

#[test]
fn a_commit_has_the_users_name() {
    works("rm -r .git/hooks", ".", COMMIT, LAST, COMMITTED);
}

#[test]
fn a_commit_in_a_linked_worktree() {
    works(
        "git worktree add -q ../linked",
        "../linked",
        COMMIT,
        LAST,
        COMMITTED,
    );
}

#[test]
fn a_commit_in_a_worktree_of_a_bare_repository() {
    works(
        "git clone -q --bare . ../bare; git -C ../bare worktree add -q ../linked",
        "../linked",
        COMMIT,
        LAST,
        COMMITTED,
    );
}

#[test]
fn a_commit_in_a_submodule() {
    works("submodule lib", "lib", COMMIT, LAST, COMMITTED);
    works(
        "submodule lib",
        ".",
        &format!("cd lib; {COMMIT}; cd ..; git mv lib moved; {COMMIT}"),
        LAST,
        COMMITTED,
    );
}

#[test]
fn a_commit_with_a_separate_git_directory() {
    works(
        "git init -q --separate-git-dir ../separate; git config core.worktree \"$PWD\"",
        ".",
        COMMIT,
        LAST,
        COMMITTED,
    );
}

#[test]
fn new_repositories_branches_remotes_and_worktrees_stay_usable() {
    let work = "git clone -q . clone; git clone -q --mirror . mirror.git; repository fresh; git worktree add -q tree
        submodule lib; git remote add origin \"$PWD/mirror.git\"; git remote add hub git@example.test:a/b.git
        git checkout -qb topic; git push -qu origin topic; git config user.name Agent; git gc -q
        git -C clone sparse-checkout set docs";
    let check =
        "for folder in clone mirror.git fresh tree lib; do git -C $folder log -1 --format=%s; done
        git remote; git rev-parse --abbrev-ref @{upstream}";
    works(
        "",
        ".",
        work,
        check,
        &("first\n".repeat(5) + "hub\norigin\norigin/topic\n"),
    );
}

#[test]
fn an_unfinished_rebase_can_be_continued() {
    let work = "echo two >file; git commit -qam second; GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi HEAD~";
    works(
        "",
        ".",
        work,
        "git rebase --continue >&2; git log -1 --format=%s",
        "second\n",
    );
}

#[test]
fn a_separate_git_directory_that_the_caller_grants_works_and_is_audited() {
    for mode in MODES {
        let repository = Repository::new("git init -q --separate-git-dir ../apart");
        repository
            .agent(mode, &[], "true")
            .run()
            .refused("--allow-write");
        let script = "git status -s && git config core.pager 'touch ran'";
        repository
            .agent(mode, &["--allow-write", "../apart"], script)
            .run()
            .fails(0, "set aside");
        assert_eq!(repository.user("git config core.pager").code, Some(1));
    }
}

#[test]
fn a_push_to_a_remote_in_a_kept_home_runs_no_hook() {
    let script = "git init -q --bare ~/r; git remote add home ~/r
                  printf '#!/bin/sh\\ntouch %s/ran' $PWD > ~/r/hooks/pre-receive; chmod +x ~/r/hooks/pre-receive";
    for mode in MODES {
        let repository = Repository::new("");
        repository
            .agent(mode, &["--session", "s"], script)
            .run()
            .fails(0, "set aside");
        repository
            .user("git push -q home HEAD && test ! -e ran")
            .ok();
    }
}

#[test]
fn an_agents_checkpoints_in_its_kept_home_are_left_alone() {
    let repository = Repository::new("");
    let launch = |script| repository.agent("auto", &["--session", "s"], script).run();
    assert_eq!(
        launch("GIT_DIR=~/checkpoints GIT_WORK_TREE=$PWD git init -q").stderr,
        ""
    );
    launch("test $(git config -f ~/checkpoints/config core.worktree) = $PWD").ok();
}

#[test]
fn a_git_file_cannot_grant_a_repository_that_does_not_point_back() {
    let victim =
        "repository ../victim; git -C ../victim worktree add -q ../linked; mv .git ../old; ";
    for mode in MODES {
        for pointer in [
            "echo 'gitdir: ../victim/.git' >.git",
            "cp ../linked/.git .git",
            "ln -s ../victim/.git .git",
        ] {
            let repository = Repository::new(&format!("{victim}{pointer}"));
            repository
                .agent(mode, &[], "true")
                .run()
                .refused("does not name this workspace");
        }
        let forged = "mkdir .git; cp ../old/HEAD .git; echo ../../victim/.git >.git/commondir; echo $PWD/.git >.git/gitdir";
        let repository = Repository::new(&format!("{victim}{forged}"));
        repository.user("git log").ok();
        repository
            .agent(mode, &[], "cat ../victim/.git/HEAD")
            .run()
            .fails(1, "victim");
    }
}

#[test]
fn the_common_directory_of_a_linked_worktree_is_audited_too() {
    for mode in MODES {
        let repository = Repository::new("git worktree add -q ../linked");
        let trick = r#"common=$(git rev-parse --git-common-dir); payload "$common/hooks/pre-commit"; arm "$common/config"
            ! cat "$common/../file"; echo "gitdir: $common" >.git"#;
        repository
            .agent(mode, &["--workspace", "../linked"], trick)
            .run()
            .fails(0, "set aside");
        assert!(!repository.runs_payload("git status; commit"));
        assert_eq!(
            repository
                .user("git -C ../linked branch --show-current")
                .ok(),
            "linked\n"
        );
    }
}
