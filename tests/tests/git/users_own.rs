//! The launcher never alters what the user or another session did, and the agent cannot undo it.

use acpack_tests::{MODES, Run};

use crate::repository::Repository;

const SETUP: &str = "echo 'echo mine' >.git/hooks/pre-commit; chmod 750 .git/hooks/pre-commit
    echo '# a comment' >>.git/config; git config core.pager mine; git config alias.st '!git status'
    git config commit.gpgsign true";
/// Prints every path with its mode and the time of its last change.
const LISTING: &str = "find . -printf '%p %m %C@\n' | sort";

#[test]
fn an_untouched_repository_is_left_exactly_as_it_was() {
    for mode in MODES {
        let repository = Repository::new(SETUP);
        let before = repository.user(LISTING).ok();
        repository.agent(mode, &[], "git log >/dev/null").run().ok();
        assert_eq!(repository.user(LISTING).ok(), before);
    }
}

#[test]
fn what_the_user_does_during_a_session_stays() {
    let setup = "mkdir .husky; echo old >.husky/pre-commit; git add .; commit; git config core.hooksPath .husky
        git clone -q . ../upstream; git remote add origin ../upstream; git config http.extraHeader token
        echo true >.git/hooks/post-merge";
    let actions = "git config filter.rot.clean 'tr a-z n-za-m'; echo 'secret filter=rot' >.gitattributes
        git config alias.st status; git config core.editor mine; git config commit.gpgsign false
        git config --unset http.extraHeader; rm .git/hooks/post-merge; echo true >.git/hooks/pre-push
        (cd ../upstream; echo new >.husky/pre-commit; git commit -qam hook); git pull -q origin main
        git remote set-url --push origin ../elsewhere; repository nested; git -C nested config core.pager mine";
    for mode in MODES {
        let repository = Repository::new(setup);
        let mut during = String::new();
        let stderr = repository.while_agent_runs(mode, &[], "true", || {
            // Another session comes and goes meanwhile.
            repository.while_agent_runs(mode, &[], "true", || drop(repository.user(actions).ok()));
            during = repository.user(LISTING).ok();
        });
        assert_eq!(stderr, "");
        assert_eq!(repository.user(LISTING).ok(), during);
        let next_commit = "echo plain >secret; git add -A 2>/dev/null; commit; git show :secret :.husky/pre-commit";
        assert_eq!(repository.user(next_commit).ok(), "cynva\nnew\n");
    }
}

#[test]
fn the_agent_cannot_change_or_remove_the_users_hooks_and_settings() {
    let state =
        "cat .git/config .git/hooks/pre-commit; stat -c %a .git/hooks .git/hooks/pre-commit";
    let changes = "payload .git/hooks/pre-commit; chmod -x .git/hooks/pre-commit; chmod 0 .git/hooks
        mv .git/hooks/pre-commit .git/hooks/pre-commit.sample; mv .git/hooks .git/off; rm -r .git/hooks
        git config core.pager theirs; git config --unset alias.st; git config --add commit.gpgsign false
        echo '[broken' >>.git/config; rm .git/config; mv .git/config old";
    for mode in MODES {
        let repository = Repository::new(SETUP);
        let before = repository.user(state).ok();
        repository.while_agent_runs(mode, &[], changes, || {
            assert_eq!(repository.user(state).ok(), before)
        });
    }
}

#[test]
fn harmless_changes_keep_the_rest_of_the_file() {
    for mode in MODES {
        let repository = Repository::new(SETUP);
        let before = repository.world.read("workspace/.git/config");
        let change = "git remote add fork https://example.test/a.git; git remote set-url fork https://example.test/b.git";
        repository.agent(mode, &[], change).run().ok();
        let after = repository.world.read("workspace/.git/config");
        assert!(
            after.starts_with(&before) && after.contains("b.git"),
            "{after}"
        );
    }
}

/// The user's git renames its lock file over the configuration without asking the guard.
#[test]
fn the_agent_cannot_touch_a_lock_that_the_users_git_holds() {
    let trick = "echo '[alias] a = b' >>.git/config.lock; rm .git/config.lock; echo x >x; mv x .git/config.lock";
    for mode in MODES {
        let repository = Repository::new("echo '# mine' >.git/config.lock");
        repository.while_agent_runs(mode, &[], trick, || {
            assert_eq!(
                repository.world.read("workspace/.git/config.lock"),
                "# mine\n"
            );
        });
    }
}

#[test]
fn a_full_disk_leaves_the_configuration_whole() {
    acpack_tests::own_network(|| {
        for mode in MODES {
            let repository = Repository::new(
                "mkdir ../small; mount -t tmpfs -o size=1m tmpfs ../small; repository ../small/r",
            );
            let before = repository.world.read("small/r/.git/config");
            // There is room for git's own copy, and none for the guard's.
            let script = "head -c 4096 /dev/zero >room; ! cat /dev/zero >full; rm room; git config user.name Agent";
            let outcome = repository
                .agent(mode, &["--workspace", "../small/r"], script)
                .run();
            let after = repository.world.read("small/r/.git/config");
            repository.user("umount -l ../small").ok();
            assert!(
                outcome.code != Some(0) && outcome.stderr.contains("could not write config"),
                "{outcome:#?}"
            );
            assert_eq!(after, before);
        }
    });
}

#[test]
fn the_lock_of_a_killed_git_goes_with_the_launch_and_the_users_stays() {
    let killed =
        "echo two >file; GIT_EDITOR='kill -9 $PPID #' git commit -a || test -e .git/index.lock";
    for mode in MODES {
        let repository = Repository::new("touch .git/config.lock");
        repository.agent(mode, &[], killed).run().ok();
        repository
            .agent(mode, &[], "git commit -qam next")
            .run()
            .ok();
        assert!(repository.world.path("workspace/.git/config.lock").exists());
    }
}
