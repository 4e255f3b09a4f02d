//! The flags that widen or narrow the policy, and what they may not do.

use std::os::unix::fs::symlink;

use acpack_tests::{MODES, Run, World};
use serde_json::json;

#[test]
fn grants_give_what_they_say_and_no_more() {
    for mode in MODES {
        let world = World::new();
        for file in [
            "read/a",
            "one/granted",
            "one/sibling",
            "write/a",
            "memory/a",
            "skill/a",
            "workspace/a",
        ] {
            world.write(file, "");
        }
        symlink("read", world.path("alias")).unwrap();
        let pack = world.install_script("#!/bin/sh\n", json!({"skills": "SKILLS"}));
        let options = [
            "--read-only",
            "--allow-read",
            "../alias",
            "--allow-read",
            "../one/granted",
            "--allow-write",
            "../write",
            "--agent-home",
            "../memory",
            "--skill",
            "../skill",
        ];
        // For each file, the agent prints r if it can read it, w if it can write it, and m if it
        // can change its mode.
        let expected_access = [
            ("a", "r"),
            ("../read/a", "r"),
            ("../alias/a", "r"),
            ("../one/granted", "r"),
            ("../one/sibling", ""),
            ("../write/a", "rwm"),
            ("$AGENT_HOME/a", "rwm"),
            ("$SKILLS/a", "r"),
            ("~/.gitconfig", "rwm"),
        ];
        let files = expected_access.map(|(file, _)| file).join(" ");
        let script = format!(
            "for file in {files}; do
                (cat $file >/dev/null) && printf r
                (echo >> $file) && printf w
                (chmod 600 $file) && printf m
                echo
            done 2>/dev/null"
        );
        let output = world.shell(&pack, mode, &options, &script).run().ok();
        let seen: Vec<_> = output.lines().collect();
        assert_eq!(seen, expected_access.map(|(_, access)| access), "{mode}");
    }
}

#[test]
fn grants_that_would_break_a_guarantee_are_refused() {
    let world = World::new();
    let pack = world.install_tiny();
    for file in [
        "catalog/manifests/x/a",
        "catalog/closures/x/a",
        "state/sessions/a",
        "home/.ssh/key",
        "other/inner/a",
    ] {
        world.write(file, "");
    }
    symlink(world.path("home/.ssh"), world.path("workspace/planted")).unwrap();
    for (options, code, cause) in [
        ("--workspace /", "workspace-refused", "home"),
        ("--workspace ../home", "workspace-refused", "home"),
        ("--workspace ../store", "workspace-refused", "the store"),
        (
            "--workspace ../store --read-only",
            "workspace-refused",
            "the store",
        ),
        ("--workspace ../state", "workspace-refused", "state folder"),
        (
            "--workspace ../catalog --catalog ../catalog",
            "workspace-refused",
            "the catalog",
        ),
        (
            "--workspace ../absent",
            "workspace-refused",
            "cannot be found",
        ),
        (
            "--workspace ../home/.ssh/key",
            "workspace-refused",
            "not a folder",
        ),
        ("--allow-read /", "grant-refused", "state folder"),
        (
            "--allow-read ../state/sessions",
            "grant-refused",
            "state folder",
        ),
        ("--allow-write ../store/v1", "grant-refused", "the store"),
        (
            "--agent-home ../catalog/closures --catalog ../catalog",
            "grant-refused",
            "the catalog",
        ),
        (
            "--allow-read planted",
            "grant-refused",
            "which an agent can change",
        ),
        (
            "--workspace ../other/inner --read-only --allow-write ../other",
            "grant-refused",
            "--read-only",
        ),
        ("--skill ../other", "grant-refused", "takes no skills"),
    ] {
        let options: Vec<_> = options.split(' ').collect();
        world
            .shell(&pack, "auto", &options, "true")
            .run()
            .refused(code)
            .refused(cause);
    }
}

#[test]
fn the_environment_is_built_from_nothing() {
    let world = World::new();
    let profile = json!({
        "env": { "OWNED": "${HOME}/x" },
        "credentials": { "KEY": { "header": "authorization", "hosts": ["api.test"] } },
    });
    let pack = world.install_script("#!/bin/sh\n", profile);
    let script = r#"echo "$PLAIN|${OWNED#$HOME}|$KEY|$AMBIENT|$LANG""#;
    let options = ["--env", "PLAIN=a=$(b) c", "--env", "LANG=C"];
    let mut launcher = world.shell(&pack, "auto", &options, script);
    launcher.env("KEY", "unbound").env("AMBIENT", "x");
    assert_eq!(launcher.run().ok(), "a=$(b) c|/x|||C\n");

    let launch_with = |variable: &str| {
        world
            .shell(&pack, "auto", &["--env", variable], "true")
            .run()
    };
    for name in [
        "PATH",
        "HOME",
        "HTTPS_PROXY",
        "SSL_CERT_FILE",
        "OWNED",
        "KEY",
        "1A",
    ] {
        let outcome = launch_with(&format!("{name}=a-value")).refused("env-refused");
        assert!(!outcome.stderr.contains("a-value"));
    }
    launch_with("OWNED=x").refused("edit profile.env in the manifest");
}

#[test]
fn explain_prints_the_policy_of_the_receipt_and_starts_nothing() {
    let world = World::new();
    let pack = world.install_script("#!/bin/sh\ntouch ran\n", json!({"hosts": ["api.test"]}));
    let options = [
        "run",
        &pack,
        "--allow-host",
        "*.example.test:8443",
        "--session",
        "s",
    ];
    let text = world.launcher().args(options).arg("--explain").run().ok();
    for expected in [
        "api.test",
        "*.example.test:8443",
        &format!("write  workspace     {}", world.workspace().display()),
    ] {
        assert!(text.contains(expected), "{text}");
    }
    assert!(!world.path("workspace/ran").exists());
    assert!(!world.path("state/sessions").exists());

    world
        .launcher_with("3>../events")
        .args(options)
        .args(["--events-fd", "3"])
        .run()
        .ok();
    assert!(text.contains(world.events()[0]["policy"].as_str().unwrap()));
    let narrower = world
        .launcher()
        .args(options)
        .args(["--read-only", "--explain", "--json"])
        .run()
        .json();
    assert_ne!(narrower["digest"], world.events()[0]["policy"]);
}

#[test]
fn another_spelling_of_a_path_gets_past_no_check() {
    let world = World::new();
    let pack = world.install_tiny();
    let on_data_volume = format!("/System/Volumes/Data{}", world.path("store").display());
    for spelling in ["../workspace/../store/.", "../STORE", &on_data_volume] {
        let cause = if world.workspace().join(spelling).exists() {
            "the store"
        } else {
            "cannot be found"
        };
        world
            .shell(&pack, "auto", &["--allow-write", spelling], "true")
            .run()
            .refused(cause);
    }
}
