//! `pack upgrade`, for providers that are made of sources.

use std::{collections::BTreeMap, os::unix::fs::symlink};

use acpack_format::Digest;
use acpack_tests::mock::server::{Server, ok, status};
use serde_json::{Value, json};

use crate::{
    fixtures::{CatalogWorld, MANIFEST, PROFILE, SCRIPT, tree},
    registry::{self, Package, use_registry},
    tarball::Tar,
};

/// A `[[patch]]` with one edit, pinned to the file's `text`.
pub fn patch(path: &str, text: &str, find: &str, replace: &str) -> String {
    let before = Digest::of(text.as_bytes());
    let after = Digest::of(text.replace(find, replace).as_bytes());
    format!(
        "\n# Why {path} is patched.\n[[patch]]\npath = \"{path}\"\nbefore   = '{before}'  # as released\n\
         after    = \"{after}\"\n\n[[patch.edit]]\nfind = '{find}'\nreplace = '{replace}'\n"
    )
}

/// The releases 1.0.0 and 2.0.0 of an archive, on a server.
struct Releases {
    server: Server,
    archives: [Vec<u8>; 2],
}

impl Releases {
    fn new(old: &[(&str, &str)], new: &[(&str, &str)]) -> Self {
        let archives = [old, new].map(|files| {
            let mut tar = Tar::default().program("agent", SCRIPT);
            for (path, text) in files {
                tar = tar.file(path, text);
            }
            tar.gzip()
        });
        let served = archives.clone();
        let server = Server::start(move |request| match request.path.as_str() {
            "/v1.0.0/agent-1.0.0.tgz" => ok(&served[0]),
            "/v2.0.0/agent-2.0.0.tgz" => ok(&served[1]),
            _ => status(404, ""),
        });
        Self { server, archives }
    }

    fn url(&self, version: &str) -> String {
        format!("{}/v{version}/agent-{version}.tgz", self.server.url)
    }

    /// The manifest of the first or the second release. `middle` follows the keys of its source.
    fn manifest(&self, index: usize, middle: &str) -> String {
        let version = ["1.0.0", "2.0.0"][index];
        let url = self.url(version);
        let integrity = Digest::of(&self.archives[index]);
        format!(
            "# Chosen when 1.0.0 came out.\nversion = \"{version}\" # upstream's\n\n[[source]]\nname = \"agent\"\n\
             urls = [\n    \"{url}\",  # the only mirror\n]\nintegrity = \"{integrity}\"\n{middle}\n{PROFILE}"
        )
    }

    /// A world whose `demo` is locked at the first release.
    fn world(&self, middle: &str) -> CatalogWorld {
        let world = CatalogWorld::empty();
        world.write(MANIFEST, self.manifest(0, middle));
        world.lock().ok();
        world
    }
}

pub fn catalog(world: &CatalogWorld) -> BTreeMap<String, String> {
    tree(&world.path("catalog"))
}

/// The report of an upgrade that needs an edit, which must have left the catalog as it was.
#[track_caller]
pub fn blocked(world: &CatalogWorld, arguments: &str) -> String {
    let before = catalog(world);
    let outcome = world.run(&format!("upgrade demo {arguments} --accept"));
    let report = outcome.fails(1, "the catalog is as it was").stdout;
    assert_eq!(catalog(world), before);
    report
}

#[track_caller]
pub fn assert_has(report: &str, parts: &[&str]) {
    for part in parts {
        assert!(report.contains(part), "no {part:?} in:\n{report}");
    }
}

const OLD: &str = "start();\ncheck();\n";
const NEW: &str = "prepare();\nstart();\ncheck();\n";

#[test]
fn a_review_changes_nothing_and_accepting_changes_only_the_values() {
    let releases = Releases::new(
        &[("a.js", OLD), ("b.js", OLD)],
        &[("a.js", NEW), ("b.js", OLD)],
    );
    let patches = |a| patch("a.js", a, "check", "skip") + &patch("b.js", OLD, "check", "skip");
    let world = releases.world(&patches(OLD));
    let before = catalog(&world);
    let reviewed = world.run("upgrade demo v2.0.0");
    let report = reviewed.fails(0, "pack upgrade demo 2.0.0 --accept").stdout;
    assert_has(
        &report,
        &[
            "demo 1.0.0 -> 2.0.0",
            "review: patch a.js",
            "+prepare();\n     start();",
        ],
    );
    assert!(!report.contains("b.js"), "{report}");
    assert_eq!(catalog(&world), before);
    assert!(world.stored().is_empty());

    let report = world.run("upgrade demo 2.0.0 --accept").ok();
    assert_has(
        &report,
        &[
            "locked demo linux-x64",
            "from demo 1.0.0",
            "to   demo 2.0.0",
            "~ a.js",
        ],
    );
    assert_eq!(world.read(MANIFEST), releases.manifest(1, &patches(NEW)));
    world.run("lock demo --check").ok();
    assert_eq!(world.files("demo")["a.js"], NEW.replace("check", "skip"));
}

#[test]
fn one_run_reports_every_patch_and_an_edit_for_the_new_version_gets_past_them() {
    let old = ["kept.js", "renamed.js", "twice.js", "gone.txt"].map(|path| (path, OLD));
    let new = [
        ("kept.js", NEW),
        ("renamed.js", "start();\nverify();\n"),
        ("twice.js", "check();\ncheck(1);\n"),
    ];
    let releases = Releases::new(&old, &new);
    let patches = old.map(|(path, text)| patch(path, text, "check", "skip"));
    let world = releases.world(&patches.concat());
    let expected = [
        "review: patch kept.js",
        "NEEDS AN EDIT: patch renamed.js",
        "edit 1 occurs 0 times: check",
        "-check();\n    +verify();",
        "NEEDS AN EDIT: patch twice.js",
        "edit 1 occurs 2 times",
        "NEEDS AN EDIT: patch gone.txt\n  the file is gone",
    ];
    assert_has(&blocked(&world, "2.0.0"), &expected);
    let report: Value = serde_json::from_str(&blocked(&world, "2.0.0 --json")).unwrap();
    assert_eq!(report["findings"].as_array().unwrap().len(), 4);
    assert_eq!(report["accepted"], false);

    let mended = patches[1].replace("'check'", "'verify'");
    world.write(
        MANIFEST,
        releases.manifest(0, &format!("{}{mended}", patches[0])),
    );
    world
        .run("upgrade demo 2.0.0 --accept")
        .fails(0, "only the locks are compared")
        .fails(0, "missing: gone.txt");
    assert_eq!(world.files("demo")["renamed.js"], "start();\nskip();\n");
}

#[test]
fn a_patch_follows_its_file_only_where_one_file_fits() {
    let old = [("chunk-A.js", OLD)];
    let middle = patch("chunk-A.js", OLD, "check", "skip");
    let releases = Releases::new(&old, &[("chunk-B.js", NEW), ("chunk-C.js", NEW)]);
    let report = blocked(&releases.world(&middle), "2.0.0");
    assert_has(&report, &["several others", "chunk-B.js", "chunk-C.js"]);

    let releases = Releases::new(&old, &[("chunk-B.js", NEW), ("chunk-B.js.map", NEW)]);
    let world = releases.world(&middle);
    let report = world.run("upgrade demo 2.0.0 --accept").ok();
    assert_has(&report, &["the file is now chunk-B.js", "+prepare();"]);
    assert!(world.files("demo")["chunk-B.js"].contains("skip"));
}

#[test]
fn a_long_diff_keeps_to_the_edits_even_in_minified_code() {
    for separator in ["\n", ""] {
        let code = |changed: fn(usize) -> bool| {
            let mut text = String::new();
            for index in 0..2000 {
                let name = if changed(index) { "other" } else { "step" };
                text += &format!("{name}{index}(\x1b);{separator}");
            }
            text
        };
        let old = code(|_| false);
        let new = code(|index| index == 1005 || index < 100);
        let releases = Releases::new(&[("a.js", &old)], &[("a.js", &new)]);
        let world = releases.world(&patch("a.js", &old, "step1000", "skip"));
        let report = world.run("upgrade demo 2.0.0").ok();
        assert_has(
            &report,
            &["-step1005(", "+other1005(", "(200 more lines changed"],
        );
        assert!(report.len() < 2000 && !report.contains('\x1b'), "{report}");
    }
}

#[test]
fn two_patches_of_one_file_are_pinned_in_turn() {
    let releases = Releases::new(&[("a.js", OLD)], &[("a.js", NEW)]);
    let patches = |text: &str| {
        patch("a.js", text, "check", "skip")
            + &patch("a.js", &text.replace("check", "skip"), "skip", "pass")
    };
    let world = releases.world(&patches(OLD));
    world.run("upgrade demo 2.0.0 --accept").ok();
    assert_eq!(world.read(MANIFEST), releases.manifest(1, &patches(NEW)));
}

#[test]
fn a_manifest_stays_as_it_was_saved() {
    let releases = Releases::new(&[("a.js", OLD)], &[("a.js", NEW)]);
    let forms: [fn(&str) -> String; 3] = [
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")),
        |text| text.replace("\"\n", "\"\r\n"),
        |text| text.trim_end().to_owned(),
    ];
    for form in forms {
        let saved =
            |index, text| form(&releases.manifest(index, &patch("a.js", text, "check", "skip")));
        let world = releases.world("");
        world.remove(MANIFEST);
        let elsewhere = world.write("elsewhere.toml", saved(0, OLD));
        symlink(elsewhere, world.path(MANIFEST)).unwrap();
        world.run("upgrade demo 2.0.0 --accept").ok();
        assert!(world.path(MANIFEST).is_symlink());
        assert_eq!(world.read("elsewhere.toml"), saved(1, NEW));
    }
}

#[test]
fn a_file_that_the_profile_names_must_still_be_there() {
    let releases = Releases::new(&[("main.js", OLD)], &[("index.js", OLD)]);
    let world = releases.world("");
    world.edit(
        MANIFEST,
        "[profile]",
        "[profile]\nargs = ['${ACPACK_ROOT}/main.js', '${ACPACK_ROOT}/never']",
    );
    let report = blocked(&world, "2.0.0");
    assert_has(&report, &["it names main.js, which is gone"]);
    world.edit(MANIFEST, "main.js", "index.js");
    world.edit(MANIFEST, "command = \"agent\"", "command = \"Agent\"");
    let report = blocked(&world, "2.0.0");
    assert_has(&report, &["NEEDS AN EDIT: lock", "did you mean `agent`"]);
    assert_eq!(report.matches("NEEDS AN EDIT").count(), 1);
    world.edit(MANIFEST, "Agent", "agent");
    world.run("upgrade demo 2.0.0 --accept").ok();
}

#[test]
fn a_version_that_cannot_be_had_is_refused() {
    let releases = Releases::new(&[], &[]);
    let world = releases.world("");
    assert_has(
        &blocked(&world, "3.0.0"),
        &["NEEDS AN EDIT: source agent", "404"],
    );
    world.run("upgrade demo").fails(1, "name one");
    world
        .run("upgrade demo 2/../x")
        .fails(1, "is not a version");
    assert_eq!(releases.server.requests().len(), 2);

    let world = CatalogWorld::new("");
    world.lock().ok();
    world
        .run("upgrade demo 2 --accept")
        .fails(1, "nothing would change but the label");
}

#[test]
fn the_present_version_has_its_patches_reviewed_after_an_edit() {
    let world = CatalogWorld::new(&patch("a.js", OLD, "check", "skip"));
    world.add_file("a.js", OLD);
    world.lock_and_build();
    world.add_file("a.js", NEW);
    assert_has(
        &world.run("upgrade demo 1 --accept").ok(),
        &["review: patch a.js", "~ a.js"],
    );
    world.run("lock demo --check").ok();
}

#[test]
fn an_added_archive_upgrades_and_takes_its_borrower_along() {
    let releases = Releases::new(&[("a.js", OLD)], &[("a.js", NEW)]);
    let world = CatalogWorld::empty();
    world
        .run(&format!("add demo --archive {}", releases.url("1.0.0")))
        .ok();
    let second = format!("version = \"1.0.0\"\nfiles_of = \"demo\"\n{PROFILE}");
    world.write("catalog/manifests/second/manifest.toml", second);
    world.run("lock second").ok();
    world.run("upgrade second 2.0.0").fails(1, "upgrade that");
    let report = world.run("upgrade demo 2.0.0 --accept --json").json();
    assert_eq!(report["diff"]["files"][0]["name"], "a.js");
    world.run("build --candidate-providers=second").ok();
    assert_eq!(world.files("second")["a.js"], NEW);
}

#[test]
fn a_local_archive_moves_by_its_name() {
    let releases = Releases::new(&[("a.js", OLD)], &[("a.js", NEW)]);
    let world = CatalogWorld::empty();
    world.write("workspace/agent-1.0.0.tgz", &releases.archives[0]);
    world.run("add demo --archive agent-1.0.0.tgz").ok();
    assert_has(
        &blocked(&world, "2.0.0"),
        &["cannot read", "agent-2.0.0.tgz"],
    );
    world.write("workspace/agent-2.0.0.tgz", &releases.archives[1]);
    world.run("upgrade demo 2.0.0 --accept").ok();
    assert_eq!(world.files("demo")["a.js"], NEW);
}

#[test]
fn published_digests_are_measured_again() {
    let releases = Releases::new(&[("a.js", OLD)], &[("a.js", NEW)]);
    let world = releases.world("");
    let closure = &world.run("lock demo --json").json()["targets"]["linux-x64"]["closure"];
    world.write(
        MANIFEST,
        releases.manifest(0, &format!("[published]\nlinux-x64 = {closure}")),
    );
    world.lock().ok();
    world.run("upgrade demo 2.0.0 --accept").ok();
    world
        .run("build --candidate-providers=demo --target linux-x64")
        .ok();
    assert_eq!(world.files("demo --target linux-x64")["a.js"], NEW);
}

#[test]
fn a_byte_range_waits_for_its_new_place() {
    let releases = Releases::new(&[("a.js", OLD)], &[("a.js", NEW)]);
    let integrity = Digest::of(b"check");
    let world = releases.world(&format!(
        "[[source]]\nname = 'part'\nfile = 'part'\nintegrity = '{integrity}'\n\
         within = {{ source = 'agent', member = 'a.js', offset = 9, length = 5 }}"
    ));
    assert_has(&blocked(&world, "2.0.0"), &["\"part\" is a byte range"]);
    world.edit(MANIFEST, "offset = 9", "offset = 20");
    world.run("upgrade demo 2.0.0 --accept").ok();
    assert_eq!(world.files("demo")["part"], "check");
}

#[test]
fn sources_from_npm_move_to_the_newest_with_their_declared_files() {
    let tool = |id: &str| Package::new(id, json!({}), Tar::default().file("package/data", id));
    let packages = ["tool@1.0.0", "tool@1.9.0", "tool@1.10.0", "other@1.0.0"].map(tool);
    let server = registry::start(&packages, "", None);
    let manifest = |package: &Package| {
        let version = package.version();
        let id = format!("tool@{version}");
        format!(
            "version = '{version}'\n[[source]]\nname = 'tool'\nnpm = '{id}'\nintegrity = '{}'\n\
             files.data = {{ digest = '{}', size = {} }}\n\
             [[source]]\nname = 'other'\nversion = '1.0.0'\nnpm = 'other@1.0.0'\nintegrity = '{}'\ninto = 'other'\n{PROFILE}",
            package.integrity(),
            Digest::of(id.as_bytes()),
            id.len(),
            packages[3].integrity(),
        )
    };
    let world = CatalogWorld::new("");
    use_registry(&world, &server);
    world.write(MANIFEST, manifest(&packages[0]));
    world.lock().ok();
    world
        .run("upgrade demo 3")
        .fails(1, "its newest versions are 1.10.0, 1.9.0, 1.0.0");
    assert_eq!(world.run("upgrade demo <1.10 --json").json()["to"], "1.9.0");
    world.run("upgrade demo --accept").ok();
    assert_eq!(world.read(MANIFEST), manifest(&packages[2]));
    assert_eq!(world.files("demo")["data"], "tool@1.10.0");
    assert_has(&world.run("upgrade demo --accept").ok(), &["nothing newer"]);
}

#[test]
fn a_download_that_does_not_move_is_reported() {
    let releases = Releases::new(&[], &[]);
    let server = Server::start(|_| ok(b"native"));
    let world = releases.world(&format!(
        "[[source]]\nname = 'native'\nurls = ['{}/1_0_0']\nfile = 'native'\nintegrity = '{}'",
        server.url,
        Digest::of(b"native")
    ));
    let report = world.run("upgrade demo 2.0.0").ok();
    assert_has(&report, &["review: source native", "it stays"]);
    world.edit(MANIFEST, "file = ", "version = '1'\nfile = ");
    let report = world.run("upgrade demo 2.0.0").ok();
    assert!(!report.contains("source native"), "{report}");
}

#[test]
fn own_files_a_new_patch_and_a_downgrade_are_reported() {
    let releases = Releases::new(&[("a.js", OLD)], &[("a.js", NEW)]);
    let world = releases.world("");
    world.add_file("adapter.js", OLD);
    let unpinned = "[[patch]]\npath = 'a.js'\n[[patch.edit]]\nfind = 'check'\nreplace = 'skip'";
    world.write(MANIFEST, releases.manifest(0, unpinned));
    let accepted = world.run("upgrade demo 2.0.0 --accept");
    let report = accepted.fails(0, "pack probe demo").stdout;
    assert_has(&report, &["review: files/", "has no digests yet"]);
    assert!(!report.contains("downgrade"), "{report}");
    let report = world.run("upgrade demo 1.0.0").ok();
    assert_has(&report, &["this is a downgrade", "version control"]);
}

#[test]
fn the_old_release_does_not_get_a_new_version_s_label() {
    let releases = Releases::new(&[], &[]);
    let world = releases.world("");
    world.edit(MANIFEST, "version = \"1.0.0", "version = \"2.0.0");
    for command in ["lock demo", "upgrade demo 2.0.0 --accept"] {
        world.run(command).fails(1, "still at 1.0.0");
    }
    world.edit(MANIFEST, "version = \"2.0.0", "version = \"1.0.0-2");
    world.lock().ok();

    let world = releases.world("");
    world.write(MANIFEST, releases.manifest(1, ""));
    world.lock().ok();

    let (top, world) = registry::single_dependency();
    let server = registry::start(&[top], "", None);
    use_registry(&world, &server);
    world.edit(MANIFEST, "version = \"1\"", "version = \"1.0.0\"");
    world.lock().ok();
    world.edit(MANIFEST, "version = \"1.0.0", "version = \"1.1.0");
    world.lock().fails(1, "pack upgrade demo 1.1.0");
}
