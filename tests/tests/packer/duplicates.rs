//! An entry that a list of a manifest has twice.

use acpack_tests::{Run, World};
use serde_json::json;

use crate::fixtures::{CatalogWorld, MANIFEST, PROFILE};

#[test]
fn each_list_is_refused_at_its_second_entry() {
    let key = "credentials.KEY = { header = 'x-key'";
    let in_profile = [
        "refuse = [{ path = 'a/b', keys = ['x'] }, { path = './a/b' }]",
        "refuse = [{ path = 'a', keys = ['x', 'y', 'x'] }]",
        "hosts = ['a.test', 'A.test']",
        "path = ['bin', 'bin']",
        "extensions = ['_a', '_a']",
        &format!("{key}, hosts = ['a.test/v1/', 'a.test/v1/'] }}"),
        &format!("{key}, hosts = ['a.test'], other_headers = ['x-a', 'X-A'] }}"),
        &format!("{key}, hosts = ['a.test'], prefixes = ['sk-', 'sk-'] }}"),
    ];
    for line in in_profile {
        let world = CatalogWorld::new("");
        world.write(MANIFEST, format!("version = '1'\n{PROFILE}{line}\n"));
        world.lock().fails(1, "manifest.toml:4: ").fails(1, "twice");
    }
    for list in [
        "exclude = ['*.map',\n'*.map']",
        "targets = ['linux-x64',\n'linux-x64']",
    ] {
        CatalogWorld::new(list)
            .lock()
            .fails(1, "manifest.toml:3: ")
            .fails(1, "twice");
    }
}

#[test]
fn arguments_may_repeat() {
    let world = CatalogWorld::new("");
    let repeats = "args = ['-v', '-v']\nterminal = { command = 'agent', args = ['-v', '-v'] }";
    world.write(MANIFEST, format!("version = '1'\n{PROFILE}{repeats}\n"));
    world.lock().ok();
}

#[test]
fn a_stored_pack_with_duplicates_still_launches() {
    let world = World::new();
    let profile =
        json!({ "refuse": [{ "path": "a" }, { "path": "a" }], "hosts": ["a.test", "a.test"] });
    let pack = world.install_script("#!/bin/sh\n", profile);
    world.pack().args(["verify", &pack]).run().ok();
    world.shell(&pack, "auto", &[], "true").run().ok();
}
