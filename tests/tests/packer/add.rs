//! `pack add`.

use std::{fs, os::unix::fs::symlink};

use acpack_format::{Digest, Target};
use acpack_tests::{
    Run,
    mock::server::{Server, ok},
};
use serde_json::{Value, json};

use crate::{
    fixtures::{CatalogWorld, MANIFEST, SCRIPT, names, native},
    registry::{self, Package, use_registry},
    tarball::{Tar, gzip},
};

fn locked_targets(added: &Value) -> Vec<&str> {
    let targets = added["targets"].as_object().unwrap();
    targets.keys().map(String::as_str).collect()
}

/// Builds `demo` for `target`, and returns how the pack is launched.
fn launch_of(world: &CatalogWorld, target: &str) -> Value {
    let build = format!("build --candidate-providers=demo --target {target}");
    world.run(&build).ok();
    let mut shown = world
        .run(&format!("show demo --json --target {target}"))
        .json();
    shown["launch"].take()
}

fn assert_url_with_token_is_refused(world: &CatalogWorld, server: &Server) {
    let url = format!("{}/agent?raw=1&access_token=s3cret", server.url);
    let refused = world
        .run(&format!("add demo --archive {url}"))
        .fails(1, "seems to hold a token");
    assert!(!refused.stderr.contains("s3cret"));
}

#[test]
fn a_folder_builds_at_once_for_the_host_and_later_changes_show() {
    let world = CatalogWorld::empty();
    let host = Target::host().unwrap().to_string();
    world.write("workspace/my agent/bin/run", SCRIPT);
    world.write("workspace/my agent/config.json", "{}");
    symlink("bin/run", world.path("workspace/my agent/start")).unwrap();
    let mut add = world.cli("add demo --json --dir");
    add.args([
        "my agent",
        "--",
        "./start",
        "config.json",
        "say \"hi\"\n",
        "${UNSET}",
        "${HOME}",
    ]);
    assert_eq!(locked_targets(&add.run().json()), [&host]);
    let args = json!([
        "${ACPACK_ROOT}/config.json",
        "say \"hi\"\n",
        "$${UNSET}",
        "${HOME}"
    ]);
    assert_eq!(
        launch_of(&world, &host),
        json!({ "version": 1, "command": "start", "args": args })
    );
    world.write("workspace/my agent/config.json", "{ }");
    world.build().fails(1, "changed: config.json");
}

#[test]
fn a_folder_that_holds_the_catalog_and_a_repository_leaves_them_out() {
    let world = CatalogWorld::empty();
    world.write("agent", SCRIPT);
    world.write(".git/config", "history");
    world.cli("add demo --dir").arg(world.root()).run().ok();
    world.build().ok();
    world.run("lock demo --check").ok();
    assert_eq!(world.stored()[0]["files"], 1);
}

#[test]
fn a_folder_s_tokens_stay_out_and_a_plain_name_excludes_a_folder() {
    let world = CatalogWorld::empty();
    for file in [
        "agent",
        ".env",
        ".env.production",
        ".netrc",
        ".npmrc",
        "vendor/.git/config",
        "lib/keys/one",
        "array.map/index.js",
        "a.map",
    ] {
        world.write(&format!("workspace/src/{file}"), SCRIPT);
    }
    world.run("add demo --dir src -- agent").ok();
    world.edit(MANIFEST, "exclude = [", "exclude = [\"keys\", \"*.map\", ");
    world.lock_and_build();
    assert_eq!(names(&world.files("demo")), ["agent", "array.map/index.js"]);
}

#[test]
fn no_folder_among_the_manifests_is_taken_for_a_working_folder() {
    let world = CatalogWorld::empty();
    world.write("workspace/src/agent", SCRIPT);
    let notes = world.write("catalog/manifests/demo/acpack-notes/todo", "text");
    world.run("add acpack-agent --dir src").ok();
    world.run("add demo --dir src").ok();
    world.run("build --candidate-providers=acpack-agent").ok();
    assert!(notes.exists());
}

#[test]
fn the_pins_of_a_provider_without_a_manifest_are_not_replaced() {
    let world = CatalogWorld::new("");
    world.lock().ok();
    world.remove("catalog/manifests/demo");
    world.write("workspace/src/agent", SCRIPT);
    let pins = world.read("catalog/closures/demo/pins.toml");
    for origin in ["--dir src", "--from pi"] {
        world
            .run(&format!("add demo {origin}"))
            .fails(1, "pins a pack of that name already");
    }
    assert_eq!(world.read("catalog/closures/demo/pins.toml"), pins);

    world.remove("catalog/closures/demo");
    let added = world.run("add demo --json --dir src -- agent --new").json();
    assert_eq!(locked_targets(&added).len(), 1);
    world.run("lock demo --check").ok();
}

#[test]
fn the_command_node_brings_the_pack_s_own() {
    for origin in ["--dir src", "--archive src/index.js"] {
        let world = CatalogWorld::empty();
        world.write("workspace/src/index.js", "");
        world.write("workspace/src/LICENSE", "its own");
        world
            .run(&format!("add demo {origin} -- node index.js"))
            .ok();
        let manifest = world.read(MANIFEST);
        for line in [
            "\nnode = ",
            "command = \"bin/node\"",
            "args = [\"${ACPACK_ROOT}/index.js\"]",
        ] {
            assert!(manifest.contains(line), "{manifest}");
        }
    }
}

#[test]
fn an_origin_that_a_manifest_must_not_keep_is_refused_before_any_request() {
    let world = CatalogWorld::empty();
    let server = Server::start(|_| ok(SCRIPT.as_bytes()));
    let with_login = server.url.replace("//", "//me:secret@");
    world
        .run(&format!("add demo --archive {with_login}/agent"))
        .fails(1, "has a login");
    assert_url_with_token_is_refused(&world, &server);
    world
        .run(&format!("add demo --npm agent@{}/agent.tgz", server.url))
        .fails(1, "must come from a registry");
    assert!(server.requests().is_empty());
}

#[test]
fn a_url_keeps_its_harmless_query_and_loses_its_fragment() {
    let world = CatalogWorld::empty();
    let server = Server::start(|request| {
        if request.path.ends_with("?raw=true") {
            ok(SCRIPT.as_bytes())
        } else {
            ok(b"<html>")
        }
    });
    world
        .run(&format!("add demo --archive {}/", server.url))
        .fails(1, "it starts with \"<html>\"");
    world
        .run(&format!(
            "add demo --archive {}/?raw=true#token=s3cret",
            server.url
        ))
        .ok();
    assert!(!world.read(MANIFEST).contains("s3cret"));
    world.remove("cache");
    assert_eq!(launch_of(&world, "linux-x64")["command"], "demo");
}

#[test]
fn a_failure_leaves_nothing_and_an_existing_manifest_is_kept() {
    let world = CatalogWorld::empty();
    world.write("workspace/src/bin/agent", SCRIPT);
    world.write("workspace/src/crlf", SCRIPT.replace('\n', "\r\n"));
    world.write("workspace/src/notes", "text");
    world
        .run("add demo --dir src -- agent")
        .fails(1, "did you mean `bin/agent`");
    world
        .run("add demo --dir src -- /bin/sh")
        .fails(1, "inside the pack");
    world.run("add demo --dir src -- crlf").fails(1, "CRLF");
    world.run("add demo --dir src -- notes").fails(1, "#! line");
    world
        .run("add demo --dir src")
        .fails(1, "several executables");
    world
        .run("add demo --dir src bin/agent")
        .fails(2, "put -- before the command");
    world
        .run("add demo --dir src -- python3 x.py")
        .fails(1, "write a #! script");
    world
        .cli("add demo --dir src --")
        .arg("bin/agent --acp")
        .run()
        .fails(1, "each argument separately");
    world
        .run("add demo --dir src --catalog src/notes")
        .fails(1, "is a file");
    world.run("add demo --dir ../home").fails(1, "is empty");
    world
        .run("add demo --archive file:///a.tgz")
        .fails(1, "name a file by its path");
    world
        .run("add demo --archive /dev/stdin")
        .fails(1, "save it as one");
    world
        .run("add demo --acp-registry http://127.0.0.1/agent.json")
        .fails(1, "takes a file");
    world
        .run("add demo --dir absent")
        .fails(1, "cannot read absent");
    world
        .run("add demo --npm ./agent.tgz")
        .fails(1, "--archive");
    world
        .run("add demo --dir src --archive x")
        .fails(2, "cannot be used with");
    world
        .pack()
        .args(["add", "demo", "--dir", "src"])
        .run()
        .fails(1, "--catalog");
    assert!(!world.path("catalog/manifests/demo").exists());

    world.run("add demo --dir src -- bin/agent").ok();
    let before = world.read(MANIFEST);
    world
        .run("add demo --dir src -- bin/agent other")
        .fails(1, "exists already");
    assert_eq!(world.read(MANIFEST), before);
}

#[test]
fn an_archive_may_be_named_with_or_without_its_root_folder() {
    let archive = Tar::default()
        .file("agent-1.0/bin/agent", SCRIPT)
        .program("agent-1.0/tool", SCRIPT)
        .gzip();
    let served = archive.clone();
    let server = Server::start(move |_| ok(&served));
    for (place, command) in [
        (server.url.as_str(), "bin/agent"),
        ("agent.tgz", "agent-1.0/bin/agent"),
    ] {
        let world = CatalogWorld::empty();
        world.write("workspace/agent.tgz", &archive);
        let added = world
            .run(&format!("add demo --json --archive {place} -- {command}"))
            .json();
        assert_eq!(locked_targets(&added).len(), 4);
        let digest = Digest::of(&archive).to_string();
        assert!(world.read(MANIFEST).contains(&digest));
        world.run("build --candidate-providers=demo --offline").ok();
        assert_eq!(world.files("demo")[command], format!("*{SCRIPT}"));
    }
}

#[test]
fn a_single_executable_is_locked_for_its_own_target() {
    let world = CatalogWorld::empty();
    world.write("workspace/tool", native("darwin-arm64"));
    let added = world.run("add demo --json --archive tool").json();
    assert_eq!(locked_targets(&added), ["darwin-arm64"]);
    assert_eq!(launch_of(&world, "darwin-arm64")["command"], "tool");
    world
        .run("build --candidate-providers=demo --target linux-x64")
        .fails(1, "not among its targets");
}

#[test]
fn a_single_executable_may_be_compressed() {
    let program = [native("linux-x64"), vec![7; 600 << 10]].concat();
    for (name, bytes) in [
        ("tool.gz", gzip(&program)),
        ("tool.zst", zstd::encode_all(&program[..], 1).unwrap()),
    ] {
        let world = CatalogWorld::empty();
        world.write(&format!("workspace/{name}"), &bytes[..bytes.len() - 4]);
        world
            .run(&format!("add demo --archive {name}"))
            .fails(1, "damaged");
        world.write(&format!("workspace/{name}"), bytes);
        let added = world
            .run(&format!("add demo --json --archive {name}"))
            .json();
        assert_eq!(locked_targets(&added), ["linux-x64"]);
        assert_eq!(launch_of(&world, "linux-x64")["command"], "tool");
        assert_eq!(
            world.files("demo --target linux-x64")["tool"],
            format!("*{}", Digest::of(&program))
        );
    }
    CatalogWorld::with_archive(&gzip(&program), "")
        .lock()
        .fails(1, "decompress = true");
    CatalogWorld::with_archive(&program, "file = 'tool'\ndecompress = true")
        .lock()
        .fails(1, "remove `decompress`");
}

#[test]
fn an_entry_of_the_acp_registry_gives_each_target_its_binary() {
    let server = Server::start(|request| match &request.path[1..] {
        "darwin-arm64" => ok(&native("darwin-arm64")),
        target => ok(&Tar::default().program("dist/agent", native(target)).gzip()),
    });
    let binary = |target: &str, cmd: &str, env: Value| {
        let archive = format!("{}/{target}", server.url);
        json!({ "archive": archive, "cmd": cmd, "args": ["acp", "${HOME}"], "env": env })
    };
    let mut entry = json!({
        "id": "demo",
        "name": "Demo",
        "version": "2.1.0",
        "distribution": {
            "binary": {
                "darwin-aarch64": binary("darwin-arm64", "./agent-mac", json!({})),
                "linux-x86_64": binary("linux-x64", "./dist/agent", json!({ "MODE": "acp" })),
                "windows-x86_64": binary("windows", "agent.exe", json!({})),
            },
        },
    });
    let world = CatalogWorld::empty();
    let add = |entry: &Value| {
        world.write(
            "workspace/agent.json",
            format!("\u{feff}{entry:#}").replace('\n', "\r\n"),
        );
        world.run("add demo --json --acp-registry agent.json")
    };
    add(&json!({ "version": "1", "distribution": { "uvx": { "package": "demo" } } }))
        .fails(1, "uvx is not supported");
    add(&json!({ "version": "1" })).fails(1, "agent.json:3: missing field `distribution`");
    entry["distribution"]["binary"]["darwin-aarch64"]["sha256"] = Digest::of(b"other").hex().into();
    add(&entry).fails(1, "not the pinned");
    entry["distribution"]["binary"]["darwin-aarch64"]["sha256"] =
        Digest::of(&native("darwin-arm64")).hex().into();
    assert_eq!(
        locked_targets(&add(&entry).json()),
        ["darwin-arm64", "linux-x64"]
    );

    let args = json!(["acp", "$${HOME}"]);
    assert_eq!(
        launch_of(&world, "darwin-arm64"),
        json!({ "version": 1, "command": "agent-mac", "args": args })
    );
    assert_eq!(
        launch_of(&world, "linux-x64"),
        json!({ "version": 1, "command": "dist/agent", "args": args, "env": { "MODE": "acp" } })
    );
    assert_eq!(world.stored()[0]["version"], "2.1.0");
}

#[test]
#[ignore = "needs npm; run by .ci/run"]
fn an_npm_package_is_pinned_exactly_and_its_install_script_is_named() {
    let fields = json!({
        "bin": { "agent": "run" },
        "scripts": { "install": "false" },
        "hasInstallScript": true,
    });
    let versions = ["@demo/agent@1.0.0", "@demo/agent@1.2.0"];
    let files = Tar::default().file("package/run", SCRIPT);
    let packages = versions.map(|id| Package::new(id, fields.clone(), files.clone()));
    let server = registry::start(&packages, "", None);
    let entry = json!({
        "version": "1",
        "distribution": { "npx": { "package": "@demo/agent@^1", "args": ["--acp"] } },
    });
    for origin in [
        "--npm @demo/agent -- agent --acp",
        "--acp-registry agent.json",
    ] {
        let world = CatalogWorld::empty();
        use_registry(&world, &server);
        world.write("workspace/agent.json", entry.to_string());
        world
            .run(&format!("add demo {origin}"))
            .fails(0, "install script");
        assert!(world.read(MANIFEST).contains("\"@demo/agent\" = \"1.2.0\""));
        assert_eq!(
            launch_of(&world, "darwin-x64"),
            json!({ "version": 1, "command": "node_modules/@demo/agent/run", "args": ["--acp"] })
        );
        let expected = [
            "node_modules/.bin/agent",
            "node_modules/@demo/agent/package.json",
            "node_modules/@demo/agent/run",
        ];
        assert_eq!(names(&world.files("demo --target darwin-x64")), expected);
    }
}

#[test]
#[ignore = "needs npm; run by .ci/run"]
fn a_node_program_starts_on_the_packs_own_node() {
    let files = Tar::default().file("package/cli.js", "#!/usr/bin/env node\n");
    let fields = json!({ "bin": { "agent": "cli.js" } });
    let server = registry::start(&[Package::new("agent@1.0.0", fields, files)], "", None);
    for command in [
        "",
        "-- node_modules/.bin/agent",
        "-- node node_modules/agent/cli.js",
    ] {
        let world = CatalogWorld::empty();
        use_registry(&world, &server);
        assert_url_with_token_is_refused(&world, &server);
        world
            .run(&format!("add demo --npm agent@1.0.0 {command}"))
            .ok();
        let manifest = fs::read_to_string(world.path(MANIFEST)).unwrap();
        let start = "command = \"bin/node\"\nargs = [\"${ACPACK_ROOT}/node_modules/agent/cli.js\"]";
        assert!(manifest.contains("\nnode = "), "{manifest}");
        assert!(manifest.contains(start), "{manifest}");
    }
}
