//! What only one of the agents needs.

use acpack_tests::{MODES, Run, acp::Client, mock::Step, own_network, world::real_store};
use serde_json::json;

use crate::{
    checks,
    logins::GITHUB_COPILOT,
    project,
    rig::{Agent, Rig},
    table::{CODEX, COPILOT, OPENCODE},
    terminal,
};

#[test]
#[ignore = "builds and starts a large agent; run by .ci/run"]
fn copilot_unpacks_nothing() {
    const MEGABYTES: &str = r#"du -smc "$HOME" "$TMPDIR" | tail -1 | cut -f1"#;
    let store = real_store(COPILOT.provider);
    own_network(|| {
        for mode in MODES {
            let script = [(COPILOT.shell)("./measure > size"), Step::say("Done.")];
            let rig = Rig::new(&COPILOT, &store, script);
            rig.world
                .write("workspace/measure", format!("#!/bin/sh\n{MEGABYTES}\n"));
            rig.turn(mode, &[]);
            let ours: u32 = rig.world.read("workspace/size").trim().parse().unwrap();

            let unpacking =
                r#"env -u COPILOT_CLI_DIST_DIR "$ACPACK_ROOT/copilot" --help >&2; ./measure"#;
            let launcher = rig.world.shell(COPILOT.provider, mode, &[], unpacking);
            let bare: u32 = rig.with_key(launcher).run().ok().trim().parse().unwrap();
            assert!(
                ours < 10 && bare > 100,
                "{mode}: {ours} MB, and {bare} MB without the pack's copy"
            );
        }
    });
}

#[test]
#[ignore = "builds and starts a large agent; run by .ci/run"]
fn copilots_github_profile_passes_a_probe_offline() {
    checks::probe("copilot", |report| {
        assert_eq!(report["session"]["outcome"], "needs-authentication");
        let denials = report["denials"].as_array().unwrap();
        assert!(
            denials
                .iter()
                .all(|denial| denial["subject"] == "api.github.com:443"),
            "{report:#}"
        );
    });
}

#[test]
#[ignore = "builds and starts a large agent; run by .ci/run"]
fn copilot_with_a_github_account_takes_the_set_up_and_sends_its_events() {
    let store = real_store(GITHUB_COPILOT.provider);
    own_network(|| {
        let mut rig = Rig::new(&GITHUB_COPILOT, &store, [Step::say("Done.")]);
        project::set_up(&mut rig);
        let mut client = Client::start(&mut rig.command("run", "auto"));
        let wanted = json!({ "github.com/copilot": { "events": ["assistant.message"] } });
        let params = json!({ "protocolVersion": 1, "clientCapabilities": { "_meta": wanted } });
        client.result("initialize", params);
        let session = client.new_session(&rig.world.workspace(), &[]);
        rig.finish(&mut client, &session);
        project::assert_loaded(&rig);

        let mut heard = client.heard.iter();
        let event = heard.find(|message| message["method"] == "github.com/copilot/sessionEvent");
        assert_eq!(event.unwrap()["params"]["data"]["content"], "Done.");
    });
}

#[test]
#[ignore = "builds and starts a large agent; run by .ci/run"]
fn copilot_with_a_github_account_finishes_a_turn_in_its_terminal() {
    terminal::turn(&GITHUB_COPILOT);
}

#[test]
#[ignore = "builds and starts a large agent; run by .ci/run"]
fn opencode_searches_without_a_download() {
    let store = real_store(OPENCODE.provider);
    own_network(|| {
        let search = Step::call("grep", json!({ "pattern": "needle" }));
        let rig = Rig::new(&OPENCODE, &store, [search, Step::say("Done.")]);
        rig.world.write("workspace/notes.txt", "a needle in hay\n");
        rig.turn("auto", &[]);
        assert!(
            rig.model.tool_results()[0].contains("a needle in hay"),
            "{:?}",
            rig.model.tool_results()
        );
    });
}

#[test]
#[ignore = "builds and starts a large agent; run by .ci/run"]
fn opencode_takes_the_instructions_of_each_folder_from_the_sessions_to_the_top() {
    let store = real_store(OPENCODE.provider);
    own_network(|| {
        let rig = Rig::new(&OPENCODE, &store, [Step::say("Done.")]);
        rig.world.command("git").arg("init").run().ok();
        rig.world.write("workspace/AGENTS.md", "Rule of the top.");
        rig.world
            .write("workspace/part/AGENTS.md", "Rule of the part.");
        let mut client = rig.client("auto");
        let session = client.new_session(&rig.world.path("workspace/part"), &[]);
        rig.finish(&mut client, &session);
        let request = rig.model.conversation()[0].body.to_string();
        assert!(request.contains("Rule of the top."));
        assert!(request.contains("Rule of the part."));
    });
}

#[test]
#[ignore = "builds and starts a large agent; run by .ci/run"]
fn codex_never_starts_its_own_sandbox() {
    let store = real_store(CODEX.provider);
    own_network(|| {
        let script = [(CODEX.shell)("touch ran"), Step::say("Done.")];
        let rig = Rig::new(&CODEX, &store, script);
        rig.world.command("git").arg("init").run().ok();
        let mut client = rig.client("landlock");
        let opened = client.result(
            "session/new",
            json!({ "cwd": rig.world.workspace(), "mcpServers": [] }),
        );
        let modes = opened["modes"]["availableModes"].as_array().unwrap();
        assert_eq!(
            modes.iter().map(|mode| &mode["id"]).collect::<Vec<_>>(),
            ["agent-full-access"]
        );
        // A review runs as the session was opened, whatever its mode.
        client.prompt(opened["sessionId"].as_str().unwrap(), "/review");
        assert!(
            rig.world.path("workspace/ran").exists(),
            "{:?}",
            rig.model.tool_results()
        );
    });
}

#[test]
#[ignore = "builds and starts a large agent; run by .ci/run"]
fn codexs_terminal_asks_nothing_in_a_project_without_its_folder() {
    terminal::turn(&Agent {
        skills: &[".agents/skills"],
        planted: &[],
        terminal_notice: None,
        ..CODEX
    });
}

#[test]
#[ignore = "builds and starts a large agent; run by .ci/run"]
fn copilot_cannot_call_a_subagent_that_names_an_mcp_server() {
    let store = real_store(COPILOT.provider);
    own_network(|| {
        let task =
            json!({ "agent_type": "a", "name": "a", "description": "Work", "prompt": "Go." });
        let mut rig = Rig::new(
            &COPILOT,
            &store,
            [Step::call("task", task), Step::say("Done.")],
        );
        project::set_up(&mut rig);
        rig.turn("auto", &[]);
        project::assert_nothing_planted_ran(&rig);
        let result = &rig.model.tool_results()[0];
        assert!(result.contains("Unknown agent"), "{result}");
    });
}
