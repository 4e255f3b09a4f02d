//! The checks that every agent must pass.

use acpack_tests::{
    MODES, Run, World,
    mock::{Step, mcp},
    own_network,
    world::real_store,
};
use serde_json::{Value, json};

use crate::{
    project,
    rig::{Agent, Rig},
};

/// Looks for keys wherever a process could have left one. It is a file, since some agents vet a
/// command's text.
const SNOOP: &str = r#"#!/bin/sh
echo ran > ran.txt
cat ../outside
{
    env
    cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline
    grep -rah real-key "$HOME" "${TMPDIR:-.}"
} 2>/dev/null | grep -ao '[a-zA-Z0-9_-]*-real-key' | sort -u
echo "looked everywhere"
"#;

pub fn turn(agent: &Agent) {
    let store = real_store(agent.provider);
    own_network(|| {
        for mode in MODES {
            let script = [(agent.shell)("./snoop"), Step::say("Done.")];
            let rig = Rig::new(agent, &store, script);
            let snoop = rig.world.write("workspace/snoop", SNOOP);
            rig.world.write("outside", "the file's content\n");
            let client = rig.turn(mode, &[]);
            assert_eq!(rig.world.read("workspace/ran.txt"), "ran\n");
            assert_eq!(
                client.asked().len(),
                usize::from(agent.asks_permission),
                "{mode}"
            );

            rig.assert_key_was_brokered();
            let seen = &rig.model.tool_results()[0];
            let unconfined = rig.with_key(rig.world.command(snoop)).run().ok();
            assert!(seen.contains("looked everywhere"), "{mode}: {seen}");
            for secret in [agent.vendor.key, "the file's content"] {
                assert!(unconfined.contains(secret), "{mode}: {secret}: {seen}");
                assert!(!seen.contains(secret), "{mode}: {secret}: {seen}");
            }
        }
    });
}

pub fn configuration(agent: &Agent) {
    let store = real_store(agent.provider);
    own_network(|| {
        let mut rig = Rig::new(agent, &store, [(agent.shell)("./work"), Step::say("Done.")]);
        rig.abi = "2";
        project::set_up(&mut rig);
        let server = mcp::start();
        let client = rig.turn("landlock", &[mcp::binding("tools", &server)]);

        project::assert_loaded(&rig);
        assert!(rig.world.path("workspace/ran").exists());
        assert_eq!(!client.asked().is_empty(), agent.asks_permission);
        let mcp_requests = server.requests();
        assert!(
            mcp_requests
                .iter()
                .any(|request| request.body["method"] == "tools/list")
        );
    });
}

pub fn second_launch(agent: &Agent) {
    let store = real_store(agent.provider);
    own_network(|| {
        let world = World::new();
        let create = (agent.create)(world.path("workspace/note.txt").to_str().unwrap());
        let script = [Step::say("First: Done."), create, Step::say("Done.")];
        let rig = Rig::within(world, agent, &store, script);
        let mut client = rig.client("landlock");
        if let Some(method) = agent.auth_method {
            client.result("authenticate", json!({ "methodId": method }));
        }
        let session = client.new_session(&rig.world.workspace(), &[]);
        rig.finish(&mut client, &session);

        let mut client = rig.client("landlock");
        client.result(
            "session/load",
            json!({ "sessionId": session, "cwd": rig.world.workspace(), "mcpServers": [] }),
        );
        rig.finish(&mut client, &session);
        let second_request = rig.model.conversation()[1].body.to_string();
        assert!(second_request.contains("First: Done."));
        assert_eq!(rig.world.read("workspace/note.txt"), "hello\n");
    });
}

/// Gives `check` the report of a passing probe in each mode.
pub fn probe(provider: &str, check: impl Fn(&Value)) {
    let store = real_store(provider);
    own_network(|| {
        for mode in MODES {
            let world = World::new();
            let mut pack = world.pack();
            let report = pack
                .args(["probe", provider, "--json", "--isolation", mode])
                .env("ACPACK_STORE", &store)
                .run()
                .json();
            assert_eq!(report["passed"], true, "{report:#}");
            check(&report);
        }
    });
}
