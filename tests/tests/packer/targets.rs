//! `linux-arm64`, and the catalogs that are older than it.

use std::fs;

use acpack_tests::binaries;
use serde_json::Value;

use crate::fixtures::{CatalogWorld, MANIFEST, native, tree};

const ORIGINAL: [&str; 3] = ["darwin-arm64", "darwin-x64", "linux-x64"];
const ALL: [&str; 4] = ["darwin-arm64", "darwin-x64", "linux-arm64", "linux-x64"];

/// A world with a copy of the catalog of format 1, whose provider `sample` has no `targets`.
fn format_1() -> CatalogWorld {
    let world = CatalogWorld::empty();
    let catalog = binaries::repository().join("tests/tests/packer/catalog-1");
    for path in tree(&catalog).keys() {
        let bytes = fs::read(catalog.join(path)).unwrap();
        world.write(&format!("catalog/{path}"), bytes);
    }
    world
}

fn built_targets(world: &CatalogWorld, provider: &str) -> Vec<String> {
    let build = format!("build --candidate-providers={provider} --target all --json");
    let built = world.run(&build).json();
    let target = |pack: &Value| pack["target"].as_str().unwrap().to_owned();
    built.as_array().unwrap().iter().map(target).collect()
}

#[test]
fn a_catalog_of_format_1_stays_current_and_locks_to_the_same_bytes() {
    let world = format_1();
    let lock = tree(&world.path("catalog/closures"));
    for command in [
        "lock sample --check --target all",
        "lock sample",
        "lock sample --target all",
        "gc",
    ] {
        world.run(command).ok();
        assert_eq!(tree(&world.path("catalog/closures")), lock, "{command}");
    }
    assert_eq!(built_targets(&world, "sample"), ORIGINAL);
}

#[test]
fn it_gains_arm_on_request_and_keeps_its_other_addresses() {
    let world = format_1();
    let before = world.run("lock sample --check --json").json();
    world.run("lock sample --target linux-arm64").ok();
    let after = world.run("lock sample --check --target all --json").json();
    for target in ORIGINAL {
        assert!(before["targets"][target].is_object());
        assert_eq!(after["targets"][target], before["targets"][target]);
    }
    world.run("lock sample").ok();
    assert_eq!(built_targets(&world, "sample"), ALL);
}

#[test]
fn a_manifest_that_tells_targets_apart_is_for_arm_only_if_it_names_it() {
    // The second source is for every target, and would find no first one on Arm.
    let world = CatalogWorld::new(&format!(
        "[[source]]\nname = \"outer\"\npath = \"data\"\nfile = \"data\"\ntargets = {ORIGINAL:?}\n\
         [[source]]\nname = \"inner\"\nfile = \"copy\"\nwithin = {{ source = \"outer\", member = \"data\" }}\n"
    ));
    world.write("catalog/manifests/demo/data", "data");
    world.write(
        "catalog/manifests/second/manifest.toml",
        "version = \"1\"\nfiles_of = \"demo\"\n[profile]\ncommand = \"agent\"\n",
    );
    for provider in ["demo", "second"] {
        world.run(&format!("lock {provider} --target all")).ok();
        assert_eq!(built_targets(&world, provider), ORIGINAL);
        world
            .run(&format!("lock {provider} --target linux-arm64"))
            .fails(1, "linux-arm64 is not among its targets");
    }

    world.edit(MANIFEST, "\"linux-x64\"", "\"linux-x64\", \"linux-arm64\"");
    world.run("lock demo --target all").ok();
    assert_eq!(built_targets(&world, "demo"), ALL);
}

#[test]
fn an_executable_for_one_linux_processor_is_refused_for_the_other() {
    for (own, other) in [("linux-arm64", "linux-x64"), ("linux-x64", "linux-arm64")] {
        let world = CatalogWorld::new("");
        world.add_file("agent", native(own));
        world.run(&format!("lock demo --target {own}")).ok();
        world
            .run(&format!("lock demo --target {other}"))
            .fails(1, &format!("is an executable for {own}, not for {other}"));
    }
}

#[test]
fn locking_one_target_names_those_that_it_leaves_stale() {
    let world = CatalogWorld::new("");
    let lock_one = || world.run("lock demo --target linux-x64");
    world.lock().ok();
    assert!(!lock_one().stderr.contains("earlier manifest"));
    world.add_file("more", "text");
    let note = lock_one().fails(0, "earlier manifest").stderr;
    assert!(
        note.contains("darwin-x64") && !note.contains("linux-x64"),
        "{note}"
    );
}
