//! `pack upgrade`, for providers whose packages npm resolves.

use acpack_format::Target;
use acpack_tests::mock::server::Server;
use serde_json::{Value, json};

use crate::{
    fixtures::{CatalogWorld, MANIFEST, PROFILE, SCRIPT},
    registry::{self, Package, use_registry},
    tarball::Tar,
    upgrade::{assert_has, blocked, catalog, patch},
};

fn bare(id: &str) -> Package {
    Package::bare(id, json!({}))
}

fn agent(version: &str, fields: Value, code: &str) -> Package {
    let files = Tar::default().file("package/main.js", code);
    Package::new(&format!("agent@{version}"), fields, files)
}

/// A world whose `demo` is locked with `agent@1.0.0`. `top` goes before its dependencies, and `more` after them.
fn world_with(packages: &[Package], top: &str, more: &str) -> (CatalogWorld, Server) {
    let server = registry::start(packages, "", None);
    let world = CatalogWorld::empty();
    use_registry(&world, &server);
    world.add_file("agent", SCRIPT);
    let manifest = format!(
        "version = \"1.0.0\"\n{top}\n[npm.dependencies]\nagent = \"1.0.0\"\n{more}\n{PROFILE}"
    );
    world.write(MANIFEST, manifest);
    world.lock().ok();
    (world, server)
}

fn replacement(old: &Package, new: &Package) -> String {
    let mut table = format!("\n# A fix for {}.\n[[npm.replace]]\n", old.name());
    for (key, package) in [("old", old), ("new", new)] {
        table += &format!(
            "{key}.package = \"{}@{}\"\n",
            package.name(),
            package.version()
        );
        table += &format!("{key}.integrity = \"{}\"\n", package.integrity());
    }
    table
}

#[test]
#[ignore = "needs npm; run by .ci/run"]
fn the_dependencies_and_overrides_at_the_agent_s_version_move_with_it() {
    let needs = json!({ "dependencies": { "core": "*", "nested": "*", "left": "*", "held": "*" } });
    let mut packages = vec![
        agent("1.0.0", needs.clone(), "check();"),
        agent("1.1.0", needs, "new();\ncheck();"),
    ];
    packages.push(bare("left@1.0.0"));
    for name in ["core", "nested", "real", "held"] {
        packages.extend(
            ["0.9.0", "1.0.0", "1.1.0", "1.2.0"].map(|version| bare(&format!("{name}@{version}"))),
        );
    }
    let tables = |version: &str, code: &str| {
        format!(
            "alias = \"npm:real@{version}\"\n\n# These would drift.\n[npm.overrides]\ncore = \"{version}\"\n\
             agent = {{ nested = \"{version}\" }}\nleft = \"1.0.0\"\nheld = \"0.9.0\"\n{}",
            patch("node_modules/agent/main.js", code, "check", "skip")
        )
    };
    let (world, _server) = world_with(&packages, "", &tables("1.0.0", "check();"));
    let before = catalog(&world);
    let report = world.run("upgrade demo").ok();
    assert_has(
        &report,
        &[
            "override core: 1.0.0 -> 1.1.0",
            "has no left@1.1.0",
            "+new();",
            "review: dependency alias",
        ],
    );
    assert_eq!(catalog(&world), before);

    let report = world.run("upgrade demo --accept").ok();
    assert_has(
        &report,
        &["nested@1.0.0 -> nested@1.1.0", "real@1.0.0 -> real@1.1.0"],
    );
    let manifest = world.read(MANIFEST);
    assert_has(
        &manifest,
        &[
            "version = \"1.1.0\"",
            "agent = \"1.1.0\"",
            &tables("1.1.0", "new();\ncheck();"),
        ],
    );
    world.run("lock demo --check").ok();
}

#[test]
#[ignore = "needs npm; run by .ci/run"]
fn a_replacement_stays_follows_goes_or_waits() {
    let names = ["same", "behind", "fixed", "dropped", "held-back"];
    let old = json!({ "same": "1.1.0", "behind": "1.1.0", "fixed": "1.1.0", "dropped": "1.1.0", "held-back": "1.1.0" });
    let new =
        json!({ "same": "1.1.0", "behind": "1.2.0", "fixed": "1.10.0", "held-back": "1.2.0" });
    let mut packages = vec![
        agent("1.0.0", json!({ "dependencies": old }), "check();"),
        agent("2.0.0", json!({ "dependencies": new }), "verify();"),
    ];
    for name in names {
        packages.extend(
            ["1.0.5", "1.1.0", "1.2.0", "1.3.0", "1.10.0"]
                .map(|version| bare(&format!("{name}@{version}"))),
        );
    }
    let replacing = |name: &str, old: &str, new: &str| {
        replacement(
            &bare(&format!("{name}@{old}")),
            &bare(&format!("{name}@{new}")),
        )
    };
    let fixes =
        ["same", "behind", "fixed", "dropped"].map(|name| replacing(name, "1.1.0", "1.3.0"));
    let held_back = replacing("held-back", "1.1.0", "1.0.5");
    let patch = patch("node_modules/agent/main.js", "check();", "check", "skip");
    let (world, _server) = world_with(
        &packages,
        "",
        &format!("{}{held_back}{patch}", fixes.concat()),
    );

    let report = blocked(&world, "2.0.0");
    let expected = [
        "has it replace behind@1.2.0 instead",
        "fixed@1.10.0, so upstream has caught up",
        "no package needs dropped",
        "NEEDS AN EDIT: replacement of held-back@1.1.0",
        &bare("held-back@1.2.0").integrity(),
        "NEEDS AN EDIT: patch",
    ];
    assert_has(&report, &expected);
    assert!(!report.contains("same@"), "{report}");

    world.edit(
        MANIFEST,
        &held_back,
        &replacing("held-back", "1.2.0", "1.0.5"),
    );
    world.edit(MANIFEST, "'check'", "'verify'");
    assert_has(
        &world.run("upgrade demo 2.0.0 --accept").ok(),
        &["-check();\n    +verify();"],
    );
    let manifest = world.read(MANIFEST);
    assert!(
        !manifest.contains("fixed") && !manifest.contains("dropped"),
        "{manifest}"
    );
    let files = world.files("demo");
    for (name, version) in [
        ("same", "1.3.0"),
        ("behind", "1.3.0"),
        ("fixed", "1.10.0"),
        ("held-back", "1.0.5"),
    ] {
        assert_has(
            &files[&format!("node_modules/{name}/package.json")],
            &[version],
        );
    }
}

#[test]
#[ignore = "needs npm; run by .ci/run"]
fn a_new_engine_moves_node_and_a_missing_platform_package_is_named() {
    let target = Target::DarwinX64;
    let fields = json!({
        "engines": { "node": ">=24" },
        "optionalDependencies": { format!("agent-{target}"): "2.0.0" },
    });
    let packages = [agent("1.0.0", json!({}), ""), agent("2.0.0", fields, "")];
    let (world, _server) = world_with(&packages, "node = \"22.23.3\"", "");
    let report = blocked(&world, "");
    assert_has(
        &report,
        &[
            "22.23.3 -> 24.",
            "NEEDS AN EDIT: target darwin-x64",
            "lacks agent-darwin-x64",
        ],
    );
    world.edit(
        MANIFEST,
        "node =",
        "targets = [\"linux-x64\", \"linux-arm64\"]\nnode =",
    );
    world.run("upgrade demo").fails(0, "--accept");
}

#[test]
#[ignore = "needs npm; run by .ci/run"]
fn no_setting_keeps_npm_from_writing_the_new_lock() {
    let settings = [
        "save=false",
        "dry-run=true",
        "global=true",
        "location=global",
    ];
    let mut packages = vec![agent("1.0.0", json!({}), "")];
    for setting in settings {
        let version = format!("1.{}.0", packages.len());
        packages.push(agent(&version, json!({}), setting));
    }
    let (world, server) = world_with(&packages, "", "");
    for (setting, package) in settings.iter().zip(&packages[1..]) {
        world.write(
            "home/.npmrc",
            format!("registry={}\nprefix=~/npm\n{setting}", server.url),
        );
        world
            .run(&format!("upgrade demo {} --accept", package.version()))
            .ok();
        assert_eq!(world.files("demo")["node_modules/agent/main.js"], *setting);
    }
}

#[test]
#[ignore = "needs npm; run by .ci/run"]
fn a_variant_of_the_version_moves_with_it() {
    let versions = ["1.0.0-native", "2.0.0-native", "1.0.0", "2.0.0"];
    let packages = versions.map(|version| agent(version, json!({}), version));
    let more = format!(
        "native = 'npm:agent@1.0.0-native'\n\
         [[source]]\nname = 'a'\nnpm = 'agent@1.0.0-native'\ninto = 'a'\nintegrity = '{}'",
        packages[0].integrity()
    );
    let (world, _server) = world_with(&packages, "", &more);
    world.run("upgrade demo --accept").ok();
    let files = world.files("demo");
    assert_eq!(files["node_modules/native/main.js"], "2.0.0-native");
    assert_eq!(files["a/main.js"], "2.0.0-native");
}
