//! SIGKILL, a full disk and an I/O error at the steps that write a shared snapshot, remove it, or rebind a session.

use std::{fs, path::PathBuf, process::Command};

use acpack_format::{session::Record, shared};
use acpack_tests::{Run, World};
use serde_json::json;

use crate::{
    fixtures::{pack, verified},
    injection::Scenario,
};

const AGENT: &str = "#!/bin/sh\ncat \"$ACPACK_ROOT/lib/data\" >>ran\n";

fn nothing(_: &World) {}

fn install(world: &World) -> String {
    let files: [(&str, &[u8]); 2] = [("agent", AGENT.as_bytes()), ("lib/data", b"data\n")];
    world.install(json!({ "command": "agent" }), &files)
}

fn launch(world: &World, address: &str, script: &str) -> Command {
    world.shell(address, "auto", &["--snapshot", "shared"], script)
}

fn folder(world: &World) -> PathBuf {
    shared::folder(&world.path("state"), verified(world)[0].parse().unwrap())
}

/// The steps that change the snapshot's folder or its locks. The tests of a private launch cover the others.
fn changes_snapshot(call: &str, arguments: &str) -> bool {
    let looks = ["read", "pread64", "getdents64", "statx", "openat"];
    arguments.contains("/snapshots") && !looks.contains(&call)
}

fn of_launch(name: &str, prepare_copy: fn(&World, &str)) {
    let prepare = |world: &World| {
        let address = install(world);
        prepare_copy(world, &address);
        launch(world, &address, "\"$ACPACK_ROOT/agent\"")
    };
    let scenario = Scenario::of_launch(&prepare, 0);
    let is_step = |call: &str, arguments: &str| {
        changes_snapshot(call, arguments) || (call == "pwrite64" && arguments.contains("/pack/"))
    };
    assert!(scenario.inject_where(name, &is_step) > 15);
}

#[test]
#[ignore = "needs strace; run by .ci/run"]
fn of_the_first_shared_launch() {
    of_launch("first copy", |_, _| {});
}

#[test]
#[ignore = "needs strace; run by .ci/run"]
fn of_a_mending() {
    of_launch("mending", |world, address| {
        launch(world, address, "true").run().ok();
        fs::write(folder(world).join("files/pack/lib/data"), "evil\n").unwrap();
    });
}

#[test]
#[ignore = "needs strace; run by .ci/run"]
fn of_the_removal_of_a_shared_snapshot() {
    let scenario = Scenario {
        prepare: &|world| {
            let address = install(world);
            launch(world, &address, "true").run().ok();
            let mut gc = pack(world, &["gc", "--keep", &address]);
            gc.env_remove("ACPACK_CATALOG");
            gc
        },
        // A launch from what is left would make a new copy, so it waits until success has been checked.
        check_always: &|world| {
            if folder(world).exists() {
                let mut agent = launch(world, &verified(world)[0], "\"$ACPACK_ROOT/agent\"");
                agent.run().ok();
                assert_eq!(world.read("workspace/ran"), "data\n");
            }
        },
        check_success: &|world| assert!(!folder(world).exists()),
        finish_sweep: &nothing,
        publishes: 0,
    };
    assert!(scenario.inject_where("gc of a snapshot", &changes_snapshot) > 15);
}

#[test]
#[ignore = "needs strace; run by .ci/run"]
fn of_a_rebinding() {
    let bound_to = |world: &World| {
        let record = Record::read(&world.path("state/sessions/s")).unwrap();
        record.address.to_string()
    };
    let scenario = Scenario {
        prepare: &|world| {
            let old = world.install_tiny();
            let mut first = world.shell(&old, "auto", &["--session", "s"], "echo kept > ~/file");
            first.run().ok();
            let mut rebind = world.launcher();
            rebind.args(["sessions", "rebind", "s", &install(world)]);
            rebind
        },
        check_always: &|world| {
            assert!(verified(world).contains(&bound_to(world)));
            assert_eq!(world.read("state/sessions/s/home/file"), "kept\n");
        },
        check_success: &|world| assert_eq!(bound_to(world), install(world)),
        finish_sweep: &nothing,
        publishes: 1,
    };
    let is_step = |_: &str, arguments: &str| arguments.contains("session.json.next");
    assert!(scenario.inject_where("rebind", &is_step) > 8);
}
