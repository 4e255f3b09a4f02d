//! `pack gc`.

use std::{fs, path::PathBuf, thread};

use acpack_format::{Catalog, Digest, Store, Target, scratch};
use acpack_tests::{
    Run, World,
    acp::Client,
    mock::{Reply, Service},
};
use serde_json::json;

use crate::fixtures::{AGENT, add_provider, folder, stored, with_catalog};

/// Adds a provider whose one file is a download, and gives that file's place in the cache.
fn add_downloaded(world: &World, name: &str) -> PathBuf {
    let body = format!("{AGENT}# {name}\n");
    let digest = Digest::of(body.as_bytes());
    let url = Service::start(move |_| Reply {
        body: body.clone(),
        ..Reply::empty(200)
    })
    .url();
    let source =
        format!("name = 'agent'\nurls = ['{url}/agent']\nintegrity = '{digest}'\nfile = 'agent'");
    let manifest = format!("version = '1'\n[[source]]\n{source}\n[profile]\ncommand = 'agent'\n");
    world.write(&format!("catalog/manifests/{name}/manifest.toml"), manifest);
    with_catalog(world, &["lock", name]).run().ok();
    with_catalog(world, &["build", "--candidate-providers", name])
        .run()
        .ok();
    world.path(&format!("cache/acpack/downloads/sha256-{}", digest.hex()))
}

#[test]
fn it_removes_what_the_catalog_has_no_use_for_and_a_dry_run_removes_nothing() {
    let world = World::new();
    add_provider(&world, "everywhere");
    let needed = add_downloaded(&world, "current");
    let kept = world.install_tiny();
    let wanted = stored(&world);
    let stale = add_downloaded(&world, "retired");
    for folder in ["catalog/manifests/retired", "catalog/closures/retired"] {
        fs::remove_dir_all(world.path(folder)).unwrap();
    }
    world.write(
        &format!("store/{}/contents", folder(&Digest::of(b"").to_string())),
        "damaged",
    );
    let abandoned = ["store", "cache/acpack"]
        .map(|top| world.write(&format!("{top}/tmp/acpack.tmp.dead/part"), "x"));
    let foreign = world.write("cache/acpack/downloads/notes.txt", "mine");
    let before = stored(&world);

    let planned = with_catalog(&world, &["gc", "--dry-run", "--json", "--keep", &kept])
        .run()
        .json();
    assert_eq!(planned["packs"].as_array().unwrap().len(), 2);
    assert_eq!(planned["downloads"][0]["path"], json!(stale));
    assert_eq!(stored(&world), before);
    assert!(stale.exists());
    assert!(abandoned.iter().all(|path| path.exists()));

    let said = with_catalog(&world, &["gc", "--keep", &kept]).run().ok();
    assert!(said.contains("removed retired 1"), "{said}");
    assert!(said.contains("(packs: 2, downloads: 1)"), "{said}");
    assert_eq!(stored(&world), wanted);
    assert!(needed.exists());
    assert!(foreign.exists());
    assert!(!stale.exists());
    assert!(!abandoned.iter().any(|path| path.exists()));
}

#[test]
fn a_pack_stays_for_as_long_as_a_session_is_bound_to_it() {
    let world = World::new();
    let address = world.install_tiny();
    world
        .shell(&address, "auto", &["--session", "kept"], "true")
        .run()
        .ok();
    world.write("state/sessions/.DS_Store", "");
    world.pack().arg("gc").run().ok();
    world
        .shell(&address, "auto", &["--session", "kept"], "true")
        .run()
        .ok();
    world.write("state/sessions/kept/session.json", "{");
    world.pack().arg("gc").run().fails(1, "nothing was removed");
    std::fs::remove_file(world.path("state/sessions/kept/session.json")).unwrap();
    world.pack().arg("gc").run().fails(1, "nothing was removed");
    world
        .launcher()
        .args(["sessions", "remove", "kept"])
        .run()
        .ok();
    world.pack().arg("gc").run().ok();
    assert!(stored(&world).is_empty());
}

#[test]
fn the_built_in_catalogs_packs_stay_beside_another_catalog() {
    let world = World::new();
    add_provider(&world, "own");
    let pi = Catalog::BuiltIn
        .resolve(&"pi".parse().unwrap(), Target::DarwinX64)
        .unwrap()
        .to_string();
    world.write(&format!("store/{}/contents", folder(&pi)), "");
    with_catalog(&world, &["gc"]).run().ok();
    assert!(stored(&world).contains(&pi));
}

#[test]
fn a_catalog_that_cannot_be_read_removes_nothing() {
    let world = World::new();
    let address = world.install_tiny();
    with_catalog(&world, &["gc"])
        .run()
        .fails(1, "nothing was removed");
    world.write(
        "catalog/manifests/one/manifest.toml",
        "version = '1'\n[profile]\ncommand = 'agent'\n",
    );
    world.write("catalog/closures/one/pins.toml", "<<<<<<< HEAD");
    with_catalog(&world, &["gc"]).run().fails(1, "pins.toml");
    assert_eq!(stored(&world), [address]);
}

#[test]
fn a_running_launch_outlives_its_pack() {
    let world = World::new();
    let script = "echo started; read line; \"$ACPACK_ROOT/agent\"";
    let mut launch = Client::start(&mut world.shell(&world.install_tiny(), "auto", &[], script));
    assert_eq!(launch.wire.next_line().unwrap(), "started");
    world.pack().arg("gc").run().ok();
    assert!(stored(&world).is_empty());
    launch.wire.send_line("go on");
    assert_eq!(launch.wire.next_line().unwrap(), "tiny");
    assert_eq!(launch.end(), Some(0));
}

#[test]
fn builds_go_on_beside_it() {
    let world = World::new();
    add_downloaded(&world, "busy");
    let store = Store::new(world.path("store"));
    let address = stored(&world)[0].parse().unwrap();
    thread::scope(|scope| {
        let builds = scope.spawn(|| {
            for _ in 0..10 {
                store.remove(address).unwrap();
                let build = ["build", "--offline", "--candidate-providers=busy"];
                with_catalog(&world, &build).run().ok();
            }
        });
        while !builds.is_finished() {
            with_catalog(&world, &["gc"]).run().ok();
        }
    });
    with_catalog(&world, &["verify", "busy"]).run().ok();
}

#[test]
fn pins_that_are_empty_or_misplaced_remove_nothing() {
    let world = World::new();
    add_provider(&world, "used");
    add_provider(&world, "other");
    let before = stored(&world);
    let pins = world.read("catalog/closures/used/pins.toml");
    let remove = |folder: &str| scratch::remove_tree(&world.path(folder)).unwrap();
    remove("catalog/manifests");
    remove("catalog/closures/used");
    for (top, rest, text) in [
        ("closures/used", "/pins.toml", ""),
        ("closures/used", "/pin.toml", &pins),
        ("closures/used", "/used/pins.toml", &pins),
        ("closures/Used Pack", "/pins.toml", &pins),
        ("closures/pins.toml", "", &pins),
        ("closures/used.toml", "", &pins),
        ("manifests/used", "/pins.toml", &pins),
        ("pins.toml", "", &pins),
    ] {
        world.write(&format!("catalog/{top}{rest}"), text);
        with_catalog(&world, &["gc"]).run().fails(1, top);
        remove(&format!("catalog/{top}"));
    }
    remove("catalog/closures/other");
    with_catalog(&world, &["gc"]).run().fails(1, "pins no pack");
    assert_eq!(stored(&world), before);

    world.write("catalog/closures/used/pins.toml", &pins);
    world.write("catalog/closures/.DS_Store", "");
    with_catalog(&world, &["gc"]).run().ok();
    assert_eq!(stored(&world).len(), before.len() / 2);
}
