//! The commands that read the store.

use acpack_format::Digest;
use serde_json::{Value, json};

use crate::fixtures::{MANIFEST, SCRIPT, Shop};

fn own_package(shop: &Shop, name: &str, version: &str) {
    let fields = json!({ "name": name, "version": version, "license": "(MIT OR X)" });
    shop.own(
        &format!("node_modules/{name}/package.json"),
        fields.to_string(),
    );
}

#[test]
fn an_absent_store_verifies_and_a_missing_pack_says_how_to_get_it() {
    let shop = Shop::new("");
    assert_eq!(shop.run("verify --json").json(), json!([]));
    assert!(shop.stored().is_empty() && !shop.path("store").exists());
    shop.run("show demo").fails(1, "pack lock demo");
    shop.lock().ok();
    shop.run("verify demo")
        .fails(1, "pack build --candidate-providers=demo");
    shop.run("show sha256:12").fails(2, "64 hex digits");
}

#[test]
fn verify_says_which_packs_the_catalog_pins() {
    let shop = Shop::new("");
    let old = shop.make();
    shop.own("new", "file");
    let new = shop.make();
    let reports = shop.run("verify --json").json();
    let pinned = |address: &str| {
        reports
            .as_array()
            .unwrap()
            .iter()
            .find(|report| report["address"] == address)
            .unwrap()["pinned"]
            .clone()
    };
    assert_eq!((pinned(&old), pinned(&new)), (json!(false), json!(true)));
    assert!(
        shop.run("show demo --files")
            .ok()
            .contains(&Digest::of(SCRIPT.as_bytes()).hex())
    );
}

#[test]
fn extract_overwrites_nothing() {
    let shop = Shop::new("");
    shop.make();
    shop.write("workspace/agent", "mine");
    shop.run("extract demo .").fails(1, "is not empty");
    assert_eq!(shop.read("workspace/agent"), "mine");
}

#[test]
fn diff_shows_the_profile_the_packages_and_the_files() {
    let shop = Shop::new("");
    let profile = |hosts: &str, key: &str, args: &str| {
        let credential = format!("credentials.KEY = {{ header = \"x-key\", hosts = [\"{key}\"] }}");
        shop.write(
            MANIFEST,
            format!("version = \"1\"\n[profile]\ncommand = \"agent\"\nhosts = {hosts}\nargs = {args}\n{credential}"),
        );
    };
    profile("[\"kept.example\"]", "api.example/v1/", "[\"a\", \"b\"]");
    own_package(&shop, "lib", "1.0.0");
    own_package(&shop, "same", "1.0.0");
    let old = shop.make();
    profile(
        "[\"new.example\", \"kept.example\"]",
        "*.example",
        "[\"b\", \"a\"]",
    );
    own_package(&shop, "lib", "2.0.0\u{1b}[2J");
    shop.own("node_modules/same/slipped-in.js", "x");
    shop.make();

    let text = shop.run(&format!("diff {old} demo")).ok();
    for line in [
        r#"+ hosts: "new.example""#,
        r#"+ credentials.KEY.hosts: "*.example""#,
        r#"- credentials.KEY.hosts: "api.example/v1/""#,
        r#"~ args: ["a","b"] -> ["b","a"]"#,
        "~ node_modules/lib: lib@1.0.0 -> lib@2.0.0",
        "+ node_modules/same/slipped-in.js",
    ] {
        assert!(text.contains(line), "{line}\n{text}");
    }
    assert!(
        !text.contains("kept.example") && !text.contains('\u{1b}'),
        "{text}"
    );
    assert_eq!(
        shop.run(&format!("diff {old} demo --json")).json()["files"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    let same = shop.run("diff demo demo --json").json();
    assert!(
        ["profile", "packages", "files"]
            .iter()
            .all(|key| same[key] == json!([]))
    );
}

#[test]
fn the_sbom_has_each_package_and_each_other_file() {
    let shop = Shop::new("");
    own_package(&shop, "@scope/lib", "1.0.0+build");
    let address = shop.make();
    let sbom = shop.run("sbom demo").json();
    assert_eq!(sbom["metadata"]["component"]["bom-ref"], address);
    let components: &[Value] = sbom["components"].as_array().unwrap();
    assert_eq!(components.len(), 2);
    assert_eq!(components[0]["purl"], "pkg:npm/%40scope/lib@1.0.0%2Bbuild");
    assert_eq!(
        components[1]["hashes"][0]["content"],
        Digest::of(SCRIPT.as_bytes()).hex()
    );
}
