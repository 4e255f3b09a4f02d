//! SIGKILL, a full disk and an I/O error at each step of each command that writes.

use std::{fs, os::unix::fs::symlink, process::Command};

use acpack_format::{Digest, Store};
use acpack_tests::{
    Run, World,
    mock::{Reply, Service},
    own_network,
};
use serde_json::json;

use crate::{
    fixtures::{BUILD, lock, pack, under, verified, write_provider},
    injection::Scenario,
};

const LOCK: [&str; 2] = [
    "catalog/closures/tiny/pins.toml",
    "catalog/closures/tiny/files.toml",
];

fn nothing(_: &World) {}

/// Runs `test` with the system's certificates hidden, because reading them would be most of the
/// calls that `strace` stops at.
fn without_roots(test: impl FnOnce()) {
    own_network(|| {
        Command::new("mount")
            .args(["-t", "tmpfs", "none", "/etc/ssl/certs"])
            .run()
            .ok();
        test();
    });
}

fn text(body: &str) -> Reply {
    Reply {
        body: body.into(),
        ..Reply::empty(200)
    }
}

/// The manifest's lines for a download of `content`.
fn source(content: &'static str) -> String {
    let url = Service::start(move |_| text(content)).url();
    let digest = Digest::of(content.as_bytes());
    format!(
        "[[source]]\nname = 'data'\nfile = 'lib/data'\n\
         urls = ['{url}/data']\nintegrity = '{digest}'\n"
    )
}

fn lock_of(source: &str) -> [String; 2] {
    let world = World::new();
    write_provider(&world, source);
    lock(&world);
    LOCK.map(|file| world.read(file))
}

fn write_catalog(world: &World, source: &str, lock: &[String; 2]) {
    write_provider(world, source);
    for (file, text) in LOCK.iter().zip(lock) {
        world.write(file, text);
    }
}

/// A pack's archive without compression, so that it is valid text.
fn archive() -> String {
    let world = World::new();
    let exported = world
        .pack()
        .args(["export", &world.install_tiny(), "-o", "-"])
        .output()
        .unwrap();
    String::from_utf8(zstd::decode_all(&exported.stdout[..]).unwrap()).unwrap()
}

fn stores_one_pack(name: &str, prepare: &dyn Fn(&World) -> Command) {
    let check_success = &|world: &World| assert_eq!(verified(world).len(), 1);
    Scenario {
        prepare,
        check_always: &nothing,
        check_success,
        finish_sweep: &nothing,
        publishes: 1,
    }
    .inject_everywhere(name);
}

#[test]
#[ignore = "needs strace, and is slow; run by .ci/run"]
fn of_build() {
    without_roots(|| {
        let source = source("data");
        let lock = lock_of(&source);
        stores_one_pack("build", &|world| {
            write_catalog(world, &source, &lock);
            pack(world, &BUILD)
        });
    });
}

#[test]
#[ignore = "needs strace, and is slow; run by .ci/run"]
fn of_import() {
    let archive = archive();
    stores_one_pack("import", &|world| {
        let path = world.write("a.tar", &archive);
        pack(world, &["import", path.to_str().unwrap()])
    });
}

#[test]
#[ignore = "needs strace, and is slow; run by .ci/run"]
fn of_pull() {
    without_roots(|| {
        let layer = archive();
        let media_type = "application/vnd.oci.image.layer.v1.tar";
        let digest = Digest::of(layer.as_bytes());
        let manifest = json!({
            "layers": [{ "mediaType": media_type, "digest": digest, "size": layer.len() }],
        });
        let registry = Service::start(move |request| {
            if request.path.contains("/blobs/") {
                text(&layer)
            } else {
                Reply::json(&manifest)
            }
        });
        stores_one_pack("pull", &|world| {
            pack(world, &["pull", &format!("{}/tiny", registry.url())])
        });
    });
}

#[test]
#[ignore = "needs strace, and is slow; run by .ci/run"]
fn of_lock() {
    without_roots(|| {
        let source = source("new");
        let old = lock_of("");
        let new = lock_of(&source);
        let scenario = Scenario {
            prepare: &|world| {
                write_catalog(world, &source, &old);
                pack(world, &["lock", "tiny"])
            },
            check_always: &|world| {
                let halfway = [new[0].clone(), old[1].clone()];
                let found = LOCK.map(|file| world.read(file));
                assert!(found == old || found == halfway || found == new);
            },
            check_success: &|world| assert_eq!(LOCK.map(|file| world.read(file)), new),
            finish_sweep: &nothing,
            publishes: 2,
        };
        scenario.inject_everywhere("lock");
    });
}

#[test]
#[ignore = "needs strace; run by .ci/run"]
fn a_lock_that_cannot_be_read_keeps_its_other_targets() {
    let world = World::new();
    let old = lock_of("");
    write_catalog(&world, "", &old);
    for file in LOCK {
        let path = format!("--trace-path={}", world.path(file).display());
        let relock = pack(&world, &["lock", "tiny", "--target=darwin-x64"]);
        let strace = ["strace", &path, "--inject=read:error=EIO"];
        under(&world, &strace, &relock)
            .run()
            .fails(1, "cannot read");
        assert_eq!(LOCK.map(|file| world.read(file)), old);
    }
}

#[test]
#[ignore = "needs strace, and is slow; run by .ci/run"]
fn of_gc() {
    let built = World::new();
    let stale = format!("cache/acpack/downloads/sha256-{}", Digest::of(b"").hex());
    let lock = lock_of("");
    write_catalog(&built, "", &lock);
    pack(&built, &BUILD).run().ok();
    let pinned = verified(&built);
    let folder = Store::relative_folder(pinned[0].parse().unwrap());
    let scenario = Scenario {
        prepare: &|world| {
            write_catalog(world, "", &lock);
            for part in fs::read_dir(built.path("store").join(&folder)).unwrap() {
                let part = part.unwrap();
                let path = format!("store/{}/{}", folder.display(), part.file_name().display());
                world.write(&path, fs::read(part.path()).unwrap());
            }
            world.install_tiny();
            world.write(&stale, "");
            world.write("store/tmp/acpack.tmp.dead/pack/contents", "");
            symlink(
                world.path("outside"),
                world.path("store/tmp/acpack.tmp.dead/link"),
            )
            .unwrap();
            pack(world, &["gc"])
        },
        check_always: &|world| assert!(verified(world).contains(&pinned[0])),
        check_success: &|world| {
            assert_eq!(verified(world), pinned);
            assert!(!world.path(&stale).exists());
        },
        finish_sweep: &nothing,
        publishes: 0,
    };
    scenario.inject_everywhere("gc");
}

/// An agent that leaves a link to the outside, and a folder that nobody can enter.
const UNTIDY: &str = r#"#!/bin/sh -e
mkdir "$TMPDIR/a"; ln -s "${PWD%/*}/outside" "$TMPDIR/a/link"; chmod 0 "$TMPDIR/a"
cat "$ACPACK_ROOT/lib/data" >>ran
"#;

fn of_launch(mode: &str) {
    let prepare = |world: &World| {
        let address = world.install(
            json!({ "command": "agent" }),
            &[("agent", UNTIDY.as_bytes()), ("lib/data", b"data\n")],
        );
        world.shell(
            &address,
            mode,
            &["--session", "kept"],
            "\"$ACPACK_ROOT/agent\"",
        )
    };
    let scenario = Scenario::of_launch(&prepare, 1);
    scenario.inject_everywhere(mode);
}

#[test]
#[ignore = "needs strace, and is slow; run by .ci/run"]
fn of_a_launch_with_namespaces() {
    of_launch("namespaces");
}

#[test]
#[ignore = "needs strace, and is slow; run by .ci/run"]
fn of_a_launch_with_landlock() {
    of_launch("landlock");
}
