//! Mistakes in a manifest.

use std::fs;

use acpack_tests::{Run, binaries};

use crate::fixtures::{CatalogWorld, MANIFEST};

/// Locks a manifest that has `mistake` after its first line, and checks the error.
#[track_caller]
fn assert_reported(mistake: &str, line: usize, suggestion: &str) {
    CatalogWorld::new(mistake)
        .lock()
        .fails(1, &format!("manifests/demo/manifest.toml:{line}: "))
        .fails(1, suggestion);
}

#[test]
fn a_mistake_is_reported_with_file_line_and_suggestion() {
    let source = "[[source]]\nname = \"a\"\n";
    assert_reported("exlude = []", 2, "did you mean `exclude`?");
    assert_reported("Status = \"qualified\"", 2, "did you mean `status`?");
    assert_reported("status = \"qualifed\"", 2, "did you mean `qualified`?");
    assert_reported("exclude = \"*.map\"", 2, "write a list in brackets");
    assert_reported("exclude = [\"[\"]", 2, "unclosed character class");
    assert_reported(
        "targets = [\"linux\"]",
        2,
        "use darwin-arm64, darwin-x64, linux-arm64 or linux-x64",
    );
    assert_reported("node = \"20\"", 2, "use Node");
    assert_reported("\nfiles_of = \"absent\"", 3, "it has: demo");
    assert_reported(
        "status =\u{a0}\"qualified\"",
        2,
        "retype the line's \\u{a0}",
    );
    assert_reported("oops", 2, "expected `=`");
    assert_reported(
        &format!("{source}url = \"https://example.com\""),
        4,
        "did you mean `urls`?",
    );
    assert_reported(
        &format!("{source}npm = \"left-pad@^1\""),
        4,
        "write NAME@1.2.3",
    );
    assert_reported(
        &format!("{source}path = \"a\"\nintegrity = \"md5:0\""),
        5,
        "write sha256:<hex>",
    );
    assert_reported(
        &format!("{source}path = \"a\"\ninto = \"../up\""),
        5,
        "must be relative",
    );
    assert_reported(
        &format!("{source}path = \"a\"\n{source}path = \"b\""),
        5,
        "rename one",
    );
    assert_reported(
        &format!("{source}within = {{ source = \"a\", member = \"m\" }}"),
        2,
        "move it up",
    );
    assert_reported(source, 2, "exactly one of");
    assert_reported("[profile.env]\nA = \"${HOEM}\"", 3, "${HOME}");
    assert_reported(
        "[profile.credentials.K]\nheader = 'Authorization: Bearer'\nhosts = []",
        2,
        "only a header's name",
    );
    assert_reported(&format!("a = {}", "[".repeat(100_000)), 2, "");
}

#[test]
fn a_manifest_in_another_encoding_says_so() {
    let world = CatalogWorld::new("");
    let utf16: Vec<u8> = format!("\u{feff}{}", world.read(MANIFEST))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    world.write(MANIFEST, utf16);
    world.lock().fails(1, "is not UTF-8");
}

#[test]
fn the_shipped_schema_is_the_one_that_pack_prints() {
    let shipped =
        fs::read_to_string(binaries::repository().join("manifests/manifest.schema.json")).unwrap();
    let printed = CatalogWorld::empty().pack().arg("schema").run().ok();
    assert!(
        shipped == printed,
        "run: cargo run --bin pack schema > manifests/manifest.schema.json"
    );
}
