//! Mistakes in a manifest.

use std::fs;

use acpack_tests::{Run, binaries};

use crate::fixtures::{MANIFEST, Shop};

#[test]
fn a_mistake_is_reported_with_file_line_and_suggestion() {
    let source = "[[source]]\nname = \"a\"\n";
    for (middle, line, suggestion) in [
        ("exlude = []".to_owned(), 2, "did you mean `exclude`?"),
        ("Status = \"qualified\"".into(), 2, "did you mean `status`?"),
        (
            "status = \"qualifed\"".into(),
            2,
            "did you mean `qualified`?",
        ),
        ("exclude = \"*.map\"".into(), 2, "write a list in brackets"),
        ("exclude = [\"[\"]".into(), 2, "unclosed character class"),
        (
            "targets = [\"linux\"]".into(),
            2,
            "use darwin-arm64, darwin-x64 or linux-x64",
        ),
        ("node = \"20\"".into(), 2, "use Node"),
        ("\nfiles_of = \"absent\"".into(), 3, "it has: demo"),
        (
            "status =\u{a0}\"qualified\"".into(),
            2,
            "retype the line's \\u{a0}",
        ),
        ("oops".into(), 2, "expected `=`"),
        (
            format!("{source}url = \"https://example.com\""),
            4,
            "did you mean `urls`?",
        ),
        (
            format!("{source}urls = [\"https://example.com\"]"),
            2,
            "add integrity",
        ),
        (
            format!("{source}npm = \"left-pad@^1\""),
            4,
            "write NAME@1.2.3",
        ),
        (
            format!("{source}path = \"a\"\nintegrity = \"md5:0\""),
            5,
            "write sha256:<hex>",
        ),
        (
            format!("{source}path = \"a\"\ninto = \"../up\""),
            5,
            "must be relative",
        ),
        (
            format!("{source}path = \"a\"\n{source}path = \"b\""),
            5,
            "rename one",
        ),
        (
            format!("{source}within = {{ source = \"a\", member = \"m\" }}"),
            2,
            "move it up",
        ),
        (source.into(), 2, "exactly one of"),
        ("[profile.env]\nA = \"${HOEM}\"".into(), 3, "${HOME}"),
        (
            "[profile.credentials.K]\nheader = 'Authorization: Bearer'\nhosts = []".into(),
            2,
            "only a header's name",
        ),
        (format!("a = {}", "[".repeat(100_000)), 2, ""),
    ] {
        Shop::new(&middle)
            .lock()
            .fails(1, &format!("manifests/demo/manifest.toml:{line}: "))
            .fails(1, suggestion);
    }
}

#[test]
fn a_manifest_in_another_encoding_says_so() {
    let shop = Shop::new("");
    let utf16: Vec<u8> = format!("\u{feff}{}", shop.read(MANIFEST))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    shop.write(MANIFEST, utf16);
    shop.lock().fails(1, "is not UTF-8");
}

#[test]
fn the_shipped_schema_is_the_one_that_pack_prints() {
    let shipped =
        fs::read_to_string(binaries::repository().join("manifests/manifest.schema.json")).unwrap();
    let printed = Shop::empty().pack().arg("schema").run().ok();
    assert!(
        shipped == printed,
        "run: cargo run --bin pack schema > manifests/manifest.schema.json"
    );
}
