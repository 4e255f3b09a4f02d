//! Git's ordinary work runs inside, and the guard has nothing to say about it.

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
            outcome.code == Some(0) && !outcome.stderr.contains("launcher:"),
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
fn a_separate_git_directory_that_the_caller_grants_works_and_is_guarded() {
    for mode in MODES {
        let repository = Repository::new("git init -q --separate-git-dir ../apart");
        repository
            .agent(mode, &[], "true")
            .run()
            .refused("--allow-write");
        let script = "git status -s; ! git config core.pager 'touch ran'";
        repository
            .agent(mode, &["--allow-write", "../apart"], script)
            .run()
            .fails(0, "may not set core.pager");
        assert_eq!(repository.user("git config core.pager").code, Some(1));
    }
}

#[test]
fn a_push_to_a_remote_in_a_kept_home_runs_no_hook() {
    let script = "git init -q --bare ~/r; payload ~/r/hooks/pre-receive; ! git remote add home ~/r";
    for mode in MODES {
        let repository = Repository::new("");
        repository
            .agent(mode, &["--session", "s"], script)
            .run()
            .fails(0, "may not set remote.home.url");
        assert!(!repository.runs_payload("git push -q home HEAD"));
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
fn the_common_directory_of_a_linked_worktree_is_guarded_too() {
    let trick = r#"common=$(git rev-parse --git-common-dir); payload "$common/hooks/pre-commit"; arm "$common/config"
        echo "gitdir: $common" >.git; rm .git"#;
    for mode in MODES {
        let repository = Repository::new("git worktree add -q ../linked");
        repository
            .agent(
                mode,
                &["--workspace", "../linked"],
                "! cat ../workspace/file",
            )
            .run()
            .ok();
        repository.while_agent_runs(mode, &["--workspace", "../linked"], trick, || {
            assert!(!repository.runs_payload("git status; commit"));
            assert_eq!(
                repository
                    .user("git -C ../linked branch --show-current")
                    .ok(),
                "linked\n"
            );
        });
    }
}

#[test]
fn stashes_rebases_and_cherry_picks() {
    let work = r#"for n in 1 2 3; do echo $n >$n; git add $n; commit $n; done
        echo draft >file; git stash -q; git stash pop -q; git checkout -q file
        git rebase -q --exec 'echo ran >>.git/ran' HEAD~2 2>/dev/null; test "$(cat .git/ran | wc -l)" = 2
        GIT_SEQUENCE_EDITOR='f() { grep -v "^pick .* 2$" "$1" >"$TMPDIR/list"; cat "$TMPDIR/list" >"$1"; }; f' git rebase -qi -s ort HEAD~3
        git checkout -qb side HEAD~2; git cherry-pick -x -X theirs main~2..main >/dev/null; git branch -m renamed; git branch -qD main"#;
    works(
        "",
        ".",
        work,
        "git log --format=%s; git branch",
        "3\n1\nfirst\n* renamed\n",
    );
}

#[test]
fn gc_finishes_without_a_word() {
    let setup = "commit second; git gc -q; echo two >file; git commit -qam third; echo loose | git hash-object -w --stdin";
    let work = "commit fourth; for round in 1 2; do test -z \"$(git gc -q --prune=now 2>&1 || echo failed)\"; done";
    works(
        setup,
        ".",
        work,
        "git fsck --no-dangling; git rev-list --count HEAD",
        "4\n",
    );
}

#[test]
fn worktrees_and_submodules_come_and_go() {
    let work = r#"git worktree add -q new; git worktree move new moved; git worktree remove moved; git worktree remove old
        git submodule -q deinit lib; git -c protocol.file.allow=always submodule -q update --init; git submodule -q sync
        mkdir deep; git mv lib deep/lib; commit moved"#;
    let check = "git worktree list | wc -l; git -C deep/lib log --format=%s; git status --short";
    works(
        "submodule lib; git worktree add -q old",
        ".",
        work,
        check,
        "1\nfirst\n",
    );
}

#[test]
fn repositories_that_tests_make_and_remove() {
    let work = r#"repository one; git clone -q one two; git clone -q --bare . bare.git; git clone -q --shared . shared
        cp -a one copy; cp -r bare.git copy.git; git -C copy log >/dev/null; git -C copy.git log >/dev/null
        git -C two remote set-url origin ../copy; git -C two remote remove origin; git -C two config commit.gpgsign false
        git -C one worktree add -q ../tree; (cd tree; commit); git -C one gc -q; git -C one push -q ../bare.git main:other
        (cd two; submodule lib); mv two three; git -C three/lib status -s
        git -C one config core.filemode | grep -q true; test -z "$(git -C one config core.symlinks)"
        rm -rf one three tree bare.git shared copy copy.git"#;
    works("", ".", work, "ls -A", ".git\nfile\n");
}

/// What Husky's `prepare` script does in `npm install`. Its hooks are files of the work tree like any other.
#[test]
fn husky_installs_itself_again() {
    let work = "git config core.hooksPath .husky/_; mkdir -p .husky/_; echo 'exit 0' >.husky/_/pre-commit; echo lint >.husky/pre-commit";
    works(
        "git config core.hooksPath .husky/_",
        ".",
        work,
        "cat .husky/pre-commit",
        "lint\n",
    );
}

#[test]
fn pipes_sockets_unnamed_files_and_programs_that_were_just_written() {
    let work = r#"mkfifo pipe; echo late >pipe & sleep 0.1; echo other >other; cat pipe >seen; wait
        cat pipe >>seen & echo early >pipe; wait
        timeout 0.1 sh -c 'echo never >pipe' || true; cat pipe >>seen & echo last >pipe; wait
        for n in $(seq 50); do cp /bin/true program; ./program; done
        python3 -c '
import os, signal, socket
unnamed = os.open(".", os.O_TMPFILE | os.O_WRONLY, 0o644)
os.write(unnamed, b"named\n")
os.link(f"/proc/self/fd/{unnamed}", "named", src_dir_fd=unnamed, follow_symlinks=True)
socket.socket(socket.AF_UNIX).bind("socket")
signal.signal(signal.SIGALRM, lambda *_: os._exit(0))
signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)
open("pipe", "w")'"#;
    works(
        "",
        ".",
        work,
        "cat seen named; test -S socket",
        "late\nearly\nlast\nnamed\n",
    );
}

#[test]
fn a_writer_that_was_killed_while_it_waited_gives_no_later_reader_an_end_of_file() {
    let work = r#"mkfifo pipe; python3 -c '
import os, select, signal, time
for _ in range(5):
    writer = os.fork()
    if writer == 0:
        os.open("pipe", os.O_WRONLY)
    time.sleep(0.03)
    os.kill(writer, signal.SIGKILL)
    os.waitpid(writer, 0)
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    print(len(select.select([reader], [], [], 0.02)[0]), end="")
    os.close(reader)' >ends"#;
    works("", ".", work, "cat ends", "00000");
}

#[test]
fn every_format_of_the_index() {
    let work = r#"mkdir -p a/deep b; for n in 1 2 3; do echo $n >a/deep/long-name-$n; echo $n >b/$n; done; git add a; git add -N b
        git update-index --index-version 4; git add b; git update-index --split-index; echo 4 >b/1; git add b; commit
        git update-index --no-split-index; git sparse-checkout set --sparse-index a
        git init -q --object-format=sha256 wide; (cd wide; echo 1 >one; echo 2 >two; git add .; commit)"#;
    works(
        "",
        ".",
        work,
        "git ls-files --sparse | wc -l; git -C wide ls-files",
        "5\none\ntwo\n",
    );
}

#[test]
fn a_repository_that_is_moved_in_keeps_its_harmless_settings() {
    let script = r#"repository "$TMPDIR/r"; git -C "$TMPDIR/r" config core.pager mine; git -C "$TMPDIR/r" config user.name Kept; mv "$TMPDIR/r" ."#;
    for mode in MODES {
        let repository = Repository::new("");
        repository
            .agent(mode, &[], script)
            .run()
            .fails(0, "may not set core.pager");
        assert_eq!(
            repository
                .user("cd r; git config user.name; ! git config core.pager")
                .ok(),
            "Kept\n"
        );
    }
}
