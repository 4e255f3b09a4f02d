//! `launcher sessions rebind`.

use std::{fs, process::Stdio, time::Duration};

use acpack_format::{Store, stored};
use acpack_tests::{Outcome, Run, World, eventually};
use serde_json::json;

const SESSION: [&str; 2] = ["--session", "s"];

fn rebind(world: &World, id: &str, pack: &str) -> Outcome {
    let mut launcher = world.launcher();
    launcher.args(["sessions", "rebind", id, pack]).run()
}

fn install(world: &World, version: &str) -> String {
    world.install_script("#!/bin/sh\n", json!({"home": {"owned": version}}))
}

#[test]
fn an_idle_session_moves_to_another_pack_with_its_home() {
    let world = World::new();
    let old = install(&world, "old");
    let new = install(&world, "new");
    let resume = |pack: &str, script: &str| world.shell(pack, "auto", &SESSION, script).run();
    resume(&old, "mkdir ~/notes; echo kept > ~/notes/file").ok();
    resume(&new, "true").refused(&format!("launcher sessions rebind s {new}"));

    rebind(&world, "s", &new).ok();
    rebind(&world, "s", &new).ok();
    assert_eq!(resume(&new, "cd; cat notes/file owned").ok(), "kept\nnew");
    resume(&old, "true").refused("session-mismatch");
    let read_only = ["--session", "s", "--read-only"];
    let mut other_binding = world.shell(&new, "auto", &read_only, "true");
    other_binding.run().refused("session-mismatch");

    world.pack().arg("gc").run().ok();
    let stored = Store::new(world.path("store")).addresses().unwrap();
    assert_eq!(stored, [new.parse().unwrap()]);
}

#[test]
fn a_refused_rebinding_changes_nothing() {
    let world = World::new();
    let old = install(&world, "old");
    let new = install(&world, "new");
    let mut command = world.shell(&old, "auto", &SESSION, "touch started; cat");
    let mut running = command.stdin(Stdio::piped()).spawn().unwrap();
    eventually(Duration::from_secs(30), "the agent has started", || {
        world.path("workspace/started").exists()
    });
    let record = world.read("state/sessions/s/session.json");
    rebind(&world, "s", &new).refused("session-in-use");
    assert!(running.wait().unwrap().success());

    rebind(&world, "other", &new).refused("session-unknown");
    rebind(&world, "s", &format!("sha256:{}", "0".repeat(64))).refused("pack-missing");
    let folder = Store::new(world.path("store")).folder(new.parse().unwrap());
    fs::remove_file(folder.join(stored::CONTENTS)).unwrap();
    fs::write(folder.join(stored::CONTENTS), "#!/bin/sH\n").unwrap();
    rebind(&world, "s", &new).refused("pack-damaged");
    assert_eq!(world.read("state/sessions/s/session.json"), record);

    let foreign = record.replace("\"test\"", "\"other\"");
    world.write("state/sessions/s/session.json", &foreign);
    rebind(&world, "s", &old).refused("is of other, and that pack is of test");
    assert_eq!(world.read("state/sessions/s/session.json"), foreign);
}
