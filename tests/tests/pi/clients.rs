//! Other people's clients: each runs a turn with an allowed, a denied and an MCP tool, and resumes
//! in a second launch.

use std::{process::Command, time::Duration};

use acpack_tests::{
    MODES, Run,
    binaries::{folder, repository},
    eventually,
    mock::{Step, mcp},
};
use serde_json::json;

use crate::rig::{Rig, bash, shout, with_pi, write};

fn script() -> [Step; 6] {
    [
        write("allowed.txt", "yes"),
        bash("touch denied"),
        shout("one"),
        Step::say("First done."),
        shout("two"),
        Step::say("Second done."),
    ]
}

fn agent_command(rig: &Rig) -> String {
    let words = rig.launch(&["--session", "kept"]);
    let quoted: Vec<_> = words.iter().map(|word| format!("'{word}'")).collect();
    quoted.join(" ")
}

/// A client may return before its launch has ended: acpx keeps the agent a while, and the library
/// kills a slow one.
fn await_end(rig: &Rig) {
    let is_idle = || {
        let mut launcher = rig.world.launcher();
        let sessions = launcher.args(["sessions", "list", "--json"]).run().json();
        sessions[0]["running"] == false
    };
    eventually(Duration::from_secs(60), "the launch has ended", is_idle);
}

/// The last request has the results of both launches only if the session was resumed.
fn assert_both_turns(rig: &Rig) {
    assert_eq!(rig.world.read("workspace/allowed.txt"), "yes");
    assert!(!rig.exists("denied"));
    assert_eq!(
        rig.model.tool_results()[1..],
        [
            "The user did not allow this: Run touch denied",
            "ONE",
            "TWO"
        ]
    );
}

#[test]
#[ignore = "builds the official ACP library; run by .ci/run"]
fn the_official_rust_library() {
    let target = folder().join("rust-client");
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args(["build", "--locked", "--target-dir"])
        .arg(&target);
    cargo
        .current_dir(repository().join("tests/rust-client"))
        .run()
        .ok();
    with_pi(|store| {
        for mode in MODES {
            let rig = Rig::new(store, mode, script());
            let server = mcp::start();
            let turn = |rest: &[&str]| {
                let mut client = rig.command(target.join("debug/rust-client"));
                client
                    .args([
                        agent_command(&rig),
                        mcp::binding("tools", &server).to_string(),
                    ])
                    .args(rest)
                    .run()
                    .ok()
            };
            let first = turn(&["First."]);
            let session = first.lines().find(|line| !line.starts_with('{')).unwrap();
            await_end(&rig);
            let second = turn(&["Second.", session]);
            assert!(second.contains("First done."), "{second}");
            assert!(second.contains("Second done."), "{second}");
            await_end(&rig);
            assert_both_turns(&rig);
        }
    });
}

#[test]
#[ignore = "needs `npm install`; run by .ci/run"]
fn acpx() {
    let acpx = repository().join("node_modules/acpx/dist/cli.js");
    assert!(
        acpx.exists(),
        "this test cannot run here: it needs `npm install` in the repository"
    );
    with_pi(|store| {
        for mode in MODES {
            let rig = Rig::new(store, mode, script());
            let server = mcp::start();
            // acpx needs a newer Node than many hosts have.
            rig.command(folder().join("pack"))
                .args(["extract", "pi"])
                .arg(rig.world.path("pack"))
                .run()
                .ok();
            let config = json!({ "mcpServers": [mcp::binding("tools", &server)] });
            let servers = rig.world.write("mcp.json", config.to_string());
            let policy = json!({ "autoDeny": ["execute"], "defaultAction": "approve" }).to_string();
            let run = |words: &[&str]| {
                let mut command = rig.command(rig.world.path("pack/bin/node"));
                command
                    .arg(&acpx)
                    .args(["--agent", &agent_command(&rig)])
                    .args(["--policy", &policy])
                    .args(["--ttl", "1"])
                    .arg("--mcp-config")
                    .arg(&servers)
                    .args(words)
                    .run()
                    .ok()
            };
            run(&["sessions", "new"]);
            for (prompt, answer) in [("First.", "First done."), ("Second.", "Second done.")] {
                assert!(run(&["prompt", prompt]).contains(answer));
                await_end(&rig);
            }
            assert_both_turns(&rig);
        }
    });
}
