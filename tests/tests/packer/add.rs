//! `pack add`.

use std::{fs, os::unix::fs::symlink};

use acpack_format::{Digest, Target};
use acpack_tests::{
    Run,
    mock::server::{Server, ok},
};
use serde_json::{Value, json};

use crate::{
    fixtures::{MANIFEST, SCRIPT, Shop, Tar, gzip, names, native},
    registry::{self, Package, use_registry},
};

fn locked_targets(added: &Value) -> Vec<&str> {
    added["targets"]
        .as_object()
        .unwrap()
        .keys()
        .map(String::as_str)
        .collect()
}

fn launch(shop: &Shop, target: &str) -> Value {
    shop.run(&format!(
        "build --candidate-providers=demo --target {target}"
    ))
    .ok();
    shop.run(&format!("show demo --json --target {target}"))
        .json()["launch"]
        .take()
}

#[test]
fn a_folder_builds_at_once_for_the_host_and_later_changes_show() {
    let (shop, host) = (Shop::empty(), Target::host().unwrap().to_string());
    shop.write("workspace/my agent/bin/run", SCRIPT);
    shop.write("workspace/my agent/config.json", "{}");
    symlink("bin/run", shop.path("workspace/my agent/start")).unwrap();
    let mut add = shop.cli("add demo --json --dir");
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
        launch(&shop, &host),
        json!({ "version": 1, "command": "start", "args": args })
    );
    shop.write("workspace/my agent/config.json", "{ }");
    shop.build().fails(1, "changed: config.json");
}

#[test]
fn a_folder_that_holds_the_catalog_and_a_repository_leaves_them_out() {
    let shop = Shop::empty();
    shop.write("agent", SCRIPT);
    shop.write(".git/config", "history");
    shop.cli("add demo --dir").arg(shop.root()).run().ok();
    shop.build().ok();
    shop.run("lock demo --check").ok();
    assert_eq!(shop.stored()[0]["files"], 1);
}

#[test]
fn a_folder_s_tokens_stay_out_and_a_plain_name_excludes_a_folder() {
    let shop = Shop::empty();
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
        shop.write(&format!("workspace/src/{file}"), SCRIPT);
    }
    shop.run("add demo --dir src -- agent").ok();
    shop.edit(MANIFEST, "exclude = [", "exclude = [\"keys\", \"*.map\", ");
    shop.make();
    assert_eq!(names(&shop.files("demo")), ["agent", "array.map/index.js"]);
}

#[test]
fn no_folder_among_the_manifests_is_taken_for_a_working_folder() {
    let shop = Shop::empty();
    shop.write("workspace/src/agent", SCRIPT);
    let notes = shop.write("catalog/manifests/demo/acpack-notes/todo", "text");
    shop.run("add acpack-agent --dir src").ok();
    shop.run("add demo --dir src").ok();
    shop.run("build --candidate-providers=acpack-agent").ok();
    assert!(notes.exists());
}

#[test]
fn no_pin_of_an_earlier_agent_of_that_name_survives() {
    let shop = Shop::new("");
    shop.lock().ok();
    shop.forget("catalog/manifests/demo");
    shop.write("workspace/src/agent", SCRIPT);
    assert_eq!(
        locked_targets(&shop.run("add demo --json --dir src -- agent --new").json()).len(),
        1
    );
    shop.run("lock demo --check").ok();
}

#[test]
fn the_command_node_brings_the_pack_s_own() {
    for origin in ["--dir src", "--archive src/index.js"] {
        let shop = Shop::empty();
        shop.write("workspace/src/index.js", "");
        shop.write("workspace/src/LICENSE", "its own");
        shop.run(&format!("add demo {origin} -- node index.js"))
            .ok();
        let manifest = shop.read(MANIFEST);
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
    let (shop, server) = (Shop::empty(), Server::start(|_| ok(SCRIPT.as_bytes())));
    shop.run(&format!(
        "add demo --archive {}/agent",
        server.url.replace("//", "//me:secret@")
    ))
    .fails(1, "has a login");
    let signed = shop.run(&format!(
        "add demo --archive {}/agent?raw=1&access_token=s3cret",
        server.url
    ));
    assert!(
        !signed
            .fails(1, "seems to hold a token")
            .stderr
            .contains("s3cret")
    );
    shop.run(&format!("add demo --npm agent@{}/agent.tgz", server.url))
        .fails(1, "must come from a registry");
    assert!(server.requests().is_empty());
}

#[test]
fn a_url_keeps_its_harmless_query_and_loses_its_fragment() {
    let shop = Shop::empty();
    let server = Server::start(|request| {
        ok(if request.path.ends_with("?raw=true") {
            SCRIPT
        } else {
            "<html>"
        }
        .as_bytes())
    });
    shop.run(&format!("add demo --archive {}/", server.url))
        .fails(1, "it starts with \"<html>\"");
    shop.run(&format!(
        "add demo --archive {}/?raw=true#token=s3cret",
        server.url
    ))
    .ok();
    assert!(!shop.read(MANIFEST).contains("s3cret"));
    shop.forget("cache");
    assert_eq!(launch(&shop, "linux-x64")["command"], "demo");
}

#[test]
fn a_failure_leaves_nothing_and_an_existing_manifest_is_kept() {
    let shop = Shop::empty();
    shop.write("workspace/src/bin/agent", SCRIPT);
    shop.write("workspace/src/crlf", SCRIPT.replace('\n', "\r\n"));
    shop.write("workspace/src/notes", "text");
    shop.run("add demo --dir src -- agent")
        .fails(1, "did you mean `bin/agent`");
    shop.run("add demo --dir src -- /bin/sh")
        .fails(1, "inside the pack");
    shop.run("add demo --dir src -- crlf").fails(1, "CRLF");
    shop.run("add demo --dir src -- notes").fails(1, "#! line");
    shop.run("add demo --dir src")
        .fails(1, "several executables");
    shop.run("add demo --dir src bin/agent")
        .fails(2, "put -- before the command");
    shop.run("add demo --dir src -- python3 x.py")
        .fails(1, "write a #! script");
    shop.cli("add demo --dir src --")
        .arg("bin/agent --acp")
        .run()
        .fails(1, "each argument separately");
    shop.run("add demo --dir src --catalog src/notes")
        .fails(1, "is a file");
    shop.run("add demo --dir ../home").fails(1, "is empty");
    shop.run("add demo --archive file:///a.tgz")
        .fails(1, "name a file by its path");
    shop.run("add demo --archive /dev/stdin")
        .fails(1, "save it as one");
    shop.run("add demo --acp-registry http://127.0.0.1/agent.json")
        .fails(1, "takes a file");
    shop.run("add demo --dir absent")
        .fails(1, "cannot read absent");
    shop.run("add demo --npm ./agent.tgz").fails(1, "--archive");
    shop.run("add demo --dir src --archive x")
        .fails(2, "cannot be used with");
    shop.pack()
        .args(["add", "demo", "--dir", "src"])
        .run()
        .fails(1, "--catalog");
    assert!(!shop.path("catalog/manifests/demo").exists());

    shop.run("add demo --dir src -- bin/agent").ok();
    let before = shop.read(MANIFEST);
    shop.run("add demo --dir src -- bin/agent other")
        .fails(1, "exists already");
    assert_eq!(shop.read(MANIFEST), before);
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
        let shop = Shop::empty();
        shop.write("workspace/agent.tgz", &archive);
        assert_eq!(
            locked_targets(
                &shop
                    .run(&format!("add demo --json --archive {place} -- {command}"))
                    .json()
            )
            .len(),
            3
        );
        assert!(
            shop.read(MANIFEST)
                .contains(&Digest::of(&archive).to_string())
        );
        shop.run("build --candidate-providers=demo --offline").ok();
        assert_eq!(shop.files("demo")[command], format!("*{SCRIPT}"));
    }
}

#[test]
fn a_single_executable_is_locked_for_its_own_target() {
    let shop = Shop::empty();
    shop.write("workspace/tool", native("darwin-arm64"));
    assert_eq!(
        locked_targets(&shop.run("add demo --json --archive tool").json()),
        ["darwin-arm64"]
    );
    assert_eq!(launch(&shop, "darwin-arm64")["command"], "tool");
    shop.run("build --candidate-providers=demo --target linux-x64")
        .fails(1, "not among its targets");
}

#[test]
fn a_single_executable_may_be_compressed() {
    let program = [native("linux-x64"), vec![7; 600 << 10]].concat();
    for (name, bytes) in [
        ("tool.gz", gzip(&program)),
        ("tool.zst", zstd::encode_all(&program[..], 1).unwrap()),
    ] {
        let shop = Shop::empty();
        shop.write(&format!("workspace/{name}"), &bytes[..bytes.len() - 4]);
        shop.run(&format!("add demo --archive {name}"))
            .fails(1, "damaged");
        shop.write(&format!("workspace/{name}"), bytes);
        assert_eq!(
            locked_targets(
                &shop
                    .run(&format!("add demo --json --archive {name}"))
                    .json()
            ),
            ["linux-x64"]
        );
        assert_eq!(launch(&shop, "linux-x64")["command"], "tool");
        assert_eq!(
            shop.files("demo --target linux-x64")["tool"],
            format!("*{}", Digest::of(&program))
        );
    }
    Shop::with_archive(&gzip(&program), "")
        .lock()
        .fails(1, "decompress = true");
    Shop::with_archive(&program, "file = 'tool'\ndecompress = true")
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
    let mut entry = json!({ "id": "demo", "name": "Demo", "version": "2.1.0", "distribution": { "binary": {
        "darwin-aarch64": binary("darwin-arm64", "./agent-mac", json!({})),
        "linux-x86_64": binary("linux-x64", "./dist/agent", json!({ "MODE": "acp" })),
        "windows-x86_64": binary("windows", "agent.exe", json!({})),
    } } });
    let shop = Shop::empty();
    let add = |entry: &Value| {
        shop.write(
            "workspace/agent.json",
            format!("\u{feff}{entry:#}").replace('\n', "\r\n"),
        );
        shop.run("add demo --json --acp-registry agent.json")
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
        launch(&shop, "darwin-arm64"),
        json!({ "version": 1, "command": "agent-mac", "args": args })
    );
    assert_eq!(
        launch(&shop, "linux-x64"),
        json!({ "version": 1, "command": "dist/agent", "args": args, "env": { "MODE": "acp" } })
    );
    assert_eq!(shop.stored()[0]["version"], "2.1.0");
}

#[test]
#[ignore = "needs npm; run by .ci/run"]
fn an_npm_package_is_pinned_exactly_and_its_install_script_is_named() {
    let fields = json!({ "bin": { "agent": "run" }, "scripts": { "install": "false" }, "hasInstallScript": true });
    let versions = ["@demo/agent@1.0.0", "@demo/agent@1.2.0"];
    let server = registry::start(
        &versions.map(|id| {
            Package::new(
                id,
                fields.clone(),
                Tar::default().file("package/run", SCRIPT),
            )
        }),
        "",
        None,
    );
    let entry = json!({ "version": "1", "distribution": { "npx": { "package": "@demo/agent@^1", "args": ["--acp"] } } });
    for origin in [
        "--npm @demo/agent -- agent --acp",
        "--acp-registry agent.json",
    ] {
        let shop = Shop::empty();
        use_registry(&shop, &server);
        shop.write("workspace/agent.json", entry.to_string());
        shop.run(&format!("add demo {origin}"))
            .fails(0, "install script");
        assert!(shop.read(MANIFEST).contains("\"@demo/agent\" = \"1.2.0\""));
        assert_eq!(
            launch(&shop, "darwin-x64"),
            json!({ "version": 1, "command": "node_modules/@demo/agent/run", "args": ["--acp"] })
        );
        let expected = [
            "node_modules/.bin/agent",
            "node_modules/@demo/agent/package.json",
            "node_modules/@demo/agent/run",
        ];
        assert_eq!(names(&shop.files("demo --target darwin-x64")), expected);
    }
}

#[test]
#[ignore = "needs npm; run by .ci/run"]
fn a_node_program_starts_on_the_packs_own_node() {
    let files = Tar::default().file("package/cli.js", "#!/usr/bin/env node\n");
    let server = registry::start(
        &[Package::new(
            "agent@1.0.0",
            json!({ "bin": { "agent": "cli.js" } }),
            files,
        )],
        "",
        None,
    );
    for command in [
        "",
        "-- node_modules/.bin/agent",
        "-- node node_modules/agent/cli.js",
    ] {
        let shop = Shop::empty();
        use_registry(&shop, &server);
        let signed = shop.run(&format!(
            "add demo --archive {}/agent?raw=1&access_token=s3cret",
            server.url
        ));
        assert!(
            !signed
                .fails(1, "seems to hold a token")
                .stderr
                .contains("s3cret")
        );
        shop.run(&format!("add demo --npm agent@1.0.0 {command}"))
            .ok();
        let manifest = fs::read_to_string(shop.path(MANIFEST)).unwrap();
        let start = "command = \"bin/node\"\nargs = [\"${ACPACK_ROOT}/node_modules/agent/cli.js\"]";
        assert!(
            manifest.contains("\nnode = ") && manifest.contains(start),
            "{manifest}"
        );
    }
}
