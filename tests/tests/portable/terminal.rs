//! `launcher term`.

use acpack_tests::{MODES, Run, World, binaries};
use serde_json::{Value, json};

fn install(world: &World, terminal: &str, mut profile: Value) -> String {
    profile["command"] = json!("agent");
    profile["terminal"] = json!({"command": "terminal", "args": ["${ACPACK_ROOT}/interface.py"]});
    let files: [(&str, &[u8]); 3] = [
        ("agent", b"#!/bin/sh\n"),
        ("terminal", terminal.as_bytes()),
        ("interface.py", include_bytes!("scripts/interface.py")),
    ];
    world.install(profile, &files)
}

#[test]
fn the_interface_is_resized_interrupted_and_suspended_as_a_job_of_the_users_shell() {
    let launcher = binaries::folder().join("launcher");
    for mode in MODES.into_iter().chain(["none"]) {
        let world = World::new();
        let pack = install(&world, "#!/bin/sh\nexec python3 \"$@\"\n", json!({}));
        let term = format!(
            "{} term {pack} --offline --isolation {mode}",
            launcher.display()
        );
        let wrapper = format!("#!/bin/sh\n{term} -- SIGSTOP\nexit $?\n");
        let direct = format!("{term} --events-fd 3 -- SIGTSTP 3>../events");
        world.write("wrapper", wrapper);
        for typed in [&direct, "../wrapper"] {
            let mut user = world.command("python3");
            user.args(["-c", include_str!("scripts/at_the_keyboard.py"), typed]);
            user.run().ok();
        }
        assert_eq!(world.events().last().unwrap()["leftover_processes"], 0);
    }
}

#[test]
fn the_interface_gets_the_agents_credentials_checks_and_home() {
    let world = World::new();
    let script = "#!/bin/sh\nshift; printf '%s|' \"$@\" \"$KEY\"; echo x >> ~/runs; cat ~/runs\n";
    let profile = json!({
        "credentials": {"KEY": {"header": "x-key", "hosts": ["model.test"]}},
        "refuse": [{"path": "plugins.json"}],
    });
    let pack = install(&world, script, profile);
    let term = |options: &[&str]| {
        let mut launcher = world.launcher();
        launcher.env("KEY", "the-real-value-of-the-key");
        launcher.args(["term", &pack, "--session", "kept"]);
        launcher.args(options).args(["--", "a b", "${HOME}"]).run()
    };
    term(&[]).refused("credential-missing");
    term(&["--bind=KEY", "--ask"]).refused("--ask needs an ACP client");
    term(&["--bind=KEY", "--env=LD_PRELOAD=x"]).refused("would load code");
    term(&["--bind=KEY"]).ok();
    let second = term(&["--bind=KEY"]).ok();
    assert!(second.starts_with("a b|${HOME}|") && second.ends_with("|x\nx\n"));
    assert!(!second.contains("||") && !second.contains("real-value"));
    world.write("workspace/plugins.json", "{}");
    term(&["--bind=KEY"]).refused("workspace-config-refused");
}

#[test]
fn a_pack_without_an_interface_is_refused() {
    let world = World::new();
    let outcome = world.launcher().args(["term", &world.install_tiny()]).run();
    outcome.refused("has no `terminal`");
}
