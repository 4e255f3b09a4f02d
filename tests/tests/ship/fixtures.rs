//! Small packs and catalogs, and what `.ci/setup-images` made.

use std::{env, fs, path::PathBuf, process::Command};

use acpack_format::{Digest, Store};
use acpack_tests::{Run, World, binaries};
use serde_json::json;

pub const AGENT: &str = "#!/bin/sh\necho tiny\n";

pub fn pack(world: &World, arguments: &[&str]) -> Command {
    let mut pack = world.pack();
    pack.args(arguments);
    pack
}

pub fn stored(world: &World) -> Vec<String> {
    Store::new(world.path("store"))
        .addresses()
        .unwrap()
        .iter()
        .map(Digest::to_string)
        .collect()
}

/// A pack's folder, relative to a store.
pub fn folder(address: &str) -> String {
    Store::relative_folder(address.parse().unwrap())
        .display()
        .to_string()
}

/// Stores a pack whose archive has several frames.
pub fn install_large(world: &World) -> String {
    let mut block = vec![0; 100_003];
    fastrand::Rng::with_seed(6).fill(&mut block);
    world.install(
        json!({ "command": "agent" }),
        &[("agent", AGENT.as_bytes()), ("data", &block.repeat(220))],
    )
}

/// Adds a provider of one script to the world's `catalog`, for every target.
pub fn add_provider(world: &World, name: &str) {
    world.write(&format!("catalog/manifests/{name}/files/agent"), AGENT);
    world.write(
        &format!("catalog/manifests/{name}/manifest.toml"),
        "version = \"1\"\n[profile]\ncommand = \"agent\"\n",
    );
    with_catalog(world, &["lock", name, "--target=all"])
        .run()
        .ok();
    let build = ["build", "--target=all", "--candidate-providers", name];
    with_catalog(world, &build).run().ok();
}

pub fn with_catalog(world: &World, arguments: &[&str]) -> Command {
    let mut pack = pack(world, arguments);
    pack.env("ACPACK_CATALOG", world.path("catalog"));
    pack
}

/// Launches a pack of [`AGENT`], and sees it answer.
#[track_caller]
pub fn assert_launches(world: &World, address: &str) {
    let mut launcher = world.shell(address, "auto", &[], "\"$ACPACK_ROOT/agent\"");
    assert_eq!(launcher.run().ok(), "tiny\n");
}

pub fn target_folder() -> PathBuf {
    binaries::repository().join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// The path of something that `.ci/setup-images` made.
pub fn prepared(name: &str) -> PathBuf {
    let path = target_folder().join("images").join(name);
    assert!(
        path.exists(),
        "this test cannot run here: run .ci/setup-images, which makes {}",
        path.display()
    );
    path
}

/// Builds the release archive into the world, and gives its path.
pub fn release_archive(world: &World) -> PathBuf {
    let script = binaries::repository().join("scripts/release-archive");
    let printed = binaries::building(script)
        .arg(world.path("dist"))
        .run()
        .ok();
    fs::canonicalize(printed.trim()).unwrap()
}
