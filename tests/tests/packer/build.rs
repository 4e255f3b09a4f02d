//! Locking, building, and what keeps an address the same.

use std::{fs, os::unix::fs::PermissionsExt};

use acpack_format::Digest;
use acpack_tests::{
    Run, binaries,
    mock::server::{Server, ok},
};

use crate::{
    fixtures::{CatalogWorld, MANIFEST, PROFILE, SCRIPT, download_source, names, native},
    tarball::Tar,
};

#[test]
fn the_address_depends_on_no_umask_locale_path_line_end_or_thread_count() {
    let mut archive = Tar::default();
    for index in 0..200 {
        archive = archive.file(&format!("Dir{}/É{index}", index % 7), "x".repeat(index));
    }
    let archive = archive.gzip();
    let first = CatalogWorld::with_archive(&archive, "");
    let second = CatalogWorld::with_archive(&archive, "");
    first.add_file("notes.txt", "one\ntwo\n");
    let address = first.lock_and_build();

    let agent = second.add_file("agent", SCRIPT.replace('\n', "\r\n"));
    fs::set_permissions(agent, fs::Permissions::from_mode(0o600)).unwrap();
    let notes = second.add_file("notes.txt", "one\r\ntwo\r\n");
    fs::set_permissions(notes, fs::Permissions::from_mode(0o777)).unwrap();
    let manifest = second.read(MANIFEST).replace('\n', "\r\n");
    second.write(MANIFEST, format!("\u{feff}{manifest}"));
    let mut shell = second.command("sh");
    shell.args([
        "-c",
        "umask 077; \"$0\" lock demo >&2 && \"$0\" build --candidate-providers=demo --json",
    ]);
    shell
        .arg(binaries::folder().join("pack"))
        .env("ACPACK_CATALOG", second.path("catalog"));
    shell.envs([
        ("LC_ALL", "tr_TR.UTF-8"),
        ("TZ", "Asia/Tokyo"),
        ("RAYON_NUM_THREADS", "1"),
    ]);
    assert_eq!(shell.run().json()[0]["address"], address);
    assert_eq!(
        first.read("catalog/closures/demo/files.toml"),
        second.read("catalog/closures/demo/files.toml")
    );
}

#[test]
fn a_lock_counts_however_a_checkout_saved_it() {
    let world = CatalogWorld::new("");
    let address = world.lock_and_build();
    for file in ["pins.toml", "files.toml"].map(|file| format!("catalog/closures/demo/{file}")) {
        let text = world.read(&file).replace('\n', " \r\n");
        world.write(&file, format!("\u{feff}{}", text.trim_end()));
    }
    world.remove("store");
    assert_eq!(world.build().json()[0]["address"], address);
    world.run("lock demo --check").ok();
}

#[test]
fn a_probe_says_when_it_leaves_out_an_edit() {
    let world = CatalogWorld::new("");
    world.lock_and_build();
    assert!(!world.run("probe demo").stderr.contains("pack lock"));
    world.add_file("agent", "#!/bin/sh\n");
    world
        .run("probe demo")
        .fails(1, "without your edits; run: pack lock demo");
}

#[test]
fn a_mismatch_names_the_files_and_publishes_nothing() {
    let world = CatalogWorld::new("");
    world.add_file("changed", "1");
    let removed = world.add_file("removed", "1");
    world.lock().ok();
    world.add_file("changed", "2");
    world.add_file("new", "1");
    fs::remove_file(removed).unwrap();
    for outcome in [world.build(), world.run("lock demo --check")] {
        let stderr = outcome
            .fails(1, "changed: changed")
            .fails(1, "added: new")
            .fails(1, "missing: removed")
            .stderr;
        assert!(!stderr.contains(": agent"), "{stderr}");
        assert!(stderr.contains("pack lock demo"), "{stderr}");
    }
    assert!(world.stored().is_empty());
}

#[test]
fn a_stored_pack_does_not_hide_a_stale_lock() {
    let world = CatalogWorld::new("");
    world.lock_and_build();
    world.add_file("agent", "#!/bin/sh\n");
    world.build().fails(1, "changed: agent");
    world.lock_and_build();
    world.edit(
        MANIFEST,
        "[profile]",
        "[profile]\nhosts = [\"example.com\"]",
    );
    world.build().fails(1, "the profile is not the pinned one");
    world
        .run("lock demo --check")
        .fails(1, "the profile has changed");
}

#[test]
fn check_passes_on_a_current_lock_whatever_the_comments_and_status() {
    let world = CatalogWorld::new("");
    world.run("lock demo --check").fails(1, "it is not locked");
    assert!(!world.path("catalog/closures").exists());
    world.lock().ok();
    world.write_manifest("# A remark.\nstatus = \"qualified\"");
    world.run("lock demo --check").ok();
}

/// A world whose `demo` is built from one download, and the server of that download.
pub fn built_from_a_download() -> (CatalogWorld, Server, String) {
    let archive = Tar::default().file("data", "payload").gzip();
    let served = archive.clone();
    let server = Server::start(move |_| ok(&served));
    let world = CatalogWorld::new(&download_source(&[format!("{}/a", server.url)], &archive));
    let address = world.lock_and_build();
    world.remove("cache");
    (world, server, address)
}

#[test]
fn a_stored_pack_is_verified_without_network_or_cache_and_a_damaged_one_is_rebuilt() {
    let (world, server, address) = built_from_a_download();
    assert_eq!(world.build().json()[0]["reused"], true);
    assert_eq!(server.requests().len(), 1);

    let contents = format!("store/v1/{}/contents", &address[7..]);
    let damaged = world.read(&contents).replace("payload", "PAYLOAD");
    world.remove(&contents);
    world.write(&contents, damaged);
    world.run("verify").fails(1, "data does not match");
    world
        .cli("extract demo")
        .arg(world.path("out"))
        .run()
        .fails(1, "data does not match");
    assert!(!world.path("out").exists());
    assert_eq!(world.build().json()[0]["reused"], false);
    world.run("verify demo").ok();
}

#[test]
fn a_bare_build_takes_the_qualified_and_lists_the_candidates() {
    let world = CatalogWorld::new("");
    world.lock().ok();
    let listing = world.run("build --candidate-providers=").ok();
    assert!(listing.contains("demo"));
    assert!(world.stored().is_empty());
    world
        .run("build --candidate-providers=dmeo")
        .fails(1, "it has: demo");
    world
        .run("build demo")
        .fails(2, "--candidate-providers=NAME");
    world.write_manifest("status = \"qualified\"");
    let built = world
        .run("build --json --target darwin-x64,linux-x64")
        .json();
    assert_eq!(built.as_array().unwrap().len(), 2);
    world.run("build --target all").ok();
    let stored = world.stored();
    let statuses: Vec<_> = stored.iter().map(|pack| &pack["status"]).collect();
    assert_eq!(statuses, ["qualified"; 3]);
}

#[test]
fn a_patch_is_pinned_before_and_after() {
    let patch = |pins: &str, find: &str| {
        format!(
            "[[patch]]\npath = \"code.js\"\n{pins}\n\
             [[patch.edit]]\nfind = \"{find}\"\nreplace = \"safe\"\n"
        )
    };
    let pins = format!(
        "before = \"{}\"\n  after = \"{}\"",
        Digest::of(b"run(risky)"),
        Digest::of(b"run(safe)")
    );
    let world = CatalogWorld::new(&patch("", "risky"));
    world.add_file("code.js", "run(risky)");
    world.lock().fails(1, &pins).fails(1, "manifest.toml:2:");
    world.write_manifest(&patch(&pins, "r"));
    world.lock().fails(1, "occurs 2 times");
    world.write_manifest(&patch(&pins, "isky"));
    world.lock().fails(1, "does not have the pins");
    world.write_manifest(&patch(&pins, "risky"));
    world.lock_and_build();
    assert_eq!(world.files("demo")["code.js"], "run(safe)");
    world.add_file("code.js", "new(risky)");
    world.lock().fails(1, "review the patch");
}

#[test]
fn exclusions_and_executables_go_by_pattern() {
    let world = CatalogWorld::new("exclude = [\"*.map\", \"docs/\"]\nexecutable = [\"helper\"]");
    for path in [
        "a.map",
        "lib/b.map",
        "array.map/index.js",
        "docs/deep/page",
        "lib/docs/page",
        "lib/helper",
    ] {
        world.add_file(path, "x");
    }
    world.lock_and_build();
    let files = world.files("demo");
    assert_eq!(
        names(&files),
        ["agent", "array.map/index.js", "lib/docs/page", "lib/helper"]
    );
    assert_eq!(files["lib/helper"], "*x");
    assert_eq!(files["lib/docs/page"], "x");
}

#[test]
fn a_native_command_must_match_the_target() {
    for own in ["darwin-arm64", "darwin-x64", "linux-x64"] {
        let world = CatalogWorld::new("");
        world.add_file("agent", native(own));
        world.run(&format!("lock demo --target {own}")).ok();
        let other = if own == "linux-x64" {
            "darwin-x64"
        } else {
            "linux-x64"
        };
        world
            .run(&format!("lock demo --target {other}"))
            .fails(1, &format!("for {own}, not for {other}"));
    }
}

#[test]
fn names_that_collide_on_macos_are_refused_there_only() {
    for (one, other) in [
        ("README", "readme"),
        ("Lib/a", "lib/b"),
        ("caf\u{e9}", "cafe\u{301}"),
    ] {
        let world =
            CatalogWorld::with_archive(&Tar::default().file(one, "1").file(other, "2").gzip(), "");
        world.run("lock demo --target linux-x64").ok();
        world
            .run("lock demo --target darwin-arm64")
            .fails(1, "would collide on macOS");
    }
}

#[test]
fn the_licence_of_node_gives_way_to_the_agent_s_own() {
    for (own, target, moved) in [
        ("LICENSE", "linux-x64", true),
        ("license", "darwin-x64", true),
        ("license", "linux-x64", false),
    ] {
        let world = CatalogWorld::new("node = \"22.23.3\"");
        world.add_file(own, "its own");
        world.run(&format!("lock demo --target {target}")).ok();
        let files = world.read("catalog/closures/demo/files.toml");
        assert_eq!(files.contains("LICENSE.node"), moved);
    }
}

#[test]
fn a_second_profile_shares_the_closure_and_a_profile_can_differ_by_target() {
    let world = CatalogWorld::new("");
    let second = format!(
        "version = \"1\"\nfiles_of = \"demo\"\n{PROFILE}\
         [profile_for]\ndarwin-x64.env.MODE = \"mac\"\n"
    );
    world.write("catalog/manifests/second/manifest.toml", second);
    let first = &world.run("lock demo --json").json()["targets"];
    let second = &world.run("lock second --json").json()["targets"];
    assert_eq!(
        first["linux-x64"]["closure"],
        second["linux-x64"]["closure"]
    );
    assert_eq!(
        first["linux-x64"]["profile"],
        second["linux-x64"]["profile"]
    );
    world
        .run("build --candidate-providers=second --target all")
        .ok();
    assert_eq!(
        world.run("show second --target darwin-x64 --json").json()["launch"]["env"]["MODE"],
        "mac"
    );
    world.write("catalog/manifests/second/files/settings", "");
    world
        .run("lock second")
        .fails(1, "has only the files of demo");
}

#[test]
fn a_lock_of_format_1_still_builds_to_its_pins() {
    let world = CatalogWorld::empty();
    let catalog = binaries::repository().join("tests/tests/packer/catalog-1");
    for command in [
        "lock sample --check",
        "build --candidate-providers=sample --target all",
    ] {
        world
            .cli(command)
            .env("ACPACK_CATALOG", &catalog)
            .run()
            .ok();
    }
    let listed = world.pack().args(["list", "--json"]).run().json();
    assert_eq!(listed.as_array().unwrap().len(), 3);
}
