//! What `pack add` does with agents that are not as it would like them.

use acpack_format::{Digest, Target};
use acpack_tests::{
    Run,
    mock::server::{Server, ok, status},
};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use serde_json::{Value, json};

use crate::{
    fixtures::{CatalogWorld, MANIFEST, SCRIPT},
    registry::{self, Package, use_registry},
    tarball::Tar,
};

/// The package `agent@1.0.0`, whose program is for Node.
fn agent(mut fields: Value) -> Package {
    fields["bin"] = json!({ "agent": "cli.js" });
    let files = Tar::default().file("package/cli.js", "#!/usr/bin/env node\n");
    Package::new("agent@1.0.0", fields, files)
}

fn world_with(packages: &[Package]) -> (CatalogWorld, Server) {
    let server = registry::start(packages, "", None);
    let world = CatalogWorld::empty();
    use_registry(&world, &server);
    (world, server)
}

#[test]
fn an_interpreter_that_no_launch_can_reach_is_refused() {
    let add = |line: &str, origin: &str| {
        let world = CatalogWorld::empty();
        world.write("workspace/src/agent", format!("#!{line}\n"));
        let outcome = world.run(&format!("add demo {origin}"));
        assert_eq!(world.path(MANIFEST).exists(), outcome.code == Some(0));
        outcome
    };
    for line in [
        "/home/me/venv/bin/python",
        " /opt/tool/bin/run -x",
        "python3",
        "./bin/python",
        "/usr/bin/../../home/me/python",
        "/binary/sh",
        "/usr/bin/env /home/me/python",
        "/usr/bin/env -S A=b ./python -u",
        "/usr/bin/env -S -u PYTHONHOME /home/me/python",
        "/usr/bin/env -S/home/me/python -u",
        "/usr/bin/env --split-string=/home/me/python",
        "/usr/bin/env -S ${ACPACK_ROOT}/../python",
    ] {
        add(line, "--dir src").fails(1, "outside the pack and the system's folders");
    }
    add("/home/me/python", "--archive src/agent").fails(1, "outside the pack");
    for line in [
        "/bin/sh -e",
        " /usr/local/bin/python3",
        "/usr/bin/env python3",
        "/usr/bin/env -S -C /tmp python3",
        "/usr/bin/env -S ${ACPACK_ROOT}/bin/python -u",
    ] {
        add(line, "--dir src").ok();
    }
}

#[test]
fn one_lock_prints_the_integrity_of_every_source_that_lacks_it() {
    let package = Package::bare("tool@1.0.0", json!({}));
    let registry = registry::start(std::slice::from_ref(&package), "", None);
    let server = Server::start(|_| ok(b"data"));
    let web = format!(
        "[[source]]\nname = 'a'\nurls = ['{}/a']\nfile = 'a'\n",
        server.url
    );
    let npm = "[[source]]\nname = 'b'\nnpm = 'tool@1.0.0'\n";
    let world = CatalogWorld::new(&format!("{web}{npm}"));
    use_registry(&world, &registry);
    world.run("lock demo --check").fails(1, "add integrity");
    assert!(server.requests().is_empty());

    let pins = [Digest::of(b"data").to_string(), package.integrity()];
    let [first, second] = pins.map(|pin| format!("integrity = \"{pin}\""));
    world
        .lock()
        .fails(1, "manifest.toml:2: ")
        .fails(1, &first)
        .fails(1, "manifest.toml:6: ")
        .fails(1, &second);
    world.write_manifest(&format!("{web}{first}\n{npm}{second}"));
    world.lock_and_build();
}

#[test]
fn a_binary_that_the_acp_registry_lists_in_vain_costs_only_its_target() {
    let server = Server::start(|request| match request.path.as_str() {
        "/agent" => ok(SCRIPT.as_bytes()),
        _ => status(404, ""),
    });
    let binary =
        |path: &str| json!({ "archive": format!("{}/{path}", server.url), "cmd": "agent" });
    let binaries = json!({ "darwin-aarch64": binary("gone"), "linux-x86_64": binary("agent") });
    let world = CatalogWorld::empty();
    let entry = json!({ "version": "1", "distribution": { "binary": binaries } });
    world.write("workspace/agent.json", entry.to_string());
    world
        .run("add demo --acp-registry agent.json")
        .fails(0, "darwin-arm64 is left out");
    world
        .run("build --candidate-providers=demo --target linux-x64")
        .ok();
}

#[test]
fn loose_javascript_starts_beneath_a_package_file_that_it_may_not_read() {
    let world = CatalogWorld::empty();
    world.write(
        "workspace/src/index.js",
        "console.log(require('./answer.js'));",
    );
    world.write("workspace/src/answer.js", "module.exports = 42;");
    world.run("add demo --dir src -- node index.js").ok();
    world.build().ok();
    // Many homes have one, and the state folder lies beneath the home.
    world.write("package.json", "{}");
    let script = r#""$ACPACK_ROOT/bin/node" "$ACPACK_ROOT/index.js""#;
    let catalog = format!("--catalog={}", world.path("catalog").display());
    let mut launcher = world.shell("demo", "landlock", &[&catalog], script);
    assert_eq!(launcher.run().ok(), "42\n");
}

#[test]
fn a_folder_s_own_engines_choose_its_node() {
    let world = CatalogWorld::empty();
    world.write("workspace/src/index.js", "");
    world.write(
        "workspace/src/package.json",
        r#"{"engines":{"node":">=23"}}"#,
    );
    world.run("add demo --dir src -- node index.js").ok();
    assert!(world.read(MANIFEST).contains("node = \"24."));
}

#[test]
#[ignore = "needs npm; run by .ci/run"]
fn a_missing_package_of_the_host_s_platform_leaves_the_other_targets_locked() {
    let host = Target::host().unwrap();
    let optional = json!({ format!("agent-{host}"): "1.0.0" });
    let (world, _server) = world_with(&[agent(json!({ "optionalDependencies": optional }))]);
    let added = world
        .run("add demo --npm agent --json")
        .fails(0, &format!("lacks agent-{host}"))
        .json();
    assert_eq!(
        added["targets"].as_object().unwrap().len(),
        Target::ALL.len() - 1
    );
    assert!(added["targets"][host.to_string()].is_null());
    assert!(world.read(MANIFEST).contains("command = \"bin/node\""));
    world.run("lock demo --check").ok();
}

#[test]
#[ignore = "needs npm; run by .ci/run"]
fn an_agent_that_locks_for_no_target_gets_a_manifest_that_one_edit_mends() {
    let mut optional = json!({});
    for target in Target::ALL {
        optional[format!("agent-{target}")] = "1.0.0".into();
    }
    let names: Vec<_> = optional.as_object().unwrap().keys().collect();
    let omit = format!("[npm]\nomit = {names:?}\n[npm.dependencies]");
    let overrides = "[npm.overrides]\nhelper = \"2.0.0\"\n[npm.dependencies]";
    for (fields, edit) in [
        (json!({ "optionalDependencies": optional }), omit.as_str()),
        (json!({ "dependencies": { "helper": "1.0.0" } }), overrides),
    ] {
        let (world, _server) =
            world_with(&[agent(fields), Package::bare("helper@2.0.0", json!({}))]);
        world
            .run("add demo --npm agent")
            .fails(1, "without a lock")
            .fails(1, "Then run: pack lock demo");
        assert!(world.read(MANIFEST).contains("node_modules/agent/cli.js"));
        world.edit(MANIFEST, "[npm.dependencies]", edit);
        world.lock().ok();

        world
            .run("add other --npm agnet")
            .fails(1, "npm cannot resolve");
        assert!(!world.path("catalog/manifests/other").exists());
    }
}

#[test]
#[ignore = "needs npm; run by .ci/run"]
fn node_is_the_oldest_release_that_meets_the_engines() {
    for (own, indirect, release, is_unmet) in [
        (
            json!({ "node": ">=18" }),
            json!(["node >= 0.4"]),
            "22.",
            false,
        ),
        (
            json!({ "node": "^20.19.0 || >=23" }),
            json!({}),
            "24.",
            false,
        ),
        (json!({}), json!({ "node": ">= 24.1" }), "24.", false),
        (
            json!({ "node": "22.x" }),
            json!({ "node": ">=24" }),
            "22.",
            true,
        ),
        (json!({ "node": ">=99" }), json!({}), "24.", true),
    ] {
        let fields = json!({ "engines": own, "dependencies": { "helper": "1.0.0" } });
        let helper = Package::bare("helper@1.0.0", json!({ "engines": indirect }));
        let (world, _server) = world_with(&[agent(fields), helper]);
        let added = world.run("add demo --npm agent").fails(0, "wrote");
        assert_eq!(added.stderr.contains("asks for"), is_unmet, "{added:?}");
        let manifest = world.read(MANIFEST);
        assert!(
            manifest.contains(&format!("node = \"{release}")),
            "{own}: {manifest}"
        );
    }
}

#[test]
#[ignore = "needs npm; run by .ci/run"]
fn a_package_with_only_a_sha_1_is_checked_and_pinned_by_its_sha_256() {
    let files = Tar::default().file("package/run", SCRIPT);
    let mut package = Package::new("old@1.0.0", json!({ "bin": { "old": "run" } }), files);
    let sha1 = |bytes: &[u8]| {
        let found = digest(&SHA1_FOR_LEGACY_USE_ONLY, bytes);
        String::from_iter(found.as_ref().iter().map(|byte| format!("{byte:02x}")))
    };
    package.fields["dist"] = json!({ "shasum": sha1(b"other bytes") });
    let (world, _server) = world_with(std::slice::from_ref(&package));
    world
        .run("add demo --npm old")
        .fails(1, "but the registry lists sha1-");
    world.write_manifest("[[source]]\nname = 'old'\nnpm = 'old@1.0.0'");
    world.lock().fails(1, "but the registry lists sha1-");

    package.fields["dist"] = json!({ "shasum": sha1(&package.tarball) });
    let (world, _server) = world_with(&[package]);
    world.run("add demo --npm old").ok();
    let lock = world.read("catalog/closures/demo/package-lock.json");
    assert!(
        lock.contains("\"sha256-") && !lock.contains("sha1-"),
        "{lock}"
    );
    world.remove("cache");
    world.build().ok();
    let mut npm = world.command("npm");
    npm.args(["ci", "--ignore-scripts", "--no-audit"]);
    npm.current_dir(world.path("catalog/closures/demo"))
        .run()
        .ok();
}

#[test]
fn an_archive_behind_a_login_can_be_added_as_a_file() {
    let world = CatalogWorld::empty();
    let server = Server::start(|_| status(401, ""));
    world
        .run(&format!("add demo --archive {}/agent", server.url))
        .fails(1, "download it into");
    for (name, file, is_outside) in [("near", "catalog/agent", false), ("far", "agent", true)] {
        let path = world.write(file, SCRIPT);
        let added = world.cli(&format!("add {name} --archive")).arg(path).run();
        let note = added.fails(0, "wrote").stderr;
        assert_eq!(note.contains("outside the catalog"), is_outside, "{note}");
    }
}
