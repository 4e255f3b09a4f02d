//! What is left out of a folder or an archive.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{PermissionsExt, symlink},
};

use acpack_format::Digest;
use acpack_tests::{Run, binaries};

use crate::{
    fixtures::{CatalogWorld, SCRIPT, names},
    tarball::Tar,
};

fn added_files(world: &CatalogWorld, arguments: &str) -> Vec<String> {
    world.remove("catalog");
    world.run(&format!("add demo {arguments}")).ok();
    world.build().ok();
    world.files("demo").into_keys().collect()
}

#[test]
fn what_is_excluded_need_not_be_readable() {
    let world = CatalogWorld::new("");
    for file in ["src/kept", "src/lib/closed/file", "src/Icon\r"] {
        world.write(file, "x");
    }
    fs::set_permissions(world.path("src/lib/closed"), Permissions::from_mode(0o000)).unwrap();
    let lock = |patterns: &str| {
        world.write_manifest(&format!(
            "exclude = [{patterns}]\n[[source]]\nname = 'a'\npath = '../../../src'\ninto = 'opt'"
        ));
        // In a user namespace that maps nobody, root too is held to a file's mode.
        let mut lock = world.command("unshare");
        lock.arg("--user")
            .arg(binaries::folder().join("pack"))
            .args(["lock", "demo", "--catalog", "../catalog"])
            .run()
    };
    lock("'Icon?'").fails(
        1,
        "closed\": permission denied; mend it, or leave it out with `exclude`",
    );
    lock("'closed'").fails(1, "control character");
    for pattern in [
        "closed",
        "opt/lib/closed/",
        "opt/lib/closed/**",
        "opt/*/closed/*",
        "opt/lib",
    ] {
        lock(&format!("'Icon?', '{pattern}'")).ok();
    }
    world.build().ok();
    assert_eq!(names(&world.files("demo")), ["agent", "opt/kept"]);
}

#[test]
fn a_declared_file_is_checked_even_in_an_excluded_folder() {
    let declared = format!("{{ digest = '{}', size = 1 }}", Digest::of(b"x"));
    let world = CatalogWorld::new(&format!(
        "exclude = ['lib']\n[[source]]\nname = 'a'\npath = 'src'\nfiles.'lib/a' = {declared}"
    ));
    world.write("catalog/manifests/demo/src/lib/a", "x");
    world.lock().ok();
    world.write("catalog/manifests/demo/src/lib/a", "y");
    world.lock().fails(1, "lib/a is sha256:");
}

#[test]
fn a_folder_is_added_without_its_bad_link_however_the_path_is_typed() {
    let world = CatalogWorld::empty();
    world.write("workspace/src/bin/agent", SCRIPT);
    world.write("workspace/src/a.map", "");
    symlink("/usr/bin/python3", world.path("workspace/src/bin/python")).unwrap();
    world.run("add demo --dir src").fails(1, "exclude");
    world
        .run("add demo --dir src --exclude [")
        .fails(2, "unclosed");
    let absolute = world.path("workspace/src/bin/python").display().to_string();
    for pattern in [
        "python",
        "bin/python",
        "src/bin/python",
        "./src/bin/py*",
        &absolute,
    ] {
        let arguments = format!("--dir src/ --exclude {pattern} --exclude *.map");
        assert_eq!(added_files(&world, &arguments), ["bin/agent"]);
    }
}

#[test]
fn an_archive_is_added_without_its_bad_link_with_or_without_its_root_folder() {
    let world = CatalogWorld::empty();
    let archive = Tar::default()
        .program("v1/agent", SCRIPT)
        .symlink("v1/bin/sh", "/bin/sh");
    world.write("workspace/a.tgz", archive.gzip());
    world
        .run("add demo --archive a.tgz")
        .fails(1, "the link bin/sh");
    assert_eq!(
        added_files(&world, "--archive a.tgz --exclude bin/sh"),
        ["agent"]
    );
    assert_eq!(
        added_files(&world, "--archive a.tgz --exclude v1/bin/sh"),
        ["v1/agent"]
    );
}

#[test]
fn a_root_folder_stays_when_the_command_names_it_through_a_link() {
    let world = CatalogWorld::empty();
    let archive = Tar::default()
        .program("root/v1/run", SCRIPT)
        .symlink("root/now", "v1");
    world.write("workspace/a.tar", archive.plain());
    assert_eq!(
        added_files(&world, "--archive a.tar -- root/now/run"),
        ["root/now", "root/v1/run"]
    );
    assert_eq!(
        added_files(&world, "--archive a.tar -- now/run"),
        ["now", "v1/run"]
    );
}
