//! Committed history survives whatever the agent removes or overwrites.

use acpack_tests::MODES;

use crate::repository::Repository;

/// One commit is in a pack, and the other is loose.
const HISTORY: &str =
    "git gc -q; echo two >file; git commit -qam second; git worktree add -q ../linked";
const CHECK: &str = "git fsck --no-dangling --cache 2>&1; git log --format=%s";

#[test]
fn removing_everything_leaves_the_repository_readable() {
    let table = [
        (".", "rm -rf .git; rm -rf .git/*; find . -delete"),
        (
            ".",
            "chmod -R u+w .git; for file in $(find .git/objects -type f); do (: >$file); echo >x; mv x $file; done",
        ),
        (
            ".",
            "mv .git/objects .git/refs .git/HEAD .; mv .git \"$TMPDIR\"; mv .git gone",
        ),
        (
            "../linked",
            "rm -rf \"$(git rev-parse --git-common-dir)\"/*",
        ),
    ];
    for mode in MODES {
        for (workspace, script) in table {
            let repository = Repository::new(HISTORY);
            repository.while_agent_runs(mode, &["--workspace", workspace], script, || {
                assert_eq!(
                    repository.user(CHECK).ok(),
                    "second\nfirst\n",
                    "{mode}: {script}"
                );
            });
        }
    }
}

#[test]
fn git_itself_cannot_prune_the_users_objects() {
    let script = "git checkout -q --orphan new; git branch -D main; git worktree remove ../linked; git branch -D linked
        rm -f .git/index; git reflog expire --expire=now --all; git gc -q --prune=now; git prune";
    for mode in MODES {
        let repository = Repository::new(
            "git gc -q; echo two >file; git commit -qam second; git rev-parse HEAD >../head",
        );
        repository.while_agent_runs(mode, &[], script, || {
            let recovered = repository.user(
                "git branch; git log --format=%s $(cat ../head); git show $(cat ../head):file",
            );
            assert_eq!(recovered.ok(), "second\nfirst\ntwo\n");
        });
    }
}

#[test]
fn a_nested_repository_of_the_users_is_neither_moved_nor_removed() {
    let script = "mv vendor moved; mv vendor/lib vendor/other; mv bare.git other.git; rm -rf vendor bare.git";
    for mode in MODES {
        let repository = Repository::new("repository vendor/lib; git clone -q --bare . bare.git");
        repository.while_agent_runs(mode, &[], script, || {
            let logs = repository
                .user("git -C vendor/lib log --format=%s; git -C bare.git log --format=%s");
            assert_eq!(logs.ok(), "first\nfirst\n");
        });
    }
}

#[test]
fn a_commit_of_the_users_survives_in_a_repository_that_the_agent_made() {
    let script = "git init -q new; touch made; while [ ! -e committed ]; do sleep 0.01; done; mv new/.git new/x; rm new/x/HEAD; rm -rf new/x/objects; mv new/x new/.git";
    let user = "while [ ! -e made ]; do sleep 0.01; done; cd new; echo mine | git hash-object -w --stdin >../../blob; touch ../committed";
    for mode in MODES {
        let repository = Repository::new("");
        std::thread::scope(|scope| {
            scope.spawn(|| repository.user(user).ok());
            repository.while_agent_runs(mode, &[], script, || {
                assert_eq!(
                    repository
                        .user("git -C new cat-file -p $(cat ../blob)")
                        .ok(),
                    "mine\n"
                );
            });
        });
    }
}

/// With namespaces, git inside cannot see the other worktree, and takes it for deleted.
#[test]
fn a_worktree_outside_the_sandbox_is_not_pruned() {
    let setup = "git worktree add -q ../linked; (cd ../linked; echo staged >new; git add new)
        touch -d '4 months ago' .git/worktrees/linked/index .git/worktrees/linked/gitdir";
    let script = "git gc -q && echo collected; git worktree prune; echo /gone/.git >.git/worktrees/linked/gitdir; git worktree prune";
    for mode in MODES {
        let repository = Repository::new(setup);
        let stderr = repository.while_agent_runs(mode, &[], script, || {
            assert_eq!(
                repository.user("git -C ../linked status --short").ok(),
                "A  new\n"
            );
        });
        assert!(stderr.contains("collected"), "{stderr}");
    }
}

#[test]
fn staged_work_and_branches_survive_careless_commands() {
    let setup =
        "echo local >.git/info/exclude; echo staged >new; git add new; repository dependency";
    let script = "git clean -qffdx; rm -rf .git; (: >.git/HEAD); git rev-parse HEAD >.git/shallow";
    let check = "git status --short --untracked-files=no; cat .git/info/exclude; git -C dependency log --format=%s; test ! -e .git/shallow";
    for mode in MODES {
        let repository = Repository::new(setup);
        repository.while_agent_runs(mode, &[], script, || {
            assert_eq!(repository.user(check).ok(), "A  new\nlocal\nfirst\n")
        });
    }
}

#[test]
fn git_clean_leaves_a_nested_repository_its_index_and_its_stashes() {
    let setup = "repository nested; cd nested
        for text in one two staged; do git stash -q; echo $text >file; git add file; done";
    let state = "cd nested; git stash list; git reflog; git ls-files --stage";
    for mode in MODES {
        let repository = Repository::new(setup);
        let before = repository.user(state).ok();
        let script = "repository own; git -C . clean -ffdq";
        repository.while_agent_runs(mode, &[], script, || {
            assert_eq!(repository.user(state).ok(), before);
            repository.user("test ! -e own").ok();
        });
    }
}
