//! Each entry of each profile's `refuse` list.

use std::{collections::BTreeSet, fs, time::Duration};

use acpack_format::Catalog;
use acpack_tests::{
    Run, World, acp::Client, eventually, mock::Step, own_network, world::real_store,
};
use serde_json::json;

use crate::{manifest, rig::Rig, table::OPENCODE};

#[test]
fn each_entry_in_a_workspace_stops_a_launch_and_a_terminal() {
    let mut refusing = Vec::new();
    for provider in Catalog::BuiltIn.providers().unwrap() {
        let mut profile = manifest::profile(provider.as_str());
        if profile.refuse.is_empty() {
            continue;
        }
        refusing.push(provider.to_string());
        profile.credentials.clear();
        let world = World::new();
        let command = profile.command.to_string();
        let pack = world.install(json!(profile), &[(&command, b"#!/bin/sh\n")]);
        world.launcher().args(["term", &pack]).run().ok();
        // The other entries are the machine's own files, which a test must not write.
        for entry in profile.refuse.iter().filter(|it| !it.path.starts_with('/')) {
            let mut contents: Vec<_> = entry.keys.iter().map(|key| json!({ key: [] })).collect();
            if contents.is_empty() {
                contents.push(json!({}));
            }
            for content in contents {
                let path = format!("workspace/{}", entry.path);
                let file = world.write(&path, content.to_string());
                for command in ["run", "term"] {
                    let outcome = world.launcher().args([command, &pack]).run();
                    assert!(outcome.stderr.contains(&entry.path), "{provider} {path}");
                    outcome.refused("workspace-config-refused");
                }
                fs::remove_file(file).unwrap();
            }
        }
    }
    // A further provider needs a test with its real agent, like the one below.
    assert_eq!(refusing, ["cursor", "opencode"]);
}

/// Writes a plugin into every place where a project might name one, and lets OpenCode run there
/// without the launcher's check. The places from which it loads one are those that are refused.
#[test]
#[ignore = "builds and starts a large agent; run by .ci/run"]
fn opencode_loads_plugins_from_just_the_refused_places() {
    let store = real_store(OPENCODE.provider);
    own_network(|| {
        let steps = [Step::say("Ready."), Step::say("Done.")];
        let rig = Rig::new(&OPENCODE, &store, steps);
        let world = &rig.world;
        world.command("git").arg("init").run().ok();
        let log = json!(world.write("workspace/loaded", ""));
        let plugin = |place: &str| format!("require('fs').appendFileSync({log}, '{place}\\n');");
        for folder in ["", ".opencode/"] {
            for name in ["plugin", "plugins", "tool", "tools"] {
                let place = format!("{folder}{name}");
                world.write(&format!("workspace/{place}/a.js"), plugin(&place));
            }
            for name in ["opencode", "config", "tui"] {
                for (ending, key) in [("json", "plugin"), ("jsonc", "plugins")] {
                    let place = format!("{folder}{name}.{ending}");
                    let code = world.write(&format!("workspace/code/{place}.js"), plugin(&place));
                    let settings = json!({ key: [code] }).to_string();
                    world.write(&format!("workspace/{place}"), settings);
                }
            }
        }
        let mut unchecked = rig.command("exec", "auto");
        unchecked.args(["--", "sh", "-c", r#""$ACPACK_ROOT/bin/opencode" acp"#]);
        let mut client = Client::start(&mut unchecked);
        client.initialize();
        let session = client.new_session(&world.workspace(), &[]);
        client.prompt(&session, "Go.");

        let loaded = || -> BTreeSet<String> {
            let log = world.read("workspace/loaded");
            log.lines().map(String::from).collect()
        };
        let entries = manifest::profile(OPENCODE.provider).refuse;
        let refused: BTreeSet<String> = entries.into_iter().map(|entry| entry.path).collect();
        // OpenCode loads these plugins in the background, so a quick turn can end first.
        eventually(Duration::from_secs(60), "the plugins have run", || {
            loaded().is_superset(&refused)
        });
        rig.finish(&mut client, &session);
        assert_eq!(loaded(), refused);
        let outcome = rig.command("run", "auto").run();
        outcome.refused("workspace-config-refused");
    });
}
