//! `pack export` and `pack import`.

use std::{fs, os::unix::fs::PermissionsExt};

use acpack_format::stored::PARTS;
use acpack_tests::{Run, World};
use tar::{EntryType, Header};

use crate::fixtures::{
    add_provider, assert_launches, folder, install_large, pack, stored, with_catalog,
};

fn export(world: &World, address: &str) -> Vec<u8> {
    pack(world, &["export", address, "-o", "pack.tar.zst"])
        .run()
        .ok();
    fs::read(world.path("workspace/pack.tar.zst")).unwrap()
}

fn damage(world: &World, address: &str) {
    let contents = world.path(&format!("store/{}/contents", folder(address)));
    fs::set_permissions(&contents, fs::Permissions::from_mode(0o644)).unwrap();
    fs::write(&contents, fs::read(&contents).unwrap().to_ascii_uppercase()).unwrap();
}

/// One entry of a tar archive.
#[derive(Clone)]
struct Member {
    path: String,
    kind: EntryType,
    bytes: Vec<u8>,
}

/// The members of a stored pack's archive, in order.
fn members(world: &World, address: &str) -> Vec<Member> {
    let mut members = Vec::new();
    for part in PARTS {
        let path = format!("{}/{part}", folder(address));
        let bytes = fs::read(world.path("store").join(&path)).unwrap();
        members.push(Member {
            path,
            kind: EntryType::Regular,
            bytes,
        });
    }
    members
}

/// A header with any path at all, even one that the library would refuse.
fn header(path: &str, kind: EntryType, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_cksum();
    header
}

fn tar_of(members: &[Member]) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for member in members {
        let header = header(&member.path, member.kind, member.bytes.len() as u64);
        tar.append(&header, &member.bytes[..]).unwrap();
    }
    tar.into_inner().unwrap()
}

#[test]
fn an_archive_depends_on_the_pack_alone_and_imports_through_a_pipe() {
    let first = World::new();
    let second = World::new();
    let receiver = World::new();
    let address = install_large(&first);
    let archive = export(&first, &install_large(&first));
    install_large(&second);
    for threads in ["1", "7"] {
        let output = pack(&second, &["export", &address, "-o", "-"])
            .env("RAYON_NUM_THREADS", threads)
            .output()
            .unwrap();
        assert!(
            output.stdout == archive,
            "{threads} threads gave other bytes"
        );
    }
    let report = pack(&receiver, &["import", "-", "--json"])
        .run_with_input(&archive)
        .json();
    assert_eq!(report["address"], address);
    assert_eq!(report["pinned"], false);
    assert_launches(&receiver, &address);
}

#[test]
fn an_archive_is_a_store_to_ordinary_tar_and_the_reverse() {
    let sender = World::new();
    let unpacked = World::new();
    let address = install_large(&sender);
    let plain = zstd::decode_all(&export(&sender, &address)[..]).unwrap();
    unpacked
        .command("tar")
        .args(["-xf", "-"])
        .run_with_input(plain)
        .ok();
    assert!(
        pack(&unpacked, &["verify", "--store=."])
            .run()
            .ok()
            .contains(&address)
    );

    for options in [["--format=pax", "-cf"], ["--format=ustar", "-czf"]] {
        let receiver = World::new();
        let again = sender.path("again");
        unpacked
            .command("tar")
            .args(options)
            .arg(&again)
            .arg(".")
            .run()
            .ok();
        pack(&receiver, &["import"]).arg(&again).run().ok();
        assert_eq!(stored(&receiver), [address.as_str()]);
    }
}

#[test]
fn an_import_grants_no_trust() {
    let sender = World::new();
    let receiver = World::new();
    add_provider(&sender, "pi");
    with_catalog(&sender, &["export", "pi", "-o", "pi.tar.zst"])
        .run()
        .ok();
    let said = pack(&receiver, &["import"])
        .arg(sender.path("workspace/pi.tar.zst"))
        .run()
        .ok();
    assert!(said.contains("imported pi 1"), "{said}");
    assert!(said.contains("not pinned"), "{said}");
    receiver
        .shell("pi", "auto", &[], "true")
        .run()
        .refused("does not hold");
}

#[test]
fn a_bad_archive_is_refused_and_leaves_nothing() {
    let sender = World::new();
    let receiver = World::new();
    let address = sender.install_tiny();
    let good = members(&sender, &address);
    let whole = export(&sender, &address);
    let with = |member: Member| tar_of(&[&good[..], &[member]].concat());
    let file = |path: &str| Member {
        path: path.to_owned(),
        kind: EntryType::Regular,
        bytes: b"x".to_vec(),
    };
    let directory = Member {
        path: "v1/".into(),
        kind: EntryType::Directory,
        bytes: Vec::new(),
    };
    let changed = |index: usize, change: fn(&mut Member)| {
        let mut members = good.clone();
        change(&mut members[index]);
        tar_of(&members)
    };
    // The huge member is only a header, so the refusal must come before its bytes are read.
    let huge = |before: usize, path: &str, kind| {
        let tar = tar_of(&good[..before]);
        let without_end_marker = &tar[..tar.len() - 1024];
        [without_end_marker, header(path, kind, 1 << 30).as_bytes()].concat()
    };
    let other_address = sender.install_script("#!/bin/sh\n", serde_json::json!({}));
    let other = members(&sender, &other_address);
    for (archive, cause) in [
        (Vec::new(), "it is empty"),
        (b"<html>".to_vec(), "not a .tar.zst"),
        (whole[..whole.len() - 1].to_vec(), "cut short"),
        (whole[..whole.len() / 2].to_vec(), "cut short"),
        (whole.repeat(2), "one archive at a time"),
        (tar_of(&good[..4]), "it lacks contents"),
        (with(good[0].clone()), "pack.json twice"),
        (with(other[0].clone()), "several packs"),
        (with(file("../escaped")), "not a part"),
        (with(file(&format!("/{}", good[0].path))), "not a part"),
        (tar_of(&vec![directory; 40]), "over 32 members"),
        (
            changed(4, |contents| contents.kind = EntryType::Symlink),
            "not a part",
        ),
        (
            changed(4, |contents| contents.bytes[3] ^= 1),
            "agent does not match",
        ),
        (
            changed(1, |profile| profile.bytes.push(b' ')),
            "profile.json is",
        ),
        (
            changed(0, |description| description.bytes.push(b' ')),
            "pack.json is",
        ),
        (huge(0, &good[0].path, EntryType::Regular), "over the limit"),
        (huge(4, &good[4].path, EntryType::Regular), "over the limit"),
        (huge(0, "header", EntryType::XHeader), "not a part"),
    ] {
        pack(&receiver, &["import", "-"])
            .run_with_input(archive)
            .fails(1, cause);
        let left = walkdir::WalkDir::new(receiver.root())
            .into_iter()
            .flatten()
            .find(|entry| !entry.file_type().is_dir());
        assert!(left.is_none(), "{cause}: {left:?}");
        assert!(stored(&receiver).is_empty(), "{cause}: {left:?}");
    }
}

#[test]
fn a_damaged_pack_is_not_exported_and_an_import_mends_it() {
    let world = World::new();
    let address = world.install_tiny();
    let archive = export(&world, &address);
    damage(&world, &address);
    pack(&world, &["export", &address, "-o", "pack.tar.zst"])
        .run()
        .fails(1, "damaged");
    assert_eq!(
        fs::read(world.path("workspace/pack.tar.zst")).unwrap(),
        archive
    );
    assert_eq!(fs::read_dir(world.workspace()).unwrap().count(), 1);

    pack(&world, &["import", "pack.tar.zst"]).run().ok();
    assert_launches(&world, &address);
}
