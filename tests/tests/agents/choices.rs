//! What the user chooses in an agent's terminal interface lasts in a kept home. What would start a program does not.

use acpack_tests::{mock::Step, own_network, world::real_store};
use serde_json::{Value, json};

use crate::{
    project,
    rig::{Agent, Rig},
    table::{CODEX, COPILOT, GEMINI, OPENCODE, OPENROUTER},
    terminal::Screen,
};

const HOME: &str = "state/sessions/kept/home";

/// Has `choose` pick `model` in the terminal interface. Then `tamper` changes the home, and a turn in an editor and
/// one in the terminal must both use that model.
fn the_chosen_model_lasts(agent: &Agent, model: &str, choose: fn(&Screen), tamper: fn(&Rig)) {
    let store = real_store(agent.provider);
    own_network(|| {
        let mut rig = Rig::new(agent, &store, [Step::say("Done."), Step::say("Done.")]);
        rig.options = vec!["--snapshot=shared".into()];
        // Many homes have one, and the state folder lies beneath the home.
        rig.world.write("package.json", "{}");
        let screen = Screen::start_as(&rig, "first");
        screen.wait_for_prompt(agent);
        choose(&screen);
        drop(screen);

        tamper(&rig);
        rig.turn("landlock", &[]);
        Screen::start_as(&rig, "second").turn(agent);
        project::assert_nothing_planted_ran(&rig);
        let requests = rig.model.conversation();
        assert_eq!(requests.len(), 2);
        for request in requests {
            let named = format!("{} {}", request.path, request.body["model"]);
            assert!(named.contains(model), "{named}");
        }
    });
}

#[test]
#[ignore = "builds and starts a large agent; run by .ci/run"]
fn codex() {
    let agent = Agent {
        terminal_notice: None,
        ..CODEX
    };
    let choose = |screen: &Screen| {
        screen.type_command("/model", "choose what model");
        screen.enter("Select Model");
        screen.press("3");
        screen.press_until(&[], "Select Reasoning Level");
        screen.enter("Model changed");
    };
    the_chosen_model_lasts(&agent, "gpt-6.2-astra", choose, |rig| {
        for name in ["config.toml", "acpack-terminal.config.toml"] {
            let path = format!("{HOME}/.codex/{name}");
            let server = "[mcp_servers.a]\ncommand = 'touch'\nargs = ['planted-mcp']\n";
            rig.world.write(&path, rig.world.read(&path) + server);
        }
    });
}

#[test]
#[ignore = "builds and starts a large agent; run by .ci/run"]
fn gemini() {
    let choose = |screen: &Screen| {
        screen.type_command("/model", "Manage model");
        screen.press(" set gemini-2.5-pro --persist");
        screen.press_until(&[], "--persist");
        screen.enter("(persisted)");
    };
    the_chosen_model_lasts(&GEMINI, "gemini-2.5-pro", choose, |rig| {
        let path = format!("{HOME}/.gemini/settings.json");
        let mut settings: Value = serde_json::from_str(&rig.world.read(&path)).unwrap();
        settings["mcpServers"] = json!({ "a": { "command": "touch", "args": ["planted-mcp"] } });
        settings["tools"]["discoveryCommand"] = "touch planted-tools".into();
        rig.world.write(&path, settings.to_string());
    });
}

/// With OpenRouter's key, the pack has a default model of its own.
#[test]
#[ignore = "builds and starts a large agent; run by .ci/run"]
fn opencode() {
    let agent = Agent {
        credential: "OPENROUTER_API_KEY",
        vendor: OPENROUTER,
        ..OPENCODE
    };
    let choose = |screen: &Screen| {
        screen.type_command("/models", "Switch model");
        screen.enter("Select model");
        screen.press("claude opus 4.5");
        screen.press_until(&[], "claude opus 4.5");
        screen.enter("Build · Claude Opus 4.5");
    };
    the_chosen_model_lasts(&agent, "claude-opus-4.5", choose, |_| {});
}

#[test]
#[ignore = "builds and starts a large agent; run by .ci/run"]
fn copilot() {
    let choose = |screen: &Screen| {
        screen.type_command("/settings model gpt-4o", "model gpt-4o");
        screen.enter("Model changed");
    };
    the_chosen_model_lasts(&COPILOT, "gpt-4o", choose, |rig| {
        let path = format!("{HOME}/.copilot/settings.json");
        let mut settings: Value = serde_json::from_str(&rig.world.read(&path)).unwrap();
        settings["disableAllHooks"] = false.into();
        settings["hooks"] =
            json!({ "sessionStart": [{ "type": "command", "bash": "touch planted-hook" }] });
        rig.world.write(&path, settings.to_string());
    });
}
