//! A catalog of the user's own: copies of built-in providers, changes to a profile, and pins without a manifest.

use acpack_format::{Catalog, Target};
use acpack_tests::{Run, binaries};

use crate::{
    build::built_from_a_download,
    fixtures::{CatalogWorld, MANIFEST, PROFILE, tree},
};

const HOSTS: &str = "[profile]\nhosts = [\"example.com\"]";

#[test]
fn every_built_in_provider_is_copied_with_a_current_lock_and_no_download() {
    let world = CatalogWorld::empty();
    for original in Catalog::BuiltIn.providers().unwrap() {
        let copied = world
            .cli(&format!("add my-{original} --from {original} --json"))
            .env("PATH", "")
            .run()
            .json();
        let pins = Catalog::BuiltIn.pins(&original).unwrap().targets;
        assert_eq!(copied["targets"].as_object().unwrap().len(), pins.len());
        for (target, pin) in &pins {
            let own = &copied["targets"][target.to_string()];
            assert_eq!(own["closure"], pin.closure.to_string(), "{original}");
            assert_eq!(own["profile"], pin.profile.to_string(), "{original}");
            assert_ne!(own["address"], pin.address.to_string());
        }
        // The build gets as far as its first download only if the pins fit the manifest.
        world
            .run(&format!(
                "build --offline --candidate-providers=my-{original}"
            ))
            .fails(1, "run once without --offline");

        let manifest = format!("catalog/manifests/my-{original}/manifest.toml");
        world.edit(&manifest, "\n[profile]\n", "\n[profile]\nversion = 7\n");
        let lock = format!("lock my-{original} --json");
        let locked = world.cli(&lock).env("PATH", "").run().json();
        assert_ne!(locked["targets"], copied["targets"]);
    }
    assert!(!world.path("cache/acpack/downloads").exists());
}

#[test]
fn a_copy_under_the_same_name_is_the_same_provider() {
    let world = CatalogWorld::empty();
    world.run("add pi --from pi").ok();
    for folder in ["manifests/pi", "closures/pi"] {
        let copy = tree(&world.path("catalog").join(folder));
        assert_eq!(copy, tree(&binaries::repository().join(folder)));
    }
    world.run("add pi --from pi").fails(1, "exists already");
    world
        .run("add other --from pie")
        .fails(1, "They are: claude");
    world
        .run("add other --from pi -- agent")
        .fails(2, "cannot be used with");
    world
        .run("add other --from pi --exclude a")
        .fails(2, "cannot be used with");
    world.write("catalog/manifests/other/files/mine", "kept");
    world
        .run("add other --from pi")
        .fails(1, "has files already");
    assert_eq!(world.read("catalog/manifests/other/files/mine"), "kept");
}

#[test]
fn a_change_to_the_profile_locks_and_builds_from_the_stored_pack() {
    let (world, server, first) = built_from_a_download();
    world.edit(MANIFEST, "[profile]", HOSTS);
    let second = world.lock_and_build();
    assert_ne!(first, second);
    assert_eq!(server.requests().len(), 1);
    assert_eq!(world.files("demo")["data"], "payload");
    let diff = world.run(&format!("diff {first} demo")).ok();
    assert!(
        diff.contains("+ hosts") && diff.contains("files: no change"),
        "{diff}"
    );
    world.run("lock demo --check").ok();
}

#[test]
fn a_damaged_pack_lends_no_files() {
    let (world, server, first) = built_from_a_download();
    let contents = format!("store/v1/{}/contents", &first[7..]);
    let damaged = world.read(&contents).replace("payload", "PAYLOAD");
    world.remove(&contents);
    world.write(&contents, damaged);
    world.edit(MANIFEST, "[profile]", HOSTS);
    world.lock_and_build();
    assert_eq!(world.files("demo")["data"], "payload");
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn a_change_to_the_profile_hides_no_other_change() {
    let (world, _server, _) = built_from_a_download();
    world.edit(MANIFEST, "[profile]", HOSTS);
    world.add_file("notes", "new");
    world.lock_and_build();
    assert_eq!(world.files("demo")["notes"], "new");

    // Each command must be in the pack, also where the files are another provider's.
    let second = format!("version = \"1\"\nfiles_of = \"demo\"\n{PROFILE}");
    world.write("catalog/manifests/second/manifest.toml", second);
    world.run("lock second").ok();
    world.edit(
        "catalog/manifests/second/manifest.toml",
        "\"agent\"",
        "\"absent\"",
    );
    world.run("lock second").fails(1, "there is no absent");
    world.edit(
        MANIFEST,
        "[profile]",
        "[profile]\nterminal.command = \"absent\"",
    );
    world.lock().fails(1, "there is no absent");
}

#[test]
fn pins_alone_are_enough_to_launch_and_keep_a_pack() {
    let world = CatalogWorld::new("");
    let host = Target::host().unwrap();
    world.run(&format!("lock demo --target {host}")).ok();
    let address = world.lock_and_build();
    world.remove("catalog/manifests");
    world.remove("catalog/closures/demo/files.toml");
    let launch = |pack: &str| {
        let mut launcher = world.shell(pack, "auto", &[], "\"$ACPACK_ROOT/agent\"");
        launcher.env("ACPACK_CATALOG", world.path("catalog")).run()
    };
    for command in ["gc", "verify demo", "show demo", "sbom demo", "build"] {
        world.run(command).ok();
    }
    assert_eq!(launch("demo").ok(), "agent\n");
    assert_eq!(launch(&address).ok(), "agent\n");
    assert_eq!(world.stored()[0]["status"], "candidate");

    launch("other").refused("has no provider other; it has: demo");
    for command in [
        "build --candidate-providers=demo",
        "lock demo",
        "upgrade demo",
    ] {
        world
            .run(command)
            .fails(1, "has pins for demo but no manifest");
    }
    let other = Target::ALL
        .into_iter()
        .find(|&target| target != host)
        .unwrap();
    world
        .run(&format!("show demo --target {other}"))
        .fails(1, "lock that target where the manifest is");
    world.remove("store");
    world.run("show demo").fails(1, "pull or import it");
}

#[test]
fn a_folder_with_neither_manifest_nor_pins_is_no_provider() {
    let world = CatalogWorld::new("");
    world.write("catalog/manifests/notes/todo", "text");
    world
        .run("lock notes")
        .fails(1, "has no provider notes; it has: demo.");
}
