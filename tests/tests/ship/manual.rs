//! The manual's commands, run as they are written.

use std::fs;

use acpack_tests::{Run, World, binaries};

use crate::{
    fixtures::{AGENT, stored, with_catalog},
    registry::Registry,
};

/// The lines of a page's `sh` blocks.
fn commands(page: &str) -> Vec<String> {
    let text = fs::read_to_string(binaries::repository().join(page))
        .unwrap()
        .replace("\\\n", "");
    let blocks = text
        .split("```sh\n")
        .skip(1)
        .map(|block| block.split("```").next().unwrap());
    blocks.flat_map(str::lines).map(str::to_owned).collect()
}

#[test]
#[ignore = "builds in release mode; run by .ci/run"]
fn the_readmes_first_command_builds_and_probes_pi() {
    let world = World::new();
    let mut shell = binaries::building("sh");
    shell
        .args(["-c", &commands("README.md")[0]])
        .current_dir(binaries::repository());
    let report = shell
        .env("ACPACK_STORE", world.path("store"))
        .env("ACPACK_STATE", world.path("state"))
        .run()
        .ok();
    assert!(
        ["built pi", "verified", "enforced", "probe passed"]
            .iter()
            .all(|word| report.contains(word)),
        "{report}"
    );
}

/// Lines for other programs are left to the tests of installing, images and clients. Here `pi` is a small stand-in
/// with Pi's credential, since the real one cannot be built for every target everywhere.
#[test]
#[ignore = "needs docker-registry; run by .ci/run"]
fn every_pack_and_launcher_command_in_the_manual_works() {
    let (world, registry) = (World::new(), Registry::open());
    world.write("catalog/manifests/pi/files/agent", AGENT);
    let profile = "command = 'agent'\ncredentials.OPENROUTER_API_KEY = { header = 'authorization', hosts = ['api.test'] }";
    world.write(
        "catalog/manifests/pi/manifest.toml",
        format!("version = '1'\n[profile]\n{profile}\n"),
    );
    world.write("credentials", r#"{"OPENROUTER_API_KEY": "dummy"}"#);
    with_catalog(&world, &["lock", "pi", "--target=all"])
        .run()
        .ok();
    with_catalog(
        &world,
        &["build", "--target=all", "--candidate-providers=pi"],
    )
    .run()
    .ok();
    let pushed = with_catalog(
        &world,
        &["push", "pi", &registry.reference("packs/pi:0"), "--json"],
    )
    .run()
    .json();

    let pages = fs::read_dir(binaries::repository().join("docs"))
        .unwrap()
        .map(|page| page.unwrap().file_name());
    let pages = pages
        .map(|page| format!("docs/{}", page.display()))
        .filter(|page| page.ends_with(".md"));
    let lines = pages
        .chain(["README.md".into()])
        .flat_map(|page| commands(&page));
    let ours: Vec<_> = lines
        .filter(|line| {
            ["pack ", "launcher ", "source <(pack"]
                .iter()
                .any(|it| line.starts_with(it))
        })
        .collect();
    assert!(ours.len() > 15, "{ours:?}");
    for line in ours {
        let line = line
            .replace("registry.example.com/", &registry.reference(""))
            .replace(
                "@sha256:…",
                &format!("@{}", pushed["digest"].as_str().unwrap()),
            )
            .replace("sha256:…", &stored(&world)[0])
            .replace("/srv/work/42", ".")
            .replace("ssh runner ", "");
        let mut shell = world.command("bash");
        shell.env(
            "PATH",
            format!("{}:/usr/bin:/bin", binaries::folder().display()),
        );
        shell
            .env("ACPACK_CATALOG", world.path("catalog"))
            .env("OPENROUTER_API_KEY", "dummy");
        let descriptors =
            "mkfifo ../owner 2>/dev/null; exec 3<../credentials 4>../events 5<>../owner";
        shell
            .args(["-o", "pipefail", "-c", &format!("{descriptors}; {line}")])
            .run()
            .ok();
    }
}

#[test]
fn the_manuals_links_lead_somewhere() {
    let root = binaries::repository();
    let pages = fs::read_dir(root.join("docs"))
        .unwrap()
        .map(|page| page.unwrap().path())
        .chain([root.join("README.md")]);
    for page in pages.filter(|page| page.extension().is_some_and(|extension| extension == "md")) {
        let text = fs::read_to_string(&page).unwrap();
        let links = text
            .split("](")
            .skip(1)
            .map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            let anchor_of = |line: &str| {
                line.trim_start_matches(['#', ' '])
                    .to_lowercase()
                    .replace(' ', "-")
                    .replace(['\'', '`'], "")
            };
            let has_anchor = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor_of(line) == anchor)
            };
            assert!(
                target.exists() && (anchor.is_empty() || has_anchor()),
                "{}: {link}",
                page.display()
            );
        }
    }
}
