//! What users stored in format 1 keeps opening. The files in `format-1` are never made again.

use std::{fs, path::PathBuf};

use acpack_tests::{Run, World, binaries};

use crate::fixtures::verified;

const ADDRESS: &str = "sha256:371ed91b6f7c9dacd695c64459acdbf052d28e5565dd43bc2a60b93444c28bb7";

fn fixture(name: &str) -> PathBuf {
    binaries::repository()
        .join("tests/tests/faults/format-1")
        .join(name)
}

#[test]
fn a_stored_pack_verifies_and_launches() {
    let world = World::new();
    world
        .pack()
        .args(["verify", ADDRESS])
        .env("ACPACK_STORE", fixture("store"))
        .run()
        .ok();
    let mut launcher = world.shell(
        ADDRESS,
        "auto",
        &[],
        r#"cd "$ACPACK_ROOT"; ./agent; cat settings"#,
    );
    assert_eq!(
        launcher.env("ACPACK_STORE", fixture("store")).run().ok(),
        "sample\nmode = safe\n"
    );
}

#[test]
fn an_archive_imports() {
    let world = World::new();
    world
        .pack()
        .arg("import")
        .arg(fixture("pack.tar.zst"))
        .run()
        .ok();
    assert_eq!(verified(&world), [ADDRESS]);
}

#[test]
fn a_session_resumes_with_its_home() {
    let world = World::new();
    let record = fs::read_to_string(fixture("session.json")).unwrap();
    world.write(
        "state/sessions/kept/session.json",
        record.replace("/workspace", world.workspace().to_str().unwrap()),
    );
    world.write("state/sessions/kept/home/note", "remembered");
    let mut launcher = world.shell(ADDRESS, "auto", &["--session", "kept"], "cat ~/note");
    assert_eq!(
        launcher.env("ACPACK_STORE", fixture("store")).run().ok(),
        "remembered"
    );
}
