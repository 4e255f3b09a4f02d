//! What only one of the agents needs.

use acpack_tests::{MODES, Run, mock::Step, own_network, world::real_store};
use serde_json::json;

use crate::{
    checks,
    rig::{Agent, Rig},
    table::{CODEX, COPILOT, OPENAI, OPENCODE, OPENROUTER},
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
fn opencode_takes_an_openai_key() {
    checks::turn(&Agent {
        credential: "OPENAI_API_KEY",
        vendor: OPENAI,
        ..OPENCODE
    });
}

#[test]
#[ignore = "builds and starts a large agent; run by .ci/run"]
fn opencode_takes_an_openrouter_key() {
    checks::turn(&Agent {
        credential: "OPENROUTER_API_KEY",
        vendor: OPENROUTER,
        ..OPENCODE
    });
}

#[test]
#[ignore = "builds and starts a large agent; run by .ci/run"]
fn opencode_searches_without_a_download_and_refuses_plugins() {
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

        for path in ["opencode.json", ".opencode/plugins/a.js"] {
            let file = rig
                .world
                .write(&format!("workspace/{path}"), r#"{ "plugin": ["./a.js"] }"#);
            rig.launcher("auto")
                .run()
                .refused("workspace-config-refused");
            std::fs::remove_file(file).unwrap();
        }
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
