//! The commands that read the store.

use acpack_format::Digest;
use serde_json::{Value, json};

use crate::fixtures::{CatalogWorld, MANIFEST, SCRIPT};

fn add_package(world: &CatalogWorld, name: &str, version: &str) {
    let fields = json!({ "name": name, "version": version, "license": "(MIT OR X)" });
    world.add_file(
        &format!("node_modules/{name}/package.json"),
        fields.to_string(),
    );
}

#[test]
fn an_absent_store_verifies_and_a_missing_pack_says_how_to_get_it() {
    let world = CatalogWorld::new("");
    assert_eq!(world.run("verify --json").json(), json!([]));
    assert!(world.stored().is_empty());
    assert!(!world.path("store").exists());
    world.run("show demo").fails(1, "pack lock demo");
    world.lock().ok();
    world
        .run("verify demo")
        .fails(1, "pack build --candidate-providers=demo");
    world.run("show sha256:12").fails(2, "64 hex digits");
}

#[test]
fn verify_says_which_packs_the_catalog_pins() {
    let world = CatalogWorld::new("");
    let old = world.lock_and_build();
    world.add_file("new", "file");
    let new = world.lock_and_build();
    let reports = world.run("verify --json").json();
    let reports = reports.as_array().unwrap();
    let report_of = |address: &str| {
        reports
            .iter()
            .find(|report| report["address"] == address)
            .unwrap()
    };
    assert_eq!(report_of(&old)["pinned"], false);
    assert_eq!(report_of(&new)["pinned"], true);
    assert!(
        world
            .run("show demo --files")
            .ok()
            .contains(&Digest::of(SCRIPT.as_bytes()).hex())
    );
}

#[test]
fn extract_overwrites_nothing() {
    let world = CatalogWorld::new("");
    world.lock_and_build();
    world.write("workspace/agent", "mine");
    world.run("extract demo .").fails(1, "is not empty");
    assert_eq!(world.read("workspace/agent"), "mine");
}

#[test]
fn diff_shows_the_profile_the_packages_and_the_files() {
    let world = CatalogWorld::new("");
    let profile = |hosts: &str, key: &str, args: &str| {
        let credential = format!("credentials.KEY = {{ header = \"x-key\", hosts = [\"{key}\"] }}");
        let manifest = format!(
            "version = \"1\"\n[profile]\ncommand = \"agent\"\n\
             hosts = {hosts}\nargs = {args}\n{credential}"
        );
        world.write(MANIFEST, manifest);
    };
    profile("[\"kept.example\"]", "api.example/v1/", "[\"a\", \"b\"]");
    add_package(&world, "lib", "1.0.0");
    add_package(&world, "same", "1.0.0");
    let old = world.lock_and_build();
    profile(
        "[\"new.example\", \"kept.example\"]",
        "*.example",
        "[\"b\", \"a\"]",
    );
    add_package(&world, "lib", "2.0.0\u{1b}[2J");
    world.add_file("node_modules/same/slipped-in.js", "x");
    world.lock_and_build();

    let text = world.run(&format!("diff {old} demo")).ok();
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
    assert!(!text.contains("kept.example"), "{text}");
    assert!(!text.contains('\u{1b}'), "{text}");
    let changed = world.run(&format!("diff {old} demo --json")).json();
    assert_eq!(changed["files"].as_array().unwrap().len(), 2);
    let same = world.run("diff demo demo --json").json();
    for key in ["profile", "packages", "files"] {
        assert!(same[key] == json!([]), "{key}");
    }
}

#[test]
fn the_sbom_has_each_package_and_each_other_file() {
    let world = CatalogWorld::new("");
    add_package(&world, "@scope/lib", "1.0.0+build");
    let address = world.lock_and_build();
    let sbom = world.run("sbom demo").json();
    assert_eq!(sbom["metadata"]["component"]["bom-ref"], address);
    let components: &[Value] = sbom["components"].as_array().unwrap();
    assert_eq!(components.len(), 2);
    assert_eq!(components[0]["purl"], "pkg:npm/%40scope/lib@1.0.0%2Bbuild");
    assert_eq!(
        components[1]["hashes"][0]["content"],
        Digest::of(SCRIPT.as_bytes()).hex()
    );
}

#[test]
fn the_sbom_lists_a_package_with_a_huge_description_by_its_files() {
    let world = CatalogWorld::new("");
    let fields = json!({ "name": "lib", "version": "1.0.0", "description": " ".repeat(16 << 20) });
    world.add_file("node_modules/lib/package.json", fields.to_string());
    world.add_file("node_modules/lib/index.js", "");
    world.lock_and_build();
    let sbom = world.run("sbom demo").json();
    let components = sbom["components"].as_array().unwrap();
    let names: Vec<&Value> = components.iter().map(|file| &file["name"]).collect();
    assert_eq!(
        names,
        [
            "agent",
            "node_modules/lib/index.js",
            "node_modules/lib/package.json"
        ]
    );
}
