use std::{fs, path::PathBuf, process::Command, time::Duration};

use acpack_format::Store;
use acpack_tests::{Run, World, eventually};
use nix::unistd::Pid;

pub const PATIENCE: Duration = Duration::from_secs(60);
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
    outer.envs(
        command
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    outer
}

/// Processor time, which other work on the machine does not use up.
pub fn capped(world: &World, command: &Command) -> Command {
    let mut capped = under(
        world,
        &[
            "timeout",
            "120",
            "prlimit",
            "--data=400000000",
            "--cpu=10",
            "--core=0",
        ],
        command,
    );
    capped.env("RAYON_NUM_THREADS", "2");
    capped
}

/// Makes a file huge, with a hole that takes no room.
pub fn inflate(world: &World, path: &str, size: u64) {
    let start = fs::read(world.path(path)).unwrap_or_default();
    let _ = fs::remove_file(world.path(path));
    fs::File::options()
        .write(true)
        .open(world.write(path, start))
        .unwrap()
        .set_len(size)
        .unwrap();
}

/// The stored packs, each of which must verify.
#[track_caller]
pub fn verified(world: &World) -> Vec<String> {
    let store = Store::new(world.path("store"));
    let verify = |address| {
        store
            .open(address)
            .and_then(|pack| pack.verify())
            .map(|_| address.to_string())
    };
    store
        .addresses()
        .unwrap()
        .into_iter()
        .map(verify)
        .collect::<Result<_, _>>()
        .unwrap()
}

/// The working folders anywhere in the world.
pub fn leftovers(world: &World) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(world.root()).into_iter().flatten();
    let ours = entries.filter(|entry| {
        entry
            .file_name()
            .to_string_lossy()
            .starts_with("acpack.tmp.")
    });
    ours.filter(|entry| entry.file_type().is_dir())
        .map(walkdir::DirEntry::into_path)
        .collect()
}

/// A launch sweeps only while it runs, so this one lasts until nothing is left but its own folder.
#[track_caller]
pub fn launch_and_sweep(world: &World, address: &str) {
    let mut launcher = world.shell(address, "auto", &[], "cat");
    let (input, held) = std::io::pipe().unwrap();
    let before = leftovers(world);
    let mut child = launcher.stdin(input).spawn().unwrap();
    eventually(PATIENCE, "the leftovers are swept", || {
        !before.iter().any(|path| path.exists())
    });
    drop(held);
    assert!(child.wait().unwrap().success());
}

pub fn lock(world: &World) {
    pack(world, &["lock", "tiny"]).run().ok();
}

pub fn pid(id: u32) -> Pid {
    Pid::from_raw(id.cast_signed())
}

pub fn first_child(parent: Pid) -> Option<Pid> {
    let children = fs::read_to_string(format!("/proc/{parent}/task/{parent}/children")).ok()?;
    children.split(' ').next()?.parse().ok().map(Pid::from_raw)
}
