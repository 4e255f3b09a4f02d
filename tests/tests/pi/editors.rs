//! The set-ups of `docs/install.md`, as they are written. Only the settings file leads Pi to the mock.

use std::{fs, path::Path, process::Command, time::Duration};

use acpack_tests::{
    Run,
    acp::Client,
    binaries::{folder, repository},
    eventually,
    mock::Step,
};
use serde_json::{Value, json};

use crate::rig::{Rig, with_pi};

/// The code blocks in `language` of the section with this heading.
fn blocks(heading: &str, language: &str) -> Vec<String> {
    let page = fs::read_to_string(repository().join("docs/install.md")).unwrap();
    let (_, rest) = page.split_once(&format!("### {heading}\n")).unwrap();
    let section = rest.split("\n##").next().unwrap();
    let fence = format!("```{language}\n");
    let starts = section.split(&fence).skip(1);
    starts
        .map(|start| start.split("```").next().unwrap().to_owned())
        .collect()
}

fn rig(store: &Path) -> Rig<'_> {
    let rig = Rig::new(store, "auto", (0..8).map(|_| Step::say("Done.")));
    let endpoint = rig
        .model
        .endpoint("openrouter.ai")
        .replace("--endpoint=", "");
    let settings = format!("endpoint = '{endpoint}'");
    rig.world
        .write("home/.config/acpack/settings.toml", settings);
    rig.world.write("other/file", "");
    rig
}

fn command(rig: &Rig, program: &str, project: &str) -> Command {
    let path = format!(
        "{}:{}:/usr/bin:/bin",
        folder().display(),
        rig.world.path("bin").display()
    );
    let mut command = rig.command(program);
    command
        .env("PATH", path)
        .current_dir(rig.world.path(project));
    command
}

/// Asserts that the model's last request has the prompts `present`, and not `absent`.
#[track_caller]
fn assert_history(rig: &Rig, present: &[&str], absent: &str) {
    let request = rig.model.conversation().last().unwrap().body.to_string();
    for prompt in present {
        assert!(request.contains(prompt), "{prompt}: {request}");
    }
    assert!(!request.contains(absent), "{absent}: {request}");
}

#[test]
fn zeds_windows_keep_their_threads() {
    with_pi(|store| {
        let rig = rig(store);
        let settings: Value = serde_json::from_str(&blocks("Zed", "json")[0]).unwrap();
        let agent = &settings["agent_servers"]["Pi (acpack)"];
        let arguments: Vec<String> = serde_json::from_value(agent["args"].clone()).unwrap();
        let open_window = |project| {
            let mut launcher = command(&rig, agent["command"].as_str().unwrap(), project);
            let mut window = Client::start(launcher.args(&arguments));
            window.initialize();
            window
        };
        let threads = [
            ("workspace", "Apples?"),
            ("workspace", "Pears?"),
            ("other", "Plums?"),
        ];
        let mut windows = threads.map(|(project, _)| open_window(project));
        let mut ids = Vec::new();
        for (window, (project, prompt)) in windows.iter_mut().zip(threads) {
            let id = window.new_session(&rig.world.path(project), &[]);
            window.prompt(&id, prompt);
            ids.push(id);
        }
        for window in &mut windows {
            window.end();
        }
        for (index, (project, prompt)) in threads.into_iter().enumerate() {
            let id = &ids[index];
            let mut window = open_window(project);
            let params =
                json!({ "sessionId": id, "cwd": rig.world.path(project), "mcpServers": [] });
            window.result("session/load", params);
            window.prompt(id, "And now?");
            let (_, another) = threads[(index + 1) % threads.len()];
            assert_history(&rig, &[prompt, "And now?"], another);
            window.end();
        }
    });
}

#[test]
#[ignore = "needs `npm install`; run by .ci/run"]
fn acpxs_sessions_outlast_their_launches() {
    let acpx = repository().join("node_modules/acpx/dist/cli.js");
    assert!(
        acpx.exists(),
        "this test cannot run here: it needs `npm install`"
    );
    with_pi(|store| {
        let rig = rig(store);
        let world = &rig.world;
        // acpx needs a newer Node than many hosts have.
        command(&rig, "pack", "workspace")
            .args(["extract", "pi", "../pack"])
            .run()
            .ok();
        let node = world.path("pack/bin/node");
        world.write(
            "bin/acpx",
            format!("#!/bin/sh\nexec {node:?} {acpx:?} \"$@\"\n"),
        );
        world.write("home/.acpx/config.json", &blocks("acpx", "json")[0]);
        let run = |project, script: &str| {
            let script = script.replace("export OPENROUTER_API_KEY=…", "");
            command(&rig, "timeout", project)
                .args(["120", "sh", "-ec", &script])
                .run()
                .ok()
        };
        let [single, conversation] = blocks("acpx", "sh").try_into().unwrap();

        assert!(run("workspace", &single).contains("Done."));
        run("workspace", &conversation);
        assert_history(
            &rig,
            &["Find the slowest test", "Make it faster"],
            "Summarise",
        );

        // acpx still keeps the first conversation's launch, so the next two run beside it.
        let review = "acpx packed-pi sessions new --name review; acpx --ttl 1 packed-pi -s review";
        run("workspace", &format!("{review} 'Pears?'"));
        run("other", &format!("{review} 'Plums?'"));
        run("workspace", "acpx packed-pi sessions close");
        let await_idle = || {
            eventually(Duration::from_secs(60), "the launches have ended", || {
                !run("workspace", "launcher sessions list").contains("running")
            });
        };
        await_idle();
        for (project, own, others) in [
            ("workspace", "Pears?", "Plums?"),
            ("other", "Plums?", "Pears?"),
        ] {
            run(project, "acpx --ttl 1 packed-pi -s review 'And now?'");
            assert_history(&rig, &[own, "And now?"], others);
        }
        await_idle();
    });
}
