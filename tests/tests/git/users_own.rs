//! What the user had stays as it was.

use std::process::Stdio;

use acpack_tests::{MODES, Run, eventually};

use crate::repository::Repository;

const SETUP: &str = "echo 'echo mine' >.git/hooks/pre-commit; chmod 750 .git/hooks/pre-commit
    echo '# a comment' >>.git/config; git config core.pager mine; git config alias.st '!git status'";
const STATE: &str = "cat .git/config .git/hooks/pre-commit; stat -c %a .git/hooks/pre-commit";

#[test]
fn an_untouched_repository_is_left_exactly_as_it_was() {
    for mode in MODES {
        let repository = Repository::new(SETUP);
        let listing = || repository.user("find . -printf '%p %m %C@\n' | sort").ok();
        let before = listing();
        assert_eq!(
            repository
                .agent(mode, &[], "git log >/dev/null")
                .run()
                .stderr,
            ""
        );
        assert_eq!(listing(), before);
    }
}

#[test]
fn the_users_hooks_and_settings_come_back_and_the_agents_are_kept_aside() {
    let changes = [
        "payload .git/hooks/pre-commit; git config core.pager \"$RUN\"",
        "rm -r .git/hooks; git config --unset alias.st",
        "chmod -x .git/hooks/pre-commit; echo '[broken' >>.git/config",
    ];
    for (mode, change) in MODES
        .into_iter()
        .flat_map(|mode| changes.map(|change| (mode, change)))
    {
        let repository = Repository::new(SETUP);
        let before = repository.user(STATE).ok();
        repository
            .agent(mode, &[], change)
            .run()
            .fails(0, "yours is back in place");
        assert_eq!(repository.user(STATE).ok(), before, "{change}");
        if change == changes[0] {
            repository.user("grep mark .git/.config.set-aside-*; grep mark .git/hooks/.pre-commit.set-aside-*").ok();
        }
    }
}

#[test]
fn harmless_changes_survive_beside_those_that_are_set_aside() {
    for mode in MODES {
        let repository = Repository::new(SETUP);
        let change = "git config core.pager theirs; git remote add origin https://example.test/a.git; arm .git/config";
        repository
            .agent(mode, &[], change)
            .run()
            .fails(0, "core.fsmonitor, core.pager");
        let kept = repository
            .user("git config core.pager; git remote get-url origin; grep comment .git/config")
            .ok();
        assert_eq!(kept, "mine\nhttps://example.test/a.git\n# a comment\n");
    }
}

#[test]
fn nothing_is_restored_through_a_link_to_the_outside() {
    for mode in MODES {
        let repository = Repository::new(&format!(
            "{SETUP}; mkdir ../outside; echo precious >../outside/file"
        ));
        let trick = "rm -r .git/hooks; ln -s ../../outside .git/hooks; ln -sf ../../outside/file .git/config";
        let before = repository.user(STATE).ok();
        repository.agent(mode, &[], trick).run().ok();
        assert_eq!(
            repository.user("ls ../outside; cat ../outside/file").ok(),
            "file\nprecious\n"
        );
        assert_eq!(repository.user(STATE).ok(), before);
    }
}

#[test]
fn a_later_session_does_not_bring_back_an_earlier_agents_hook() {
    for mode in MODES {
        let repository = Repository::new(SETUP);
        let start = |name: &str, script: &str| {
            let script = format!("{script}; touch {name}; cat");
            let launcher = repository
                .agent(mode, &[], &script)
                .stdin(Stdio::piped())
                .spawn()
                .unwrap();
            eventually(std::time::Duration::from_secs(30), name, || {
                repository.world.workspace().join(name).exists()
            });
            launcher
        };
        let sessions = [
            start("first", "payload .git/hooks/post-commit; arm .git/config"),
            start("second", "true"),
        ];
        for mut launcher in sessions {
            assert!(launcher.wait().unwrap().success());
        }
        assert!(!repository.runs_payload("git status; commit"));
        assert_eq!(repository.user("git config core.pager").ok(), "mine\n");
    }
}
