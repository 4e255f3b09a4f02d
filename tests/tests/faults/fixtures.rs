//! A tiny provider, commands under resource limits, and checks of what a fault left behind.

use std::{fs, path::PathBuf, process::Command, time::Duration};

use acpack_format::Store;
use acpack_tests::{Run, World, eventually};
use rustix::process::Pid;

pub const TIMEOUT: Duration = Duration::from_secs(60);
pub const HUGE: u64 = 40 << 30;
pub const MANIFEST: &str = "catalog/manifests/tiny/manifest.toml";
pub const BUILD: [&str; 2] = ["build", "--candidate-providers=tiny"];

pub fn pack(world: &World, arguments: &[&str]) -> Command {
    let mut pack = world.pack();
    pack.args(arguments)
        .env("ACPACK_CATALOG", world.path("catalog"));
    pack
}

/// Writes the provider `tiny`, with `more` at the end of its manifest.
pub fn write_provider(world: &World, more: &str) {
    world.write(
        "catalog/manifests/tiny/files/agent",
        "#!/bin/sh\necho tiny\n",
    );
    world.write(
        MANIFEST,
        format!("version = '1'\nprofile.command = 'agent'\n{more}"),
    );
}

/// `command`, run by another program that takes it as its last arguments.
pub fn under(world: &World, wrapper: &[&str], command: &Command) -> Command {
    let mut outer = world.command(wrapper[0]);
    outer
        .args(&wrapper[1..])
        .arg(command.get_program())
        .args(command.get_args());
    for (name, value) in command.get_envs() {
        if let Some(value) = value {
            outer.env(name, value);
        }
    }
    outer
}

/// `command` with little memory and little time.
///
/// The tight limit is on processor time, because other work on the machine does not use that up.
pub fn capped(world: &World, command: &Command) -> Command {
    capped_at(world, &["timeout", "120", "prlimit", "--cpu=10"], command)
}

/// Like [`capped`], for a limit that an unoptimised build takes seconds to reach.
pub fn capped_with_more_time(world: &World, command: &Command) -> Command {
    capped_at(world, &["prlimit", "--cpu=90"], command)
}

fn capped_at(world: &World, prlimit: &[&str], command: &Command) -> Command {
    let wrapper = [prlimit, &["--data=400000000", "--core=0"]].concat();
    let mut capped = under(world, &wrapper, command);
    capped.env("RAYON_NUM_THREADS", "2");
    capped
}

/// Makes a file huge, with a hole that takes no room.
pub fn inflate(world: &World, path: &str, size: u64) {
    let start = fs::read(world.path(path)).unwrap_or_default();
    let _ = fs::remove_file(world.path(path));
    let path = world.write(path, start);
    let file = fs::File::options().write(true).open(path).unwrap();
    file.set_len(size).unwrap();
}

/// The stored packs, each of which must verify.
#[track_caller]
pub fn verified(world: &World) -> Vec<String> {
    let store = Store::new(world.path("store"));
    let mut addresses = Vec::new();
    for address in store.addresses().unwrap() {
        store.open(address).unwrap().verify().unwrap();
        addresses.push(address.to_string());
    }
    addresses
}

/// The working folders anywhere in the world.
pub fn leftovers(world: &World) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for entry in walkdir::WalkDir::new(world.root()).into_iter().flatten() {
        let name = entry.file_name().to_string_lossy();
        if name.starts_with("acpack.tmp.") && entry.file_type().is_dir() {
            folders.push(entry.into_path());
        }
    }
    folders
}

/// Launches the pack and waits until the leftovers are gone.
///
/// A launch sweeps only while it runs, so its input is held open until then.
#[track_caller]
pub fn launch_and_sweep(world: &World, address: &str) {
    let mut launcher = world.shell(address, "auto", &[], "cat");
    let (input, held) = std::io::pipe().unwrap();
    let before = leftovers(world);
    let mut child = launcher.stdin(input).spawn().unwrap();
    eventually(TIMEOUT, "the leftovers are swept", || {
        !before.iter().any(|path| path.exists())
    });
    drop(held);
    assert!(child.wait().unwrap().success());
}

pub fn lock(world: &World) {
    pack(world, &["lock", "tiny"]).run().ok();
}

pub fn first_child(parent: Pid) -> Option<Pid> {
    let children = fs::read_to_string(format!("/proc/{parent}/task/{parent}/children")).ok()?;
    let first = children.split(' ').next()?;
    Pid::from_raw(first.parse().ok()?)
}
