//! npm packages from a registry of the test's own.

use std::fs;

use acpack_tests::Run;
use serde_json::{Value, json};
use tar::EntryType;

use crate::{
    fixtures::{CatalogWorld, MANIFEST, names, tree},
    registry::{self, Package, locked_world, single_dependency, use_registry},
    tarball::Tar,
};

/// One of each thing that real packages do.
fn awkward_packages() -> Vec<Package> {
    let top = json!({
        "bin": { "top": "cli.js" },
        "dependencies": { "@types/odd": "1.0.0", "bundled": "1.0.0", "renamed": "npm:real@2.0.0" },
        "bundleDependencies": ["bundled"],
        "optionalDependencies": {
            "glibc": "1.0.0",
            "musl": "1.0.0",
            "arm-mac": "1.0.0",
            "not-linux": "1.0.0",
        },
        "scripts": { "postinstall": "touch $HOME/script-ran" },
        "hasInstallScript": true,
    });
    let files = Tar::default()
        .file("package/cli.js", "#!/usr/bin/env node\r\nrun()\r\n")
        .program("package/helper", "helper")
        .header(EntryType::Directory, "package/lib", 0o666, 0, "")
        .file("package/lib/.gitignore", "ignored")
        .symlink("package/link", "cli.js")
        .file("package/node_modules/bundled/package.json", BUNDLED);
    let odd = Tar::default().file(
        "odd/package.json",
        r#"{"name":"@types/odd","version":"1.0.0"}"#,
    );
    vec![
        Package::new("top@1.0.0", top, files),
        Package {
            tarball: odd.gzip(),
            ..Package::bare("@types/odd@1.0.0", json!({}))
        },
        Package::bare("real@2.0.0", json!({})),
        Package::bare("glibc@1.0.0", json!({ "os": ["linux"], "libc": ["glibc"] })),
        Package::bare("musl@1.0.0", json!({ "os": ["linux"], "libc": ["musl"] })),
        Package::bare(
            "arm-mac@1.0.0",
            json!({ "os": ["darwin"], "cpu": ["arm64"], "dependencies": { "its-own": "1.0.0" } }),
        ),
        Package::bare("its-own@1.0.0", json!({})),
        Package::bare("not-linux@1.0.0", json!({ "os": ["!linux"] })),
    ]
}

const BUNDLED: &str = r#"{"name":"bundled","version":"1.0.0"}"#;

/// The `packages` of the lock that npm would write for [`awkward_packages`].
fn entries(packages: &[Package]) -> Value {
    let mut entries = json!({});
    for package in packages {
        let folder = package.name().replace("real", "renamed");
        entries[format!("node_modules/{folder}")] = package.locked();
    }
    entries["node_modules/top/node_modules/bundled"] =
        json!({ "version": "1.0.0", "inBundle": true });
    entries
}

#[test]
fn each_target_gets_its_own_packages_with_no_npm_and_no_script() {
    let packages = awkward_packages();
    let server = registry::start(&packages, "", None);
    let world = locked_world(entries(&packages), "");
    use_registry(&world, &server);
    let locked = world
        .cli("lock demo")
        .env("PATH", "")
        .run()
        .fails(0, "install script");
    assert!(locked.stderr.contains("top@1.0.0"));
    world.remove("cache");
    world
        .cli("build --candidate-providers=demo --target all")
        .env("PATH", "")
        .run()
        .ok();
    assert!(!world.path("home/script-ran").exists());

    let always = ["@types/odd", "renamed", "top/node_modules/bundled", "top"];
    for (target, own) in [
        ("linux-x64", &["glibc"][..]),
        ("darwin-x64", &["not-linux"]),
        ("darwin-arm64", &["arm-mac", "its-own", "not-linux"]),
    ] {
        let files = world.files(&format!("demo --target {target}"));
        let found = names(&files).into_iter().filter_map(|path| {
            path.strip_prefix("node_modules/")?
                .strip_suffix("/package.json")
        });
        let (common, particular): (Vec<_>, Vec<_>) = found.partition(|name| always.contains(name));
        assert_eq!(common, always.to_vec());
        assert_eq!(particular, own.to_vec());
        assert_eq!(files["node_modules/.bin/top"], "-> ../top/cli.js");
        assert_eq!(
            files["node_modules/top/cli.js"],
            "*#!/usr/bin/env node\nrun()\r\n"
        );
        assert_eq!(files["node_modules/top/helper"], "*helper");
    }
}

#[test]
#[ignore = "needs npm; run by .ci/run"]
fn the_files_are_those_that_npm_installs_and_the_lock_names_no_registry() {
    let server = registry::start(&awkward_packages(), "", None);
    let world = CatalogWorld::new("[npm.dependencies]\ntop = \"1.0.0\"");
    use_registry(&world, &server);
    world.lock_and_build();
    let lock = world.read("catalog/closures/demo/package-lock.json");
    assert!(!lock.contains("127.0.0.1"));
    let installed = world.path("catalog/closures/demo");
    world
        .command("npm")
        .args(["ci", "--ignore-scripts"])
        .current_dir(&installed)
        .run()
        .ok();
    fs::remove_file(installed.join("node_modules/.package-lock.json")).unwrap();
    world.files("demo");
    assert_eq!(
        tree(&world.path("out/node_modules")),
        tree(&installed.join("node_modules"))
    );
    assert!(!world.path("home/script-ran").exists());
}

#[test]
fn a_failed_optional_download_for_the_target_is_an_error() {
    let packages = awkward_packages();
    let served: Vec<_> = packages
        .iter()
        .filter(|package| package.name() != "glibc")
        .cloned()
        .collect();
    let server = registry::start(&served, "", None);
    let world = locked_world(entries(&packages), "");
    use_registry(&world, &server);
    world.run("lock demo --target darwin-x64").ok();
    world
        .run("lock demo --target linux-x64")
        .fails(1, "cannot fetch glibc@1.0.0");
    world.edit(MANIFEST, "[npm]", "[npm]\nomit = [\"glibc\"]");
    world.run("lock demo --target linux-x64").ok();
}

#[test]
fn a_platform_package_that_npm_dropped_from_the_lock_is_an_error() {
    let top = Package::bare(
        "top@1.0.0",
        json!({ "optionalDependencies": { "top-darwin-x64": "1.0.0" } }),
    );
    let world = locked_world(json!({ "node_modules/top": top.locked() }), "");
    world
        .run("lock demo --target darwin-x64")
        .fails(1, "lacks top-darwin-x64");
}

#[test]
fn a_replacement_needs_the_exact_tuple() {
    let packages = ["top@1.0.0", "top@1.0.1"].map(|id| Package::bare(id, json!({})));
    let server = registry::start(&packages, "", None);
    let replacing = |id: &str, integrity: String| {
        let new = format!(
            "new = {{ package = \"top@1.0.1\", integrity = \"{}\" }}",
            packages[1].integrity()
        );
        let table = format!(
            "[[npm.replace]]\nold = {{ package = \"{id}\", integrity = \"{integrity}\" }}\n{new}"
        );
        let world = locked_world(json!({ "node_modules/top": packages[0].locked() }), &table);
        use_registry(&world, &server);
        world
    };
    replacing("top@1.0.0", packages[1].integrity())
        .lock()
        .fails(1, "[[npm.replace]] expects");
    replacing("top@0.9.0", packages[0].integrity())
        .lock()
        .fails(1, "has no top@0.9.0");
    let world = replacing("top@1.0.0", packages[0].integrity());
    world.lock_and_build();
    assert!(world.files("demo")["node_modules/top/package.json"].contains("1.0.1"));
}

#[test]
fn changed_dependencies_make_the_lock_stale() {
    let (top, world) = single_dependency();
    use_registry(&world, &registry::start(&[top], "", None));
    world.lock_and_build();
    world.edit(MANIFEST, "1.0.0", "1.0.1");
    world
        .run("lock demo --check")
        .fails(1, "the npm dependencies have changed");
    world.build().fails(1, "the npm dependencies have changed");
    world
        .cli("lock demo")
        .env("PATH", "")
        .run()
        .fails(1, "needs npm on PATH");
}
