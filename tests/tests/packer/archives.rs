//! Archives, honest and hostile.

use std::io::{Cursor, Write};

use acpack_format::Digest;
use acpack_tests::{Run, binaries};
use tar::EntryType;
use zip::{ZipWriter, write::SimpleFileOptions};

use crate::{
    fixtures::{CatalogWorld, names},
    tarball::Tar,
};

fn zip(fill: impl FnOnce(&mut ZipWriter<Cursor<Vec<u8>>>)) -> Vec<u8> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    fill(&mut writer);
    writer.finish().unwrap().into_inner()
}

fn zip_file(writer: &mut ZipWriter<Cursor<Vec<u8>>>, name: &str, mode: u32, content: &str) {
    writer
        .start_file(name, SimpleFileOptions::default().unix_permissions(mode))
        .unwrap();
    writer.write_all(content.as_bytes()).unwrap();
}

fn replaced(bytes: &[u8], from: &[u8], to: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    while let Some(at) = bytes.windows(from.len()).position(|window| window == from) {
        bytes[at..at + to.len()].copy_from_slice(to);
    }
    bytes
}

/// Locks within 1 GB of memory and 20 s of processor time, and expects a refusal.
#[track_caller]
fn assert_refused(archive: &[u8], cause: &str) {
    let world = CatalogWorld::with_archive(archive, "");
    let mut capped = world.command("sh");
    capped
        .args([
            "-c",
            "ulimit -d 1000000; ulimit -t 20; exec \"$0\" lock demo",
        ])
        .arg(binaries::folder().join("pack"));
    capped
        .env("ACPACK_CATALOG", world.path("catalog"))
        .run()
        .fails(1, cause);
    assert!(!world.path("catalog/closures").exists());
}

#[test]
fn every_format_gives_the_same_files() {
    let tar = Tar::default()
        .header(EntryType::Directory, "root/", 0o666, 0, "")
        .with_mode("./root/bin/tool", 0o4750, "tool")
        .file("root/data", "data")
        .symlink("root/link", "bin/tool");
    let zipped = zip(|writer| {
        zip_file(writer, "root/bin/tool", 0o755, "tool");
        zip_file(writer, "root\\data", 0o600, "data");
        writer
            .add_symlink("root/link", "bin/tool", SimpleFileOptions::default())
            .unwrap();
    });
    let mut bzip2 = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    bzip2.write_all(&tar.clone().plain()).unwrap();
    let zstd = zstd::encode_all(&tar.clone().plain()[..], 1).unwrap();
    for archive in [
        tar.clone().plain(),
        tar.gzip(),
        zstd,
        bzip2.finish().unwrap(),
        zipped,
    ] {
        let world = CatalogWorld::with_archive(&archive, "strip = 1\ninto = \"opt\"");
        world.lock_and_build();
        let files = world.files("demo");
        assert_eq!(
            names(&files),
            ["agent", "opt/bin/tool", "opt/data", "opt/link"]
        );
        assert_eq!(
            files.values().skip(1).collect::<Vec<_>>(),
            ["*tool", "data", "-> bin/tool"]
        );
    }
}

#[test]
fn a_hard_link_is_a_copy_and_an_identical_repeat_is_harmless() {
    let tar = Tar::default()
        .file("one", "1")
        .header(EntryType::Link, "two", 0o644, 0, "./one")
        .file("./one", "1");
    let world = CatalogWorld::with_archive(&tar.gzip(), "");
    world.lock_and_build();
    assert_eq!(world.files("demo")["two"], "1");
}

#[test]
fn hard_links_count_toward_the_limit() {
    let mut tar = Tar::default().file("one", vec![0; 1 << 20]);
    for number in 0..4096 {
        tar = tar.header(EntryType::Link, &format!("copy-{number}"), 0o644, 0, "one");
    }
    assert_refused(&tar.plain(), "expands past the limit");
}

#[test]
fn no_entry_escapes() {
    let tar = Tar::default;
    assert_refused(&tar().file("../up", "x").gzip(), "leads out");
    assert_refused(&tar().file("a/../../up", "x").gzip(), "leads out");
    assert_refused(&tar().file("/absolute", "x").gzip(), "leads out");
    assert_refused(&tar().symlink("link", "../outside").gzip(), "leads out");
    assert_refused(&tar().symlink("link", "/outside").gzip(), "relative target");
    let through_link = tar().symlink("link", "real").file("link/through", "x");
    assert_refused(&through_link.gzip(), "not a folder");
    let hard_link_to = |target| tar().header(EntryType::Link, "hard", 0o644, 0, target);
    assert_refused(&hard_link_to("../outside").gzip(), "leads out");
    assert_refused(&hard_link_to("absent").gzip(), "hard link");
    let fifo = tar().header(EntryType::Fifo, "pipe", 0o644, 0, "");
    assert_refused(&fifo.gzip(), "not a file");
    assert_refused(&tar().file("a\x1b[2J", "x").gzip(), "control character");
    assert_refused(
        &zip(|writer| zip_file(writer, "..\\up", 0o644, "x")),
        "leads out",
    );
}

#[test]
fn no_entry_overwrites_another() {
    assert_refused(
        &Tar::default().file("a", "1").file("./a", "2").gzip(),
        "a is there twice",
    );
    assert_refused(
        &Tar::default().file("a", "1").symlink("a", "b").gzip(),
        "a is there twice",
    );
    assert_refused(
        &Tar::default().file("agent", "not the owned one").gzip(),
        "agent is there twice",
    );
    let two = zip(|writer| {
        for name in ["name-1", "name-2"] {
            zip_file(writer, name, 0o644, name);
        }
    });
    assert_refused(&replaced(&two, b"name-2", b"name-1"), "twice");
}

#[test]
fn no_archive_expands_past_the_limits() {
    let bomb = Tar::default().header(EntryType::Regular, "bomb", 0o644, 5 << 30, "");
    assert_refused(&bomb.gzip(), "expands past the limit");
    let name = vec![b'a'; 4 << 20];
    let long_name = Tar::default()
        .header(EntryType::GNULongName, "././@LongLink", 0o644, 3 << 30, "")
        .data(&name);
    assert_refused(&long_name.gzip(), "headers are over the limit");

    // The size is an unusual number, so that it can be found in the zip's headers and forged.
    let content = "a".repeat(0x12345);
    let claiming_size =
        |zip: &[u8], size: u32| replaced(zip, &0x12345_u32.to_le_bytes(), &size.to_le_bytes());
    let single = zip(|writer| zip_file(writer, "bomb", 0o644, &content));
    assert_refused(&claiming_size(&single, 9), "bomb");
    let pair = zip(|writer| {
        zip_file(writer, "a", 0o644, &content);
        zip_file(writer, "b", 0o644, &content);
    });
    assert_refused(&claiming_size(&pair, 3 << 30), "expands past the limit");
}

#[test]
fn a_damaged_archive_is_refused() {
    let tar = Tar::default()
        .file("first", "1")
        .file("second", vec![b'2'; 5000]);
    assert_refused(&tar.clone().plain()[..3000], "second");
    assert_refused(&tar.clone().plain()[..1024], "cut short");
    let mut gzip = tar.gzip();
    assert_refused(&gzip[..gzip.len() / 2], "the source \"a\"");
    let checksum = gzip.len() - 8;
    gzip[checksum] ^= 1;
    assert_refused(&gzip, "damaged");
    assert_refused(b"<html>Not found</html>", "not a tar or zip archive");
}

#[test]
fn a_source_can_be_a_byte_range_of_a_member_of_another() {
    let inner = Tar::default().file("package/code.js", "inner").gzip();
    let outer = Tar::default()
        .file("carrier", [b"prefix", &inner[..], b"suffix"].concat())
        .file("other", "x")
        .gzip();
    let within = |length: usize, digest: Digest| {
        format!(
            "only = [\"other\"]\n[[source]]\nname = \"inner\"\nstrip = 1\n\
             into = \"dist\"\nintegrity = \"{digest}\"\n\
             within = {{ source = \"a\", member = \"carrier\", offset = 6, length = {length} }}"
        )
    };
    let world = CatalogWorld::with_archive(&outer, &within(inner.len(), Digest::of(&inner)));
    world.lock_and_build();
    assert_eq!(
        names(&world.files("demo")),
        ["agent", "dist/code.js", "other"]
    );
    CatalogWorld::with_archive(&outer, &within(inner.len() + 1, Digest::of(&inner)))
        .lock()
        .fails(1, "not the pinned");
    CatalogWorld::with_archive(&outer, &within(inner.len() + 7, Digest::of(&inner)))
        .lock()
        .fails(1, "ends past");
}
