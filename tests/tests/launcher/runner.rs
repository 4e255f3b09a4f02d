//! The runner's contract: events, descriptors, and the example supervisor.

use acpack_tests::{MODES, Run, World, binaries, own_network};
use serde_json::{Value, json};

const KEY: &str = "sk-the-real-value-0123456789";

fn install_with_credential(world: &World) -> String {
    let credential = json!({ "header": "authorization", "hosts": ["api.test"] });
    world.install_script(
        "#!/bin/sh\n",
        json!({ "credentials": { "KEY": credential } }),
    )
}

#[test]
fn events_are_a_receipt_then_denials_then_the_exit() {
    let script = "
        curl -s https://denied.test
        curl -s --noproxy '*' http://127.0.0.1:9
        sleep 600 &
        env
        exit 3
    ";
    own_network(|| {
        for mode in MODES {
            let world = World::new();
            let pack = install_with_credential(&world);
            world.write("credentials", json!({ "KEY": KEY }).to_string());
            let mut launcher = world.launcher_with("3>../events 4<../credentials");
            launcher
                .args(["exec", &pack, "--isolation", mode])
                .args(["--events-fd", "3", "--credentials-fd", "4"])
                .args(["--", "sh", "-c", script]);
            let outcome = launcher.run().fails(3, "denied denied.test:443");

            let events = world.events();
            let column =
                |key: &str| -> Value { events.iter().map(|event| event[key].clone()).collect() };
            assert_eq!(
                column("event"),
                json!(["receipt", "denial", "denial", "exit"])
            );
            assert_eq!(column("v"), json!([1, 1, 1, 1]));
            assert_eq!(
                column("subject"),
                json!([null, "denied.test:443", "127.0.0.1:9", null])
            );

            let receipt = &events[0];
            assert_eq!(receipt["address"], pack);
            assert_eq!(receipt["mode"], mode);
            assert_eq!(receipt["credentials"], json!(["KEY"]));
            for digest in ["closure", "profile", "policy"] {
                assert!(receipt[digest].as_str().unwrap().starts_with("sha256:"));
            }
            assert!(receipt["landlock_abi"].as_u64().unwrap() >= 2);
            assert!(receipt["phases_ms"]["admit"].is_number());
            assert_eq!(receipt["enforced"].as_array().unwrap().len(), 8);
            assert_eq!(receipt["not_enforced"], json!([]));

            let exit = &events[3];
            assert_eq!(exit["status"], 3);
            assert_eq!(exit["leftover_processes"], 1);

            for output in [outcome.stdout, outcome.stderr, world.read("events")] {
                assert!(!output.contains(KEY));
            }
        }
    });
}

#[test]
fn without_isolation_the_receipt_says_what_is_not_enforced() {
    let world = World::new();
    let pack = world.install_tiny();
    let options = ["run", &pack, "--isolation", "none", "--events-fd", "3"];
    world.launcher_with("3>../events").args(options).run().ok();
    let receipt = &world.events()[0];
    assert_eq!(receipt["enforced"], json!(["client"]));
    assert_eq!(receipt["not_enforced"].as_array().unwrap().len(), 8);
}

#[test]
fn a_missing_credential_is_refused_before_admission_with_one_event() {
    let world = World::new();
    let pack = install_with_credential(&world);
    let mut launcher = world.launcher_with("3>../events");
    launcher
        .args(["run", &pack, "--events-fd", "3"])
        .env("KEY", KEY)
        .run()
        .refused("--bind KEY");
    let [exit] = &world.events()[..] else {
        panic!("{:?}", world.events())
    };
    assert_eq!(exit["event"], "exit");
    assert_eq!(exit["cause"], "refused");
    assert_eq!(exit["code"], "credential-missing");
    assert!(!world.path("state").exists());
}

#[test]
fn descriptors_must_be_open_distinct_and_not_standard() {
    let world = World::new();
    let pack = world.install_tiny();
    for options in [
        "--events-fd 9",
        "--owner-fd 0",
        "--events-fd 3 --owner-fd 3",
    ] {
        let mut launcher = world.launcher_with("3>../events");
        launcher
            .args(["exec", &pack])
            .args(options.split(' '))
            .args(["--", "true"])
            .run()
            .refused("descriptor-invalid");
    }
}

#[test]
fn an_agents_text_cannot_drive_the_terminal() {
    let world = World::new();
    let script = r#"python3 -c '
import socket
socket.socket(socket.AF_UNIX).connect_ex("\0\x1b[2J\nforged")
'"#;
    let outcome = world
        .shell(&world.install_tiny(), "auto", &[], script)
        .run();
    assert_eq!(
        outcome.stderr,
        "launcher: denied @\\u{1b}[2J\\nforged: it is not a server that the agent started\n"
    );
}

#[test]
fn every_refusal_code_is_documented() {
    let read = |path: &str| std::fs::read_to_string(binaries::repository().join(path)).unwrap();
    let source = read("launcher/src/refusal.rs");
    let (_, rest) = source.split_once("pub enum Code {").unwrap();
    let (variants, _) = rest.split_once('}').unwrap();
    // The manual writes `PackMissing` as `pack-missing`, so compare without case or hyphens.
    let manual = read("docs/runner.md").replace('-', "");
    for variant in variants.split(',').map(str::trim) {
        if !variant.is_empty() {
            let code = format!("`{}`", variant.to_lowercase());
            assert!(manual.contains(&code), "{variant}");
        }
    }
}
