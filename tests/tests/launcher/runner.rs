//! The runner's contract: events, descriptors, and the example supervisor.

use acpack_tests::{MODES, Run, World, binaries, own_network};
use serde_json::{Value, json};

const KEY: &str = "sk-the-real-value-0123456789";

fn install(world: &World, script: &str) -> String {
    world.install_script(
        script,
        json!({"credentials": {"KEY": {"header": "authorization", "hosts": ["api.test"]}}}),
    )
}

#[test]
fn events_are_a_receipt_then_denials_then_the_exit() {
    own_network(|| {
        for mode in MODES {
            let world = World::new();
            let pack = install(&world, "#!/bin/sh\n");
            world.write("credentials", json!({"KEY": KEY}).to_string());
            let script = "curl -s https://denied.test; curl -s --noproxy '*' http://127.0.0.1:9; sleep 600 & env; exit 3";
            let mut launcher = world.launcher_with("3>../events 4<../credentials");
            launcher.args([
                "exec",
                &pack,
                "--isolation",
                mode,
                "--events-fd",
                "3",
                "--credentials-fd",
                "4",
            ]);
            let outcome = launcher
                .args(["--", "sh", "-c", script])
                .run()
                .fails(3, "denied denied.test:443");

            let events = world.events();
            let column = |key: &str| {
                events
                    .iter()
                    .map(|event| event[key].clone())
                    .collect::<Value>()
            };
            assert_eq!(
                column("event"),
                json!(["receipt", "denial", "denial", "exit"])
            );
            assert_eq!(column("v"), json!([1, 1, 1, 1]));
            assert_eq!(
                column("subject"),
                json!([null, "denied.test:443", "127.0.0.1:9", null])
            );
            let (receipt, exit) = (&events[0], &events[3]);
            assert_eq!(
                [
                    &receipt["address"],
                    &receipt["mode"],
                    &receipt["credentials"]
                ],
                [&json!(pack), &json!(mode), &json!(["KEY"])]
            );
            assert!(
                ["closure", "profile", "policy"]
                    .iter()
                    .all(|key| receipt[key].as_str().unwrap().starts_with("sha256:"))
            );
            assert!(
                receipt["landlock_abi"].as_u64() >= Some(2)
                    && receipt["phases_ms"]["admit"].is_number()
            );
            assert_eq!(
                (
                    receipt["enforced"].as_array().unwrap().len(),
                    &receipt["not_enforced"]
                ),
                (8, &json!([]))
            );
            assert_eq!([&exit["status"], &exit["leftover_processes"]], [3, 1]);
            assert!(
                ![outcome.stdout, outcome.stderr, world.read("events")]
                    .concat()
                    .contains(KEY)
            );
        }
    });
}

#[test]
fn without_isolation_the_receipt_says_what_is_not_enforced() {
    let world = World::new();
    let options = [
        "run",
        &world.install_tiny(),
        "--isolation",
        "none",
        "--events-fd",
        "3",
    ];
    world.launcher_with("3>../events").args(options).run().ok();
    let receipt = &world.events()[0];
    assert_eq!(
        (
            &receipt["enforced"],
            receipt["not_enforced"].as_array().unwrap().len()
        ),
        (&json!(["client"]), 8)
    );
}

#[test]
fn a_missing_credential_is_refused_before_admission_with_one_event() {
    let world = World::new();
    let pack = install(&world, "#!/bin/sh\n");
    let mut launcher = world.launcher_with("3>../events");
    launcher
        .args(["run", &pack, "--events-fd", "3"])
        .env("KEY", KEY)
        .run()
        .refused("--bind KEY");
    let [exit] = &world.events()[..] else {
        panic!("{:?}", world.events())
    };
    assert_eq!(
        [&exit["event"], &exit["cause"], &exit["code"]],
        ["exit", "refused", "credential-missing"]
    );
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
    let script = r#"python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect_ex("\0\x1b[2J\nforged")'"#;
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
    let (source, manual) = (
        read("launcher/src/refusal.rs"),
        read("docs/runner.md").replace('-', ""),
    );
    let codes = source
        .split("pub enum Code {")
        .nth(1)
        .unwrap()
        .split('}')
        .next()
        .unwrap();
    for code in codes
        .split(',')
        .map(str::trim)
        .filter(|code| !code.is_empty())
    {
        assert!(
            manual.contains(&format!("`{}`", code.to_lowercase())),
            "{code}"
        );
    }
}
