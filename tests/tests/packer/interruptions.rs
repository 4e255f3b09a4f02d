//! Builds that race, are killed or meet a full disk.

use std::{fs, process::Stdio, thread, time::Duration};

use acpack_tests::{
    Run,
    mock::server::{Server, ok},
    own_network,
};

use crate::{
    fixtures::{CatalogWorld, download_source, tree},
    tarball::Tar,
};

#[test]
fn builds_that_race_or_are_killed_leave_a_store_that_verifies() {
    let world =
        CatalogWorld::with_archive(&Tar::default().file("large", vec![7; 8 << 20]).plain(), "");
    world.lock().ok();
    let start = || {
        world
            .cli("build --candidate-providers=demo --target all")
            .stdout(Stdio::null())
            .spawn()
            .unwrap()
    };
    for delay in (0..120).step_by(8) {
        world.remove("store/v1");
        let mut child = start();
        thread::sleep(Duration::from_millis(delay));
        child.kill().unwrap();
        child.wait().unwrap();
        world.run("verify").ok();
    }
    let racing: Vec<_> = (0..4).map(|_| start()).collect();
    for mut child in racing {
        assert!(child.wait().unwrap().success());
    }
    let verified = world.run("verify --json").json();
    assert_eq!(verified.as_array().unwrap().len(), 3);
    for leftovers in ["store/tmp", "cache/acpack/tmp"] {
        assert_eq!(
            fs::read_dir(world.path(leftovers)).unwrap().count(),
            0,
            "{leftovers}"
        );
    }
}

/// Builds with a file system of `kilobytes` at `folder`, and then again with enough room.
/// Returns whether the first build met a full disk.
fn build_on_small_disk(source: &str, folder: &str, kilobytes: u32) -> bool {
    let world = CatalogWorld::new(source);
    world.lock().ok();
    let folder = world.path(folder);
    fs::create_dir_all(&folder).unwrap();
    let mount = |options: &str| {
        world
            .command("mount")
            .args(["-t", "tmpfs", "tmpfs", "-o", options])
            .arg(&folder)
            .run()
            .ok()
    };
    mount(&format!("size={kilobytes}k"));
    let outcome = world.build();
    let failed = outcome.code != Some(0);
    if failed {
        outcome.fails(1, "No space left");
        assert!(world.stored().is_empty());
    }
    mount("remount,size=4m");
    world.build().ok();
    world.run("verify demo").ok();
    world.command("umount").arg(&folder).run().ok();
    failed
}

#[test]
#[ignore = "mounts small file systems in a namespace; run by .ci/run"]
fn a_full_disk_names_its_cause_loses_nothing_and_the_next_run_succeeds() {
    own_network(|| {
        let archive = Tar::default().file("large", vec![7; 300 << 10]).plain();
        let served = archive.clone();
        let server = Server::start(move |_| ok(&served));
        let source = download_source(&[format!("{}/a", server.url)], &archive);
        let mut failures = 0;
        for folder in ["cache", "store"] {
            for kilobytes in (4..700).step_by(24) {
                if build_on_small_disk(&source, folder, kilobytes) {
                    failures += 1;
                }
            }
        }
        assert!(failures > 30, "only {failures} builds met a full disk");

        let world = CatalogWorld::new("");
        world.lock().ok();
        let folder = world.path("catalog/closures");
        let lock = tree(&folder);
        let fill =
            "cp -r \"$0\" saved && mount -t tmpfs -o size=8k tmpfs \"$0\" && cp -r saved/. \"$0\"";
        world
            .command("sh")
            .args(["-c", fill])
            .arg(&folder)
            .run()
            .ok();
        world.add_file("new", "file");
        world.lock().fails(1, "No space left");
        assert_eq!(tree(&folder), lock);
        world.command("umount").arg(&folder).run().ok();
    });
}
