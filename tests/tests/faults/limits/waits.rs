use std::{fs::File, net::TcpListener, process::Stdio, thread};

use acpack_tests::{Run, World};
use serde_json::json;

use crate::fixtures::capped;

/// One test, so that they pass their half minute together.
#[test]
#[ignore = "slow; run by .ci/run"]
fn of_silent_peers() {
    let world = World::new();
    let pack = world.install_script("#!/bin/sh\n", json!({ "hosts": ["a.test"] }));
    thread::scope(|scope| {
        scope.spawn(|| {
            let silent = TcpListener::bind("127.0.0.1:0").unwrap();
            let endpoint = format!("a.test=https://{}", silent.local_addr().unwrap());
            let launcher = world.shell(
                &pack,
                "auto",
                &["--endpoint", &endpoint],
                "curl -sS http://a.test/",
            );
            capped(&world, &launcher)
                .run()
                .fails(0, "no connection within 30 s");
        });
        scope.spawn(|| {
            let mut launcher = world.launcher_with("3<&0");
            let mut launcher = capped(
                &world,
                launcher.args(["exec", &pack, "--credentials-fd", "3", "--", "true"]),
            );
            let (input, _held) = std::io::pipe().unwrap();
            let stderr = launcher
                .stdin(input)
                .stderr(Stdio::piped())
                .output()
                .unwrap()
                .stderr;
            assert!(
                String::from_utf8(stderr)
                    .unwrap()
                    .contains("nothing came for 30 s")
            );
        });
        let mut launcher = capped(
            &world,
            &world.shell(&pack, "auto", &["--session", "s"], "true"),
        );
        launcher.run().ok();
        // As a guardian does that never ends its clean-up.
        let folder = File::open(world.path("state/sessions/s")).unwrap();
        folder.lock().unwrap();
        launcher.run().refused("session-in-use");
    });
}
