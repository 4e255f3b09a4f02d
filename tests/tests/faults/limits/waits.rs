//! The launcher gives up on a peer that stays silent.

use std::{fs::File, net::TcpListener, process::Stdio, thread};

use acpack_tests::{Run, World};
use serde_json::json;

use crate::fixtures::capped;

/// Each case waits half a minute, so they share one test and wait side by side.
#[test]
#[ignore = "slow; run by .ci/run"]
fn of_silent_peers() {
    let world = World::new();
    let pack = world.install_script("#!/bin/sh\n", json!({ "hosts": ["a.test"] }));
    thread::scope(|scope| {
        scope.spawn(|| silent_endpoint(&world, &pack));
        scope.spawn(|| silent_credentials_descriptor(&world, &pack));
        session_that_stays_locked(&world, &pack);
    });
}

fn silent_endpoint(world: &World, pack: &str) {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("a.test=https://{}", silent.local_addr().unwrap());
    let options = ["--endpoint", &endpoint];
    let launcher = world.shell(pack, "auto", &options, "curl -sS http://a.test/");
    capped(world, &launcher)
        .run()
        .fails(0, "no connection within 30 s");
}

fn silent_credentials_descriptor(world: &World, pack: &str) {
    let mut launcher = world.launcher_with("3<&0");
    launcher.args(["exec", pack, "--credentials-fd", "3", "--", "true"]);
    let (input, _held) = std::io::pipe().unwrap();
    let output = capped(world, &launcher)
        .stdin(input)
        .stderr(Stdio::piped())
        .output()
        .unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(stderr.contains("nothing came for 30 s"));
}

fn session_that_stays_locked(world: &World, pack: &str) {
    let launcher = world.shell(pack, "auto", &["--session", "s"], "true");
    let mut launcher = capped(world, &launcher);
    launcher.run().ok();
    // The test holds the lock as a guardian would that never finished its clean-up.
    let folder = File::open(world.path("state/sessions/s")).unwrap();
    folder.lock().unwrap();
    launcher.run().refused("session-in-use");
}
