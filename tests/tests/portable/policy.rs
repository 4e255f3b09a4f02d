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
        let options = "--read-only --allow-read ../alias --allow-read ../one/granted --allow-write ../write \
                       --agent-home ../memory --skill ../skill";
        let script = r#"for file in a ../read/a ../alias/a ../one/granted ../one/sibling ../write/a $AGENT_HOME/a $SKILLS/a ~/.gitconfig; do
                printf %s "$(cat $file >/dev/null && echo r)$(echo >> $file && echo w)$(chmod 600 $file && echo m),"
            done 2>/dev/null"#;
        let seen = world
            .shell(
                &pack,
                mode,
                &options.split_whitespace().collect::<Vec<_>>(),
                script,
            )
            .run()
            .ok();
        assert_eq!(seen, "r,r,r,r,,rwm,rwm,r,rwm,", "{mode}");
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
    let credential = json!({"KEY": {"header": "authorization", "hosts": ["api.test"]}});
    let pack = world.install_script(
        "#!/bin/sh\n",
        json!({"env": {"OWNED": "${HOME}/x"}, "credentials": credential}),
    );
    let script = r#"echo "$PLAIN|${OWNED#$HOME}|$KEY|$AMBIENT|$LANG""#;
    let mut launcher = world.shell(
        &pack,
        "auto",
        &["--env", "PLAIN=a=$(b) c", "--env", "LANG=C"],
        script,
    );
    assert_eq!(
        launcher
            .env("KEY", "unbound")
            .env("AMBIENT", "x")
            .run()
            .ok(),
        "a=$(b) c|/x|||C\n"
    );
    for name in "LD_PRELOAD DYLD_INSERT_LIBRARIES NODE_OPTIONS node_options BASH_ENV PYTHONPATH PATH HOME HTTPS_PROXY \
                 SSL_CERT_FILE OWNED KEY 1A"
        .split_whitespace()
    {
        let outcome =
            world.shell(&pack, "auto", &["--env", &format!("{name}=a-value")], "true").run().refused("env-refused");
        assert!(!outcome.stderr.contains("a-value"));
    }
    world
        .shell(&pack, "auto", &["--env", "OWNED=x"], "true")
        .run()
        .refused("edit profile.env in the manifest");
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
    assert!(!world.path("workspace/ran").exists() && !world.path("state/sessions").exists());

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
