//! Large files are uploaded by a push from inside, and by the user's later push from outside.

use acpack_tests::{MODES, Run};

use crate::repository::Repository;

/// Git LFS is set up for the user, and the repository has a remote but no hook.
const LFS_SETUP: &str = r#"git lfs install --skip-repo; echo '/*/' >.git/info/exclude
    git init -q --bare remote; git remote add origin "file://$PWD/remote"; git push -q origin main"#;
const LFS_COMMIT: &str =
    "git lfs track '*.bin' >/dev/null; echo \"$PWD\" >large.bin; git add .; git commit -qm large";
const GLOBAL_HOOKS: &str = "mkdir ~/hooks; git config --global core.hooksPath ~/hooks";
const COUNT_UPLOADED: &str = "find remote/lfs/objects -type f | wc -l";

#[test]
fn a_push_inside_uploads_large_files() {
    let script = format!(
        r#"{LFS_COMMIT}; git push -q origin main
        git clone -q "file://$PWD/remote" clone; (cd clone; {LFS_COMMIT}; git push -q)
        PATH=/usr/bin:/bin git clone -q . "$TMPDIR/copy"; cmp large.bin "$TMPDIR/copy/large.bin""#
    );
    for mode in MODES {
        let repository = Repository::new(LFS_SETUP);
        let outcome = repository.agent(mode, &[], &script).run();
        let stderr = outcome.stderr.clone();
        outcome.ok();
        assert!(!stderr.contains("denied"), "{mode}: {stderr}");
        assert_eq!(repository.user(COUNT_UPLOADED).ok(), "2\n");
        let hooks = repository.user("find .git/hooks clone/.git/hooks -type f ! -name '*.sample'");
        assert_eq!(
            hooks.ok(),
            ".git/hooks/pre-push\nclone/.git/hooks/pre-push\n"
        );
    }
}

#[test]
fn lfs_install_explains_itself_until_the_user_has_run_it() {
    let repository = Repository::new(LFS_SETUP);
    for mode in MODES {
        let outcome = repository.agent(mode, &[], "git lfs install").run();
        outcome.fails(2, "needs no `git lfs install`");
    }
    repository.user("git lfs install").ok();
    for mode in MODES {
        repository.agent(mode, &[], "git lfs install").run().ok();
    }
}

#[test]
fn a_later_launch_uploads_what_an_earlier_one_committed() {
    for between in ["", GLOBAL_HOOKS, "git lfs install"] {
        for mode in MODES {
            let repository = Repository::new(LFS_SETUP);
            repository.agent(mode, &[], LFS_COMMIT).run().ok();
            repository.user(between).ok();
            let outcome = repository.agent(mode, &[], "git push -q origin main").run();
            assert!(!outcome.stderr.contains("denied"), "{}", outcome.stderr);
            outcome.ok();
            assert_eq!(repository.user(COUNT_UPLOADED).ok(), "1\n", "{between}");
        }
    }
}

#[test]
fn each_repository_runs_its_own_hooks_where_lfs_is_set_up() {
    let repository = Repository::new(&format!(
        r#"{LFS_SETUP}; repository nested
        hook() {{ printf '#!/bin/sh\n%s\n' "$2" >"$1"; chmod +x "$1"; }}
        hook .git/hooks/commit-msg 'echo "$0" >"$1"'; hook .git/hooks/reference-transaction 'echo moved >&2'
        hook nested/.git/hooks/pre-push 'read ref rest; echo "not $ref" >&2; exit 1'"#
    ));
    let script = "commit; git log -1 --format=%s; git -C nested push ../remote main:other";
    for mode in MODES {
        let outcome = repository.agent(mode, &[], script).run();
        assert_eq!(outcome.stdout, ".git/hooks/commit-msg\n");
        assert!(outcome.stderr.contains("moved"));
        outcome.fails(1, "not refs/heads/main");
    }
}

#[test]
fn the_users_later_push_uploads_what_the_agent_committed() {
    for (folder, start) in [
        (".", ""),
        ("clone", r#"git clone -q "file://$PWD/remote" clone"#),
        (
            "made",
            r#"git init -q --template= made; git -C made remote add origin "file://$PWD/remote""#,
        ),
        ("linked", "git worktree add -q linked"),
    ] {
        for mode in MODES {
            let repository = Repository::new(LFS_SETUP);
            let script = format!("{start}\ncd {folder}; {LFS_COMMIT}");
            let outcome = repository.agent(mode, &[], &script).run();
            assert_eq!(outcome.stderr, "", "{folder} {mode}");
            outcome.ok();
            let push = format!("git -C {folder} push -q origin HEAD:other >&2; {COUNT_UPLOADED}");
            assert_eq!(repository.user(&push).ok(), "1\n", "{folder} {mode}");
            // Git LFS stops at a hook that it does not take for its own.
            repository
                .user(&format!("git -C {folder} lfs install"))
                .ok();
        }
    }
}

/// This is why the guard's hook gives the agent no new power.
#[test]
fn an_attribute_already_makes_the_users_git_install_the_hook() {
    for mode in MODES {
        let repository = Repository::new(LFS_SETUP);
        let script = "echo 'file filter=lfs' >.gitattributes; touch -d tomorrow file";
        repository.agent(mode, &[], script).run().ok();
        let check = "test ! -e .git/hooks/pre-push; git status; test -x .git/hooks/pre-push";
        repository.user(check).ok();
    }
}

#[test]
fn the_hook_stays_as_it_is_and_goes_only_with_a_repository_of_the_agents() {
    let script = format!(
        "{LFS_COMMIT}; git init -q own; (cd own; {LFS_COMMIT})
        for change in 'echo x >>.git/hooks/pre-push' 'rm -f .git/hooks/pre-push' 'chmod -x .git/hooks/pre-push' \
            'echo x >>own/.git/hooks/pre-push' 'mv own/.git/hooks/pre-push own/.git/hooks/pre-commit'; do
            if sh -c \"$change\"; then echo \"$change\"; fi
        done
        test -x own/.git/hooks/pre-push; mv own moved; rm -rf moved"
    );
    for mode in MODES {
        let repository = Repository::new(LFS_SETUP);
        assert_eq!(repository.agent(mode, &[], &script).run().ok(), "");
        let hook = repository.user("test ! -e moved; cat .git/hooks/pre-push");
        assert_eq!(hook.ok(), "#!/bin/sh\ngit lfs pre-push \"$@\"\n");
    }
}

#[test]
fn the_hook_replaces_nothing_and_follows_no_link() {
    let listing = "find .git/hooks/ elsewhere ! -name '*.sample' -printf '%p %y %s\n'";
    for setup in [
        "echo '#!/bin/sh' >.git/hooks/pre-push; chmod +x .git/hooks/pre-push",
        "ln -s ../../elsewhere/absent .git/hooks/pre-push",
        "rm -r .git/hooks; ln -s ../elsewhere .git/hooks",
    ] {
        for mode in MODES {
            let repository = Repository::new(&format!("{LFS_SETUP}; mkdir elsewhere; {setup}"));
            let before = repository.user(listing).ok();
            repository.agent(mode, &[], LFS_COMMIT).run().ok();
            assert_eq!(repository.user(listing).ok(), before, "{setup} {mode}");
        }
    }
}

#[test]
fn the_hook_comes_only_with_a_large_file_and_never_to_a_protected_path() {
    for mode in MODES {
        let repository = Repository::new(LFS_SETUP);
        let looked = repository.agent(mode, &[], "git lfs env; commit").run();
        assert_eq!(looked.stderr, "");
        let protected = repository
            .agent(mode, &["--protect=hooks"], LFS_COMMIT)
            .run();
        assert!(protected.stderr.contains("run `git lfs install` there"));
        protected.ok();
        repository.user("test ! -e .git/hooks/pre-push").ok();
    }
}

#[test]
fn the_workspaces_hooks_folder_does_not_stop_lfs_in_another_repository() {
    for mode in MODES {
        let repository = Repository::new(&format!(
            "{LFS_SETUP}; mkdir ~/hooks; git config core.hooksPath ~/hooks; repository nested"
        ));
        let hooks = repository.world.path("home/hooks");
        let grant = format!("--allow-read={}", hooks.display());
        let agent = |script: &str| repository.agent(mode, &[&grant], script).run();
        agent(&format!("cd nested; {LFS_COMMIT}")).ok();
        agent(LFS_COMMIT).fails(128, "run `git lfs install` once");
    }
}

#[test]
fn a_user_without_lfs_gets_no_hook() {
    let repository = Repository::new("");
    let script = "echo large | git lfs clean >/dev/null; test -d .git/lfs/objects";
    for mode in MODES {
        let mut agent = repository.agent(mode, &[], script);
        agent.env("GIT_CONFIG_NOSYSTEM", "1").run().ok();
        repository.user("test ! -e .git/hooks/pre-push").ok();
    }
}

#[test]
fn a_hooks_folder_outside_needs_the_hook_before_a_large_file_is_committed() {
    for is_granted in [false, true] {
        for mode in MODES {
            let repository = Repository::new(&format!("{LFS_SETUP}; {GLOBAL_HOOKS}"));
            let grant = format!(
                "--allow-read={}",
                repository.world.path("home/hooks").display()
            );
            let options: &[&str] = if is_granted { &[&grant] } else { &[] };
            let agent = |script| repository.agent(mode, options, script).run();
            agent("echo two >file; git commit -qam small").ok();
            agent(LFS_COMMIT).fails(128, "run `git lfs install` once");
            repository.user("git lfs install").ok();
            agent(LFS_COMMIT).ok();
            agent("git push -q origin main").ok();
            assert_eq!(repository.user(COUNT_UPLOADED).ok(), "1\n");
        }
    }
}
