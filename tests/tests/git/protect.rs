//! `--protect`.

use acpack_tests::{MODES, Run};

use crate::repository::Repository;

const SETUP: &str =
    "mkdir -p app .github/workflows; echo key >app/.env; echo ci >.github/workflows/ci.yml";
const OPTIONS: [&str; 6] = [
    "--protect",
    ".env",
    "--protect",
    ".github/workflows/",
    "--protect",
    ".vscode/tasks.json",
];
const STATE: &str = "find -L app .github .env .vscode -path '*.env' -printf '%p %m %s %T@\n' -o -path '*/workflows/*' -printf '%p %s\n' -o -name tasks.json -print 2>/dev/null | sort";

#[test]
fn a_protected_path_cannot_be_created_changed_or_removed() {
    let changes = [
        "echo new >.env",
        "mkdir .env",
        "ln -s file .env",
        "python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind(\".env\")'",
        "echo more >>app/.env",
        "rm app/.env",
        "chmod 600 app/.env",
        "touch -c -d 2000-01-01 app/.env",
        "cp file copy; mv copy app/.env",
        "ln app/.env alias && echo more >>alias",
        "ln -s app/.env alias; echo more >>alias",
        "mv app other",
        "mv .github other",
        "echo new >.github/workflows/new.yml",
        "mkdir x; echo run >x/tasks.json; mv x .vscode",
        "mkdir x; echo run >x/tasks.json; ln -s x .vscode",
    ];
    for change in changes {
        let control = Repository::new(SETUP);
        let before = control.user(STATE).ok();
        control.user(change).ok();
        assert_ne!(
            control.user(STATE).ok(),
            before,
            "even unconfined: {change}"
        );
    }
    for mode in MODES {
        let repository = Repository::new(SETUP);
        let before = repository.user(STATE).ok();
        let attempts =
            changes.map(|change| format!("({change}) && echo SUCCEEDED; rm -rf x alias copy"));
        let stderr = repository.while_agent_runs(mode, &OPTIONS, &attempts.join("\n"), || {
            assert_eq!(repository.user(STATE).ok(), before);
        });
        assert!(!stderr.contains("SUCCEEDED"), "{stderr}");
        assert!(
            stderr.contains("workspace/app/.env: a pattern of --protect"),
            "{stderr}"
        );
    }
}

#[test]
fn its_neighbours_stay_writable_and_no_placeholder_appears() {
    for mode in MODES {
        let repository = Repository::new(SETUP);
        let work = "cat app/.env; echo a >app/.env.example; echo b >.github/CODEOWNERS; mkdir d; mv d e; rmdir e";
        let stderr = repository.while_agent_runs(mode, &OPTIONS, work, || {
            assert_eq!(repository.user("ls -A").ok(), ".git\n.github\napp\nfile\n");
        });
        assert_eq!(stderr, "key\n");
    }
}

#[test]
fn a_pattern_that_cannot_take_effect_is_refused() {
    let repository = Repository::new("");
    let launch = |mode, options: &[&str]| repository.agent(mode, options, "true").run();
    launch("auto", &["--protect", "../outside"]).refused("inside the workspace");
    launch("none", &["--protect", ".env"]).refused("works only in the modes");
    let absolute = repository.world.path("workspace/.env");
    launch("auto", &["--protect", absolute.to_str().unwrap()])
        .refused("starting from its top folder");
    assert_ne!(
        launch("auto", &["--protect", ".env", "--unguarded"]).code,
        Some(0)
    );
}

#[test]
fn the_workspace_cannot_be_moved_from_under_its_patterns() {
    for mode in MODES {
        let repository = Repository::new("mkdir -p ../outer/project");
        let options = [
            "--workspace",
            "../outer/project",
            "--allow-write",
            "../outer",
            "--protect",
            ".env",
        ];
        repository
            .agent(mode, &options, "mv ../project ../other")
            .run()
            .fails(1, "it is the workspace");
    }
}
