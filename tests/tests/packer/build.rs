//! Locking, building, and what keeps an address the same.

use std::{fs, os::unix::fs::PermissionsExt, process::Stdio, thread, time::Duration};

use acpack_format::Digest;
use acpack_tests::{
    Run, binaries,
    mock::server::{Server, ok},
    own_network,
};

use crate::fixtures::{MANIFEST, PROFILE, SCRIPT, Shop, Tar, download_source, names, native, tree};

#[test]
fn the_address_depends_on_no_umask_locale_path_line_end_or_thread_count() {
    let archive = (0..200).fold(Tar::default(), |tar, index| {
        tar.file(&format!("Dir{}/É{index}", index % 7), "x".repeat(index))
    });
    let [first, second] = [(); 2].map(|()| Shop::with_archive(&archive.clone().gzip(), ""));
    first.own("notes.txt", "one\ntwo\n");
    let address = first.make();

    fs::set_permissions(
        second.own("agent", SCRIPT.replace('\n', "\r\n")),
        fs::Permissions::from_mode(0o600),
    )
    .unwrap();
    fs::set_permissions(
        second.own("notes.txt", "one\r\ntwo\r\n"),
        fs::Permissions::from_mode(0o777),
    )
    .unwrap();
    second.write(
        MANIFEST,
        format!("\u{feff}{}", second.read(MANIFEST).replace('\n', "\r\n")),
    );
    let mut shell = second.command("sh");
    shell.args([
        "-c",
        "umask 077; \"$0\" lock demo >&2 && \"$0\" build --candidate-providers=demo --json",
    ]);
    shell
        .arg(binaries::folder().join("pack"))
        .env("ACPACK_CATALOG", second.path("catalog"));
    shell.envs([
        ("LC_ALL", "tr_TR.UTF-8"),
        ("TZ", "Asia/Tokyo"),
        ("RAYON_NUM_THREADS", "1"),
    ]);
    assert_eq!(shell.run().json()[0]["address"], address);
    assert_eq!(
        first.read("catalog/closures/demo/files.toml"),
        second.read("catalog/closures/demo/files.toml")
    );
}

#[test]
fn a_lock_counts_however_a_checkout_saved_it() {
    let shop = Shop::new("");
    let address = shop.make();
    for file in ["pins.toml", "files.toml"].map(|file| format!("catalog/closures/demo/{file}")) {
        shop.write(
            &file,
            format!(
                "\u{feff}{}",
                shop.read(&file).replace('\n', " \r\n").trim_end()
            ),
        );
    }
    shop.forget("store");
    assert_eq!(shop.build().json()[0]["address"], address);
    shop.run("lock demo --check").ok();
}

#[test]
fn a_probe_says_when_it_leaves_out_an_edit() {
    let shop = Shop::new("");
    shop.make();
    assert!(!shop.run("probe demo").stderr.contains("pack lock"));
    shop.own("agent", "#!/bin/sh\n");
    shop.run("probe demo")
        .fails(1, "without your edits; run: pack lock demo");
}

#[test]
fn a_mismatch_names_the_files_and_publishes_nothing() {
    let shop = Shop::new("");
    shop.own("changed", "1");
    let removed = shop.own("removed", "1");
    shop.lock().ok();
    shop.own("changed", "2");
    shop.own("new", "1");
    fs::remove_file(removed).unwrap();
    for outcome in [shop.build(), shop.run("lock demo --check")] {
        let stderr = outcome
            .fails(1, "changed: changed")
            .fails(1, "added: new")
            .fails(1, "missing: removed")
            .stderr;
        assert!(
            !stderr.contains(": agent") && stderr.contains("pack lock demo"),
            "{stderr}"
        );
    }
    assert!(shop.stored().is_empty());
}

#[test]
fn a_stored_pack_does_not_hide_a_stale_lock() {
    let shop = Shop::new("");
    shop.make();
    shop.own("agent", "#!/bin/sh\n");
    shop.build().fails(1, "changed: agent");
    shop.make();
    shop.edit(
        MANIFEST,
        "[profile]",
        "[profile]\nhosts = [\"example.com\"]",
    );
    shop.build().fails(1, "the profile is not the pinned one");
    shop.run("lock demo --check")
        .fails(1, "the profile has changed");
}

#[test]
fn check_passes_on_a_current_lock_whatever_the_comments_and_status() {
    let shop = Shop::new("");
    shop.run("lock demo --check").fails(1, "it is not locked");
    assert!(!shop.path("catalog/closures").exists());
    shop.lock().ok();
    shop.manifest("# A remark.\nstatus = \"qualified\"");
    shop.run("lock demo --check").ok();
}

#[test]
fn a_stored_pack_is_verified_without_network_or_cache_and_a_damaged_one_is_rebuilt() {
    let archive = Tar::default().file("data", "payload").gzip();
    let served = archive.clone();
    let server = Server::start(move |_| ok(&served));
    let shop = Shop::new(&download_source(&[format!("{}/a", server.url)], &archive));
    let address = shop.make();
    shop.forget("cache");
    assert_eq!(shop.build().json()[0]["reused"], true);
    assert_eq!(server.requests().len(), 1);

    let contents = format!("store/v1/{}/contents", &address[7..]);
    let damaged = shop.read(&contents).replace("payload", "PAYLOAD");
    shop.forget(&contents);
    shop.write(&contents, damaged);
    shop.run("verify").fails(1, "data does not match");
    shop.cli("extract demo")
        .arg(shop.path("out"))
        .run()
        .fails(1, "data does not match");
    assert!(!shop.path("out").exists());
    assert_eq!(shop.build().json()[0]["reused"], false);
    shop.run("verify demo").ok();
}

#[test]
fn a_bare_build_takes_the_qualified_and_lists_the_candidates() {
    let shop = Shop::new("");
    shop.lock().ok();
    assert!(
        shop.run("build --candidate-providers=")
            .ok()
            .contains("demo")
    );
    assert!(shop.stored().is_empty());
    shop.run("build --candidate-providers=dmeo")
        .fails(1, "it has: demo");
    shop.run("build demo")
        .fails(2, "--candidate-providers=NAME");
    shop.manifest("status = \"qualified\"");
    assert_eq!(
        shop.run("build --json --target darwin-x64,linux-x64")
            .json()
            .as_array()
            .unwrap()
            .len(),
        2
    );
    shop.run("build --target all").ok();
    assert_eq!(
        shop.stored()
            .iter()
            .map(|pack| pack["status"].as_str().unwrap())
            .collect::<Vec<_>>(),
        ["qualified"; 3]
    );
}

#[test]
fn a_patch_is_pinned_before_and_after() {
    let patch = |pins: &str, find: &str| {
        format!(
            "[[patch]]\npath = \"code.js\"\n{pins}\n[[patch.edit]]\nfind = \"{find}\"\nreplace = \"safe\"\n"
        )
    };
    let pins = format!(
        "before = \"{}\"\n  after = \"{}\"",
        Digest::of(b"run(risky)"),
        Digest::of(b"run(safe)")
    );
    let shop = Shop::new(&patch("", "risky"));
    shop.own("code.js", "run(risky)");
    shop.lock().fails(1, &pins).fails(1, "manifest.toml:2:");
    shop.manifest(&patch(&pins, "r"));
    shop.lock().fails(1, "occurs 2 times");
    shop.manifest(&patch(&pins, "isky"));
    shop.lock().fails(1, "does not have the pins");
    shop.manifest(&patch(&pins, "risky"));
    shop.make();
    assert_eq!(shop.files("demo")["code.js"], "run(safe)");
    shop.own("code.js", "new(risky)");
    shop.lock().fails(1, "review the patch");
}

#[test]
fn exclusions_and_executables_go_by_pattern() {
    let shop = Shop::new("exclude = [\"*.map\", \"docs/\"]\nexecutable = [\"helper\"]");
    for path in [
        "a.map",
        "lib/b.map",
        "array.map/index.js",
        "docs/deep/page",
        "lib/docs/page",
        "lib/helper",
    ] {
        shop.own(path, "x");
    }
    shop.make();
    let files = shop.files("demo");
    assert_eq!(
        names(&files),
        ["agent", "array.map/index.js", "lib/docs/page", "lib/helper"]
    );
    assert_eq!(
        (
            files["lib/helper"].as_str(),
            files["lib/docs/page"].as_str()
        ),
        ("*x", "x")
    );
}

#[test]
fn a_native_command_must_match_the_target() {
    for own in ["darwin-arm64", "darwin-x64", "linux-x64"] {
        let shop = Shop::new("");
        shop.own("agent", native(own));
        shop.run(&format!("lock demo --target {own}")).ok();
        let other = if own == "linux-x64" {
            "darwin-x64"
        } else {
            "linux-x64"
        };
        shop.run(&format!("lock demo --target {other}"))
            .fails(1, &format!("for {own}, not for {other}"));
    }
}

#[test]
fn names_that_collide_on_macos_are_refused_there_only() {
    for (one, other) in [
        ("README", "readme"),
        ("Lib/a", "lib/b"),
        ("caf\u{e9}", "cafe\u{301}"),
    ] {
        let shop = Shop::with_archive(&Tar::default().file(one, "1").file(other, "2").gzip(), "");
        shop.run("lock demo --target linux-x64").ok();
        shop.run("lock demo --target darwin-arm64")
            .fails(1, "would collide on macOS");
    }
}

#[test]
fn the_licence_of_node_gives_way_to_the_agent_s_own() {
    for (own, target, moved) in [
        ("LICENSE", "linux-x64", true),
        ("license", "darwin-x64", true),
        ("license", "linux-x64", false),
    ] {
        let shop = Shop::new("node = \"22.23.3\"");
        shop.own(own, "its own");
        shop.run(&format!("lock demo --target {target}")).ok();
        assert_eq!(
            shop.read("catalog/closures/demo/files.toml")
                .contains("LICENSE.node"),
            moved
        );
    }
}

#[test]
fn a_second_profile_shares_the_closure_and_a_profile_can_differ_by_target() {
    let shop = Shop::new("");
    let second = format!(
        "version = \"1\"\nfiles_of = \"demo\"\n{PROFILE}[profile_for]\ndarwin-x64.env.MODE = \"mac\"\n"
    );
    shop.write("catalog/manifests/second/manifest.toml", second);
    let [first, second] = ["demo", "second"]
        .map(|name| shop.run(&format!("lock {name} --json")).json()["targets"].take());
    assert_eq!(
        first["linux-x64"]["closure"],
        second["linux-x64"]["closure"]
    );
    assert_eq!(
        first["linux-x64"]["profile"],
        second["linux-x64"]["profile"]
    );
    shop.run("build --candidate-providers=second --target all")
        .ok();
    assert_eq!(
        shop.run("show second --target darwin-x64 --json").json()["launch"]["env"]["MODE"],
        "mac"
    );
    shop.write("catalog/manifests/second/files/settings", "");
    shop.run("lock second")
        .fails(1, "has only the files of demo");
}

#[test]
fn builds_that_race_or_are_killed_leave_a_store_that_verifies() {
    let shop = Shop::with_archive(&Tar::default().file("large", vec![7; 8 << 20]).plain(), "");
    shop.lock().ok();
    let start = || {
        shop.cli("build --candidate-providers=demo --target all")
            .stdout(Stdio::null())
            .spawn()
            .unwrap()
    };
    for delay in (0..120).step_by(8) {
        shop.forget("store/v1");
        let mut child = start();
        thread::sleep(Duration::from_millis(delay));
        child.kill().and_then(|()| child.wait()).unwrap();
        shop.run("verify").ok();
    }
    assert!(
        [(); 4]
            .map(|()| start())
            .iter_mut()
            .all(|child| child.wait().unwrap().success())
    );
    assert_eq!(
        shop.run("verify --json").json().as_array().unwrap().len(),
        3
    );
    for leftovers in ["store/tmp", "cache/acpack/tmp"] {
        assert_eq!(
            fs::read_dir(shop.path(leftovers)).unwrap().count(),
            0,
            "{leftovers}"
        );
    }
}

#[test]
#[ignore = "mounts small file systems in a namespace; run by .ci/run"]
fn a_full_disk_names_its_cause_loses_nothing_and_the_next_run_succeeds() {
    own_network(|| {
        let archive = Tar::default().file("large", vec![7; 300 << 10]).plain();
        let served = archive.clone();
        let server = Server::start(move |_| ok(&served));
        let mut failures = 0;
        for (folder, kilobytes) in ["cache", "store"]
            .into_iter()
            .flat_map(|folder| (4..700).step_by(24).map(move |size| (folder, size)))
        {
            let shop = Shop::new(&download_source(&[format!("{}/a", server.url)], &archive));
            shop.lock().ok();
            fs::create_dir_all(shop.path(folder)).unwrap();
            let mount = |options: &str| {
                shop.command("mount")
                    .args(["-t", "tmpfs", "tmpfs", "-o", options])
                    .arg(shop.path(folder))
                    .run()
                    .ok()
            };
            mount(&format!("size={kilobytes}k"));
            let outcome = shop.build();
            if outcome.code != Some(0) {
                failures += 1;
                outcome.fails(1, "No space left");
                assert!(shop.stored().is_empty());
            }
            mount("remount,size=4m");
            shop.build().ok();
            shop.run("verify demo").ok();
            shop.command("umount").arg(shop.path(folder)).run().ok();
        }
        assert!(failures > 30, "only {failures} builds met a full disk");

        let shop = Shop::new("");
        shop.lock().ok();
        let (lock, folder) = (
            tree(&shop.path("catalog/closures")),
            shop.path("catalog/closures"),
        );
        let fill =
            "cp -r \"$0\" saved && mount -t tmpfs -o size=8k tmpfs \"$0\" && cp -r saved/. \"$0\"";
        shop.command("sh")
            .args(["-c", fill])
            .arg(&folder)
            .run()
            .ok();
        shop.own("new", "file");
        shop.lock().fails(1, "No space left");
        assert_eq!(tree(&folder), lock);
        shop.command("umount").arg(&folder).run().ok();
    });
}

#[test]
fn a_lock_of_format_1_still_builds_to_its_pins() {
    let shop = Shop::empty();
    let catalog = binaries::repository().join("tests/tests/packer/catalog-1");
    for command in [
        "lock sample --check",
        "build --candidate-providers=sample --target all",
    ] {
        shop.cli(command).env("ACPACK_CATALOG", &catalog).run().ok();
    }
    assert_eq!(
        shop.pack()
            .args(["list", "--json"])
            .run()
            .json()
            .as_array()
            .unwrap()
            .len(),
        3
    );
}
