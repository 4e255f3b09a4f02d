//! The providers of the repository's own catalog.

use std::{
    collections::BTreeSet,
    env, fs,
    path::Path,
    process::Command,
    sync::{Mutex, PoisonError},
};

use acpack_format::{Catalog, Target};
use acpack_tests::{
    Run, binaries,
    mock::server::{Server, ok},
    world::real_store,
};

use crate::{
    fixtures::{CatalogWorld, names, native, tree},
    tarball::Tar,
};

/// Each heavy test fills a store with gigabytes, so they take turns.
static HEAVY: Mutex<()> = Mutex::new(());

/// A world with a copy of one of the repository's providers.
fn world_with(provider: &str) -> CatalogWorld {
    let world = CatalogWorld::empty();
    for folder in ["manifests", "closures"].map(|top| format!("{top}/{provider}")) {
        let from = binaries::repository().join(&folder);
        for path in tree(&from).keys() {
            world.write(
                &format!("catalog/{folder}/{path}"),
                fs::read(from.join(path)).unwrap(),
            );
        }
    }
    world
}

/// `pack` with the user's own network, npm settings and download cache.
fn online(world: &CatalogWorld, args: &str) -> Command {
    let mut pack = Command::new(binaries::folder().join("pack"));
    pack.args(args.split_whitespace())
        .current_dir(world.workspace());
    pack.env("ACPACK_STORE", world.path("store"))
        .env("ACPACK_CATALOG", world.path("catalog"));
    pack
}

fn closure_pins(provider: &str) -> Vec<String> {
    let pins = Catalog::BuiltIn.pins(&provider.parse().unwrap()).unwrap();
    pins.targets.values().map(|pin| pin.closure.hex()).collect()
}

#[test]
fn every_provider_is_pinned_for_each_of_its_targets_with_its_present_profile() {
    let world = CatalogWorld::empty();
    for provider in Catalog::BuiltIn.providers().unwrap() {
        // No bytes of these for Linux on Arm could be had, and a pin is never made up.
        let lacks_arm = ["copilot", "copilot-own-key", "cursor"].contains(&provider.as_str());
        for target in Target::ALL {
            let mut build = world.pack();
            build.args([
                "build",
                "--offline",
                "--candidate-providers",
                provider.as_str(),
                "--target",
                &target.to_string(),
            ]);
            let expected = match target {
                Target::LinuxArm64 if lacks_arm => "linux-arm64 is not among its targets",
                _ => "run once without --offline",
            };
            build.run().fails(1, expected);
        }
    }
}

#[test]
fn the_published_closure_digests_are_the_pins() {
    let copilot = [
        "fb3b367a45cd76122fe931521fa2a18adf234ba944fc302db9e10e005e57037e",
        "05f3497b336b3efdec347beb2e3b80b02cfa95f811fafddc25d0b029ab95d711",
    ];
    assert_eq!(closure_pins("copilot")[..2], copilot);
    assert_eq!(closure_pins("copilot-own-key"), closure_pins("copilot"));
    assert_eq!(
        closure_pins("cursor")[2],
        "bf04ef8ea6a63191067a6b3e15139aa2c793d8419daab246aa3f0a012e1bbcd9"
    );
    world_with("cursor").run("lock cursor --check").ok();
}

#[test]
fn cursors_manifest_builds_a_made_up_archive_of_the_same_shape() {
    let archive = Tar::default()
        .program("dist-package/node", native("linux-x64"))
        .file("dist-package/index.js", "js")
        .gzip();
    let served = archive.clone();
    let server = Server::start(move |_| ok(&served));
    let world = world_with("cursor");
    let manifest = "catalog/manifests/cursor/manifest.toml";
    let build = "build --candidate-providers=cursor --target linux-x64";
    world.edit(manifest, "https://downloads.cursor.com", &server.url);
    world.run(build).fails(1, "not the pinned");
    let digest = |bytes: &[u8]| acpack_format::Digest::of(bytes).hex();
    world.edit(
        manifest,
        "8085fd120f5c71f4eae7fea26a043718e5644e3071e4fab3220a0e58c51f9593",
        &digest(&archive),
    );
    world.run(build).fails(1, "do not match the pin");

    let js = digest(b"js");
    let node = digest(&native("linux-x64"));
    let closure = format!(
        "[{},{}]",
        format_args!(r#"{{"path":"index.js","sha256":"{js}","size":2,"executable":false}}"#),
        format_args!(r#"{{"path":"node","sha256":"{node}","size":84,"executable":true}}"#),
    );
    world.edit(
        manifest,
        &closure_pins("cursor")[2],
        &digest(closure.as_bytes()),
    );
    world.run("lock cursor").ok();
    world.run(build).ok();
    assert_eq!(
        names(&world.files("cursor --target linux-x64")),
        ["index.js", "node"]
    );
    assert!(
        server.requests()[0]
            .path
            .ends_with("/linux/x64/agent-cli-package.tar.gz")
    );
}

#[test]
#[ignore = "downloads and builds every provider; run by .ci/run"]
fn each_lock_is_current_and_two_clean_builds_give_its_address() {
    let _turn = HEAVY.lock().unwrap_or_else(PoisonError::into_inner);
    // Vendors' own sites are not reached from tests.
    for (provider, target) in [
        ("pi", "linux-x64"),
        ("copilot", "linux-x64"),
        ("claude", "all"),
        ("codex", "all"),
        ("gemini", "all"),
        ("opencode", "all"),
    ] {
        let world = world_with(provider);
        let pins = online(&world, &format!("lock {provider} --check --json"))
            .run()
            .json();
        // The order of the work must not show in a pack, and one target is enough to see that.
        for (threads, target) in [("4", target), ("1", "linux-x64")] {
            world.remove("store");
            let mut build = online(
                &world,
                &format!("build --candidate-providers={provider} --target {target} --json"),
            );
            let built = build.env("RAYON_NUM_THREADS", threads).run().json();
            let built = built.as_array().unwrap();
            assert_eq!(built.len(), if target == "all" { 4 } else { 1 });
            for pack in built {
                let pin = &pins["targets"][pack["target"].as_str().unwrap()];
                assert_eq!(pack["address"], pin["address"]);
                assert_eq!(pack["reused"], false);
            }
        }
    }
}

#[test]
#[ignore = "downloads Pi and two Nodes; run by .ci/run"]
fn pi_builds_for_both_macs_with_a_node_from_the_registry() {
    let _turn = HEAVY.lock().unwrap_or_else(PoisonError::into_inner);
    let world = world_with("pi");
    world.edit(
        "catalog/manifests/pi/manifest.toml",
        "node = \"24.21.0\"",
        "node = \"22.23.3\"",
    );
    for target in ["darwin-arm64", "darwin-x64"] {
        online(&world, &format!("lock pi --target {target}"))
            .run()
            .ok();
        let build = format!("build --candidate-providers=pi --target {target}");
        online(&world, &build).run().ok();
        let files = world.files(&format!("pi --target {target}"));
        let node = fs::read(world.path("out/bin/node")).unwrap();
        assert!(node.starts_with(&native(target)[..8]));
        let platform = |path: &str| {
            let rest = path.strip_prefix("node_modules/@mariozechner/clipboard-")?;
            let (platform, _) = rest.split_once('/')?;
            Some(platform.to_owned())
        };
        let platforms: BTreeSet<_> = names(&files).into_iter().filter_map(platform).collect();
        assert_eq!(
            platforms,
            [target, "darwin-universal"].map(String::from).into()
        );
    }
}

/// Whether the provider's manifest declares that this file differs from npm's.
fn is_declared(manifest: &toml::Table, path: &str) -> bool {
    let matches = |pattern: &toml::Value| {
        let ending = pattern.as_str().unwrap().trim_start_matches('*');
        path.ends_with(ending)
    };
    let patches = |patch: &toml::Value| patch["path"].as_str() == Some(path);
    let replaces = |replacement: &toml::Value| {
        let package = replacement["old"]["package"].as_str().unwrap();
        let (name, _version) = package.rsplit_once('@').unwrap();
        path.starts_with(&format!("node_modules/{name}/"))
    };
    items(manifest.get("exclude")).iter().any(matches)
        || items(manifest.get("executable")).iter().any(matches)
        || items(manifest.get("patch")).iter().any(patches)
        || items(manifest["npm"].get("replace")).iter().any(replaces)
}

/// The items of a list that a manifest may leave out.
fn items(list: Option<&toml::Value>) -> &[toml::Value] {
    match list {
        Some(toml::Value::Array(items)) => items,
        _ => &[],
    }
}

#[test]
#[ignore = "needs npm, and installs every npm provider twice; run by .ci/run"]
fn the_package_files_are_those_of_npm_ci_but_for_declared_changes() {
    let _turn = HEAVY.lock().unwrap_or_else(PoisonError::into_inner);
    for provider in ["pi", "claude", "codex", "gemini"] {
        let world = world_with(provider);
        let manifest: toml::Table = world
            .read(&format!("catalog/manifests/{provider}/manifest.toml"))
            .parse()
            .unwrap();
        let installed = world.path(&format!("catalog/closures/{provider}"));
        Command::new("npm")
            .args(["ci", "--ignore-scripts"])
            .current_dir(&installed)
            .run()
            .ok();
        fs::remove_file(installed.join("node_modules/.package-lock.json")).unwrap();
        online(&world, &format!("build --candidate-providers={provider}"))
            .run()
            .ok();

        let ours = world.files(provider);
        let npms = tree(&installed);
        let paths: BTreeSet<_> = ours
            .keys()
            .chain(npms.keys())
            .filter(|path| path.starts_with("node_modules/"))
            .collect();
        let (same, different): (Vec<&String>, Vec<_>) = paths
            .into_iter()
            .partition(|path| ours.get(*path) == npms.get(*path));
        let undeclared: Vec<_> = different
            .into_iter()
            .filter(|path| !is_declared(&manifest, path))
            .collect();
        assert!(
            undeclared.is_empty() && same.len() > 100,
            "{provider}: {} agree, and these do not: {undeclared:#?}",
            same.len()
        );
        if provider == "pi" {
            assert!(
                world
                    .read("out/node_modules/undici/package.json")
                    .contains("\"version\": \"8.10.2\"")
            );
        }
    }
}

#[test]
#[ignore = "needs npm, to fetch CycloneDX's own schema and a validator; run by .ci/run"]
fn the_sbom_and_the_manifests_meet_their_schemas() {
    let world = CatalogWorld::empty();
    let sbom = world
        .pack()
        .args(["sbom", "pi"])
        .env("ACPACK_STORE", real_store("pi"))
        .run()
        .ok();
    assert!(sbom.contains("pkg:npm/undici@8.10.2"));
    assert!(sbom.contains("\"24.21.0\""));
    let mut npm = Command::new("npm");
    npm.args([
        "install",
        "--ignore-scripts",
        "--prefix=.",
        "@cyclonedx/cyclonedx-library@8",
        "ajv@8",
        "ajv-formats@3",
    ]);
    npm.current_dir(world.workspace()).run().ok();

    let validate = |schema: &Path, document: &str| {
        let mut node = world.command("node");
        node.env("PATH", env::var_os("PATH").unwrap())
            .args(["-e", VALIDATE])
            .arg(schema)
            .run_with_input(document)
    };
    let library = world.path("workspace/node_modules/@cyclonedx/cyclonedx-library");
    let cyclonedx = library.join("res/schema/bom-1.6.SNAPSHOT.schema.json");
    validate(&cyclonedx, &sbom).ok();
    validate(&cyclonedx, &sbom.replace("\"library\"", "\"unheard-of\"")).fails(1, "allowed values");

    let schema = binaries::repository().join("manifests/manifest.schema.json");
    for provider in Catalog::BuiltIn.providers().unwrap() {
        let text =
            fs::read_to_string(binaries::repository().join(Catalog::manifest_path(&provider)))
                .unwrap();
        let manifest = serde_json::to_string(&text.parse::<toml::Table>().unwrap()).unwrap();
        validate(&schema, &manifest).ok();
        validate(&schema, &manifest.replace("\"command\"", "\"comand\"")).fails(1, "command");
    }
}

/// Validates stdin against the schema in its argument, which may refer to the schemas beside it.
const VALIDATE: &str = r#"
const fs = require("fs");
const path = require("path");
const read = (file) => JSON.parse(fs.readFileSync(file, "utf8"));
const ajv = new (require("ajv"))({ strict: false, logger: false });
require("ajv-formats")(ajv);
const folder = path.dirname(process.argv[1]);
const schema = read(process.argv[1]);
for (const name of fs.readdirSync(folder).filter((name) => /^(spdx|jsf).*json$/.test(name))) {
    ajv.addSchema(read(path.join(folder, name)), new URL(name, schema.$id).href);
}
if (!ajv.validate(schema, read(0))) {
    console.error(ajv.errorsText());
    process.exit(1);
}
"#;
