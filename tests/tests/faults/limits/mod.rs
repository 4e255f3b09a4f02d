//! Input far past each stated limit of `launcher` is refused, by a process that has little memory
//! and little time.

mod gate;
mod git;
mod network;
mod shared_memory;
mod waits;

use acpack_format::{Store, stored};
use acpack_tests::{Run, World};
use serde_json::json;

use crate::fixtures::{HUGE, capped, inflate};

#[test]
fn of_a_stored_pack() {
    for part in stored::PARTS {
        let world = World::new();
        let address = world.install_tiny();
        let folder = Store::relative_folder(address.parse().unwrap());
        inflate(&world, &format!("store/{}/{part}", folder.display()), HUGE);
        capped(&world, &world.shell(&address, "auto", &[], "true"))
            .run()
            .refused(part);
    }
}

#[test]
fn of_credentials() {
    let world = World::new();
    let key = json!({ "header": "authorization", "hosts": ["a.test"] });
    let address = world.install_script("#!/bin/sh\n", json!({ "credentials": { "KEY": key } }));
    for (bytes, cause) in [(17 << 10, "16"), (2 << 20, "1 MiB")] {
        world.write("object", json!({ "KEY": "k".repeat(bytes) }).to_string());
        let mut launcher = world.launcher_with("3<../object");
        launcher.args(["exec", &address, "--credentials-fd", "3", "--", "true"]);
        capped(&world, &launcher).run().refused(cause);
    }
}

#[test]
fn of_a_sessions_id() {
    let world = World::new();
    let pack = world.install_tiny();
    let run = |length| {
        let id = "s".repeat(length);
        let launcher = world.shell(&pack, "auto", &["--session", &id], "true");
        capped(&world, &launcher).run()
    };
    run(128).ok();
    run(129).fails(2, "up to 127");
}
