//! No wrong byte runs.

use std::{
    fs,
    os::unix::fs::{FileExt, PermissionsExt},
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use acpack_format::{Description, Digest, Store, Target, stored::PARTS};
use acpack_tests::{MODES, Outcome, Run, World};
use serde_json::json;

const LARGE: usize = (3 << 20) + 5;
const SHOW: &str = "cd $ACPACK_ROOT && cat agent large lib/empty lib/small | { sha256sum 2>/dev/null || shasum -a 256; }";

/// Gives the address, and what [`SHOW`] prints for the right bytes.
fn install(world: &World, seed: u64) -> (String, String) {
    let mut large = vec![0; LARGE];
    fastrand::Rng::with_seed(seed).fill(&mut large);
    let files: [(&str, &[u8]); 4] = [
        ("agent", b"#!/bin/sh\n"),
        ("large", &large),
        ("lib/empty", b""),
        ("lib/small", b"x"),
    ];
    let shown = format!(
        "{}  -\n",
        Digest::of(&files.map(|(_, bytes)| bytes).concat()).hex()
    );
    (world.install(json!({"command": "agent"}), &files), shown)
}

fn part(world: &World, address: &str, name: &str) -> PathBuf {
    let path = Store::new(world.path("store"))
        .folder(address.parse().unwrap())
        .join(name);
    let _ = fs::set_permissions(&path, fs::Permissions::from_mode(0o644));
    path
}

#[track_caller]
fn assert_nothing_ran(outcome: Outcome, world: &World) {
    assert_eq!(
        (
            outcome.refused("pack-damaged").stdout.as_str(),
            world.launch_folders()
        ),
        ("", 0)
    );
}

#[test]
fn a_flipped_missing_or_extra_byte_anywhere_refuses() {
    for mode in MODES {
        let world = World::new();
        let (pack, shown) = install(&world, 1);
        let launch = || world.shell(&pack, mode, &[], SHOW).run();
        for name in PARTS {
            let (path, mut random) = (part(&world, &pack, name), fastrand::Rng::with_seed(2));
            let whole = fs::read(&path).unwrap();
            let mut versions = vec![
                whole[1..].to_vec(),
                whole[..whole.len() - 1].to_vec(),
                [&whole[..], b"\n"].concat(),
            ];
            let anywhere = [(); 4].map(|()| random.usize(..whole.len()));
            for at in [0, whole.len() - 1].into_iter().chain(anywhere) {
                versions.push(whole.clone());
                versions.last_mut().unwrap()[at] ^= 1 << random.u8(..8);
            }
            for version in versions {
                fs::write(&path, version).unwrap();
                assert_nothing_ran(launch(), &world);
            }
            fs::remove_file(&path).unwrap();
            assert_nothing_ran(launch(), &world);
            nix::unistd::mkfifo(&path, nix::sys::stat::Mode::S_IRWXU).unwrap();
            assert_nothing_ran(launch(), &world);
            fs::remove_file(&path).unwrap();
            fs::write(&path, whole).unwrap();
        }
        assert_eq!(launch().ok(), shown);
        fs::write(part(&world, &pack, "extra"), "x").unwrap();
        assert_nothing_ran(launch(), &world);
    }
}

fn write_catalog(world: &World, address: &str, status: &str) {
    world.write(
        "catalog/manifests/test/manifest.toml",
        format!("status = \"{status}\"\n"),
    );
    let host = Target::host().unwrap();
    let pin = format!(
        "[targets.{host}]\naddress = \"{address}\"\nclosure = \"{address}\"\nprofile = \"{address}\"\n"
    );
    world.write("catalog/closures/test/pins.toml", pin);
}

#[test]
fn another_self_consistent_pack_in_its_place_refuses() {
    for mode in MODES {
        let world = World::new();
        let ((pinned, shown), (other, _)) = (install(&world, 1), install(&world, 2));
        write_catalog(&world, &pinned, "qualified");
        let by_name = || {
            world
                .shell("test", mode, &["--catalog", "../catalog"], SHOW)
                .run()
        };
        assert_eq!(by_name().ok(), shown);
        for name in PARTS {
            fs::copy(part(&world, &other, name), part(&world, &pinned, name)).unwrap();
        }
        assert_nothing_ran(by_name(), &world);
        assert_nothing_ran(world.shell(&pinned, mode, &[], SHOW).run(), &world);
    }
}

#[test]
fn a_store_rewritten_during_admission_gives_a_refusal_or_the_right_bytes() {
    for mode in MODES {
        let world = World::new();
        let (pack, shown) = install(&world, 1);
        let path = part(&world, &pack, "contents");
        let (whole, contents) = (
            fs::read(&path).unwrap(),
            fs::File::options().write(true).open(&path).unwrap(),
        );
        let done = AtomicBool::new(false);
        let outcomes = thread::scope(|scope| {
            scope.spawn(|| {
                while !done.load(Ordering::Relaxed) {
                    for byte in [!whole[LARGE / 2], whole[LARGE / 2]] {
                        contents.write_all_at(&[byte], LARGE as u64 / 2).unwrap();
                        thread::sleep(std::time::Duration::from_micros(200));
                    }
                }
            });
            let outcomes: Vec<_> = (0..40)
                .map(|_| world.shell(&pack, mode, &[], SHOW).run())
                .collect();
            done.store(true, Ordering::Relaxed);
            outcomes
        });
        let (ran, refused): (Vec<_>, Vec<_>) = outcomes
            .into_iter()
            .partition(|outcome| outcome.code == Some(0));
        assert!(!refused.is_empty(), "the rewriting never met admission");
        ran.into_iter()
            .for_each(|outcome| assert_eq!(outcome.stdout, shown));
        refused
            .into_iter()
            .for_each(|outcome| assert_nothing_ran(outcome, &world));
    }
}

#[test]
fn the_pin_comes_from_the_catalog_or_the_caller() {
    let world = World::new();
    let (pack, _) = install(&world, 1);
    write_catalog(&world, &pack, "qualified");
    fs::rename(
        world.path("catalog/manifests"),
        world.path("workspace/manifests"),
    )
    .unwrap();
    fs::rename(
        world.path("catalog/closures"),
        world.path("workspace/closures"),
    )
    .unwrap();
    world
        .shell("test", "auto", &[], "true")
        .run()
        .refused("pack-unknown");
    world
        .shell("pi", "auto", &[], "true")
        .run()
        .refused("pack-missing")
        .refused("--candidate-providers=pi");
    world
        .shell("pi", "auto", &["--store", "../my store"], "true")
        .run()
        .refused("--store '../my store'");
    world
        .shell("sha256:12", "auto", &[], "true")
        .run()
        .fails(2, "64 hex digits");
    world
        .shell(&"ab".repeat(32), "auto", &[], "true")
        .run()
        .fails(2, "write sha256:abab");
}

#[test]
fn the_receipt_has_the_status_that_the_catalog_gives_this_address() {
    let world = World::new();
    let ((pinned, _), (other, _)) = (install(&world, 1), install(&world, 2));
    write_catalog(&world, &pinned, "qualified");
    for (pack, status) in [
        ("test", "qualified"),
        (&pinned, "qualified"),
        (&other, "candidate"),
    ] {
        let options = [
            "exec",
            pack,
            "--catalog",
            "../catalog",
            "--events-fd",
            "3",
            "--",
            "true",
        ];
        world.launcher_with("3>../events").args(options).run().ok();
        assert_eq!(world.events()[0]["status"], status);
    }
}

#[test]
fn another_targets_pack_is_refused_by_name() {
    let world = World::new();
    let (pack, _) = install(&world, 1);
    let path = part(&world, &pack, "pack.json");
    let target = if Target::host().unwrap() == Target::DarwinX64 {
        Target::DarwinArm64
    } else {
        Target::DarwinX64
    };
    let description = Description {
        target,
        ..serde_json::from_slice(&fs::read(&path).unwrap()).unwrap()
    };
    fs::write(&path, description.to_json()).unwrap();
    fs::rename(
        path.parent().unwrap(),
        Store::new(world.path("store")).folder(description.address()),
    )
    .unwrap();
    world
        .shell(&description.address().to_string(), "auto", &[], "true")
        .run()
        .refused(&format!("is for {target}"));
}
