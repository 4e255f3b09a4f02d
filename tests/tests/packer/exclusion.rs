//! What is left out of a folder or an archive.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{PermissionsExt, symlink},
};

use acpack_format::Digest;
use acpack_tests::{Run, binaries};

use crate::fixtures::{SCRIPT, Shop, Tar, names};

fn added_files(shop: &Shop, arguments: &str) -> Vec<String> {
    shop.forget("catalog");
    shop.run(&format!("add demo {arguments}")).ok();
    shop.build().ok();
    shop.files("demo").into_keys().collect()
}

#[test]
fn what_is_excluded_need_not_be_readable() {
    let shop = Shop::new("");
    for file in ["src/kept", "src/lib/closed/file", "src/Icon\r"] {
        shop.write(file, "x");
    }
    fs::set_permissions(shop.path("src/lib/closed"), Permissions::from_mode(0o000)).unwrap();
    let lock = |patterns: &str| {
        shop.manifest(&format!(
            "exclude = [{patterns}]\n[[source]]\nname = 'a'\npath = '../../../src'\ninto = 'opt'"
        ));
        // In a user namespace that maps nobody, root too is held to a file's mode.
        let mut lock = shop.command("unshare");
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
    shop.build().ok();
    assert_eq!(names(&shop.files("demo")), ["agent", "opt/kept"]);
}

#[test]
fn a_declared_file_is_checked_even_in_an_excluded_folder() {
    let declared = format!("{{ digest = '{}', size = 1 }}", Digest::of(b"x"));
    let shop = Shop::new(&format!(
        "exclude = ['lib']\n[[source]]\nname = 'a'\npath = 'src'\nfiles.'lib/a' = {declared}"
    ));
    shop.write("catalog/manifests/demo/src/lib/a", "x");
    shop.lock().ok();
    shop.write("catalog/manifests/demo/src/lib/a", "y");
    shop.lock().fails(1, "lib/a is sha256:");
}

#[test]
fn a_folder_is_added_without_its_bad_link_however_the_path_is_typed() {
    let shop = Shop::empty();
    shop.write("workspace/src/bin/agent", SCRIPT);
    shop.write("workspace/src/a.map", "");
    symlink("/usr/bin/python3", shop.path("workspace/src/bin/python")).unwrap();
    shop.run("add demo --dir src").fails(1, "exclude");
    shop.run("add demo --dir src --exclude [")
        .fails(2, "unclosed");
    let absolute = shop.path("workspace/src/bin/python").display().to_string();
    for pattern in [
        "python",
        "bin/python",
        "src/bin/python",
        "./src/bin/py*",
        &absolute,
    ] {
        assert_eq!(
            added_files(
                &shop,
                &format!("--dir src/ --exclude {pattern} --exclude *.map")
            ),
            ["bin/agent"]
        );
    }
}

#[test]
fn an_archive_is_added_without_its_bad_link_with_or_without_its_root_folder() {
    let shop = Shop::empty();
    shop.write(
        "workspace/a.tgz",
        Tar::default()
            .program("v1/agent", SCRIPT)
            .symlink("v1/bin/sh", "/bin/sh")
            .gzip(),
    );
    shop.run("add demo --archive a.tgz")
        .fails(1, "the link bin/sh");
    assert_eq!(
        added_files(&shop, "--archive a.tgz --exclude bin/sh"),
        ["agent"]
    );
    assert_eq!(
        added_files(&shop, "--archive a.tgz --exclude v1/bin/sh"),
        ["v1/agent"]
    );
}

#[test]
fn a_root_folder_stays_when_the_command_names_it_through_a_link() {
    let shop = Shop::empty();
    shop.write(
        "workspace/a.tar",
        Tar::default()
            .program("root/v1/run", SCRIPT)
            .symlink("root/now", "v1")
            .plain(),
    );
    assert_eq!(
        added_files(&shop, "--archive a.tar -- root/now/run"),
        ["root/now", "root/v1/run"]
    );
    assert_eq!(
        added_files(&shop, "--archive a.tar -- now/run"),
        ["now", "v1/run"]
    );
}
