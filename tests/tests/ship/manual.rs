//! The manual's commands, run as they are written.

use std::{
    fs,
    os::unix::net::UnixListener,
    path::{Path, PathBuf},
};

use acpack_tests::{Run, World, binaries};

use crate::{
    fixtures::{AGENT, with_catalog},
    registry::Registry,
};

fn readme() -> PathBuf {
    binaries::repository().join("README.md")
}

/// The pages under `docs/`, and then the README.
fn pages() -> Vec<PathBuf> {
    let mut pages = Vec::new();
    for entry in fs::read_dir(binaries::repository().join("docs")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "md") {
            pages.push(path);
        }
    }
    pages.push(readme());
    pages
}

/// The lines of a page's `sh` blocks.
fn commands(page: &Path) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap().replace("\\\n", "");
    let mut lines = Vec::new();
    for rest in text.split("```sh\n").skip(1) {
        let block = rest.split("```").next().unwrap();
        lines.extend(block.lines().map(str::to_owned));
    }
    lines
}

fn runs_pack_or_launcher(line: &str) -> bool {
    ["pack ", "launcher ", "source <(pack"]
        .iter()
        .any(|start| line.starts_with(start))
}

/// Jobs such as `npm ci` need projects and servers, and have tests of their own. Their options are tried all the same.
fn without_job(line: &str) -> String {
    for job in [" -- npm ", " -- psql ", " -- git "] {
        if let Some((launch, _)) = line.split_once(job) {
            return format!("{launch} -- true");
        }
    }
    line.to_owned()
}

/// The anchor by which a link names this heading.
fn anchor_of(heading: &str) -> String {
    heading
        .trim_start_matches(['#', ' '])
        .to_lowercase()
        .replace(' ', "-")
        .replace(['\'', '`'], "")
}

fn has_anchor(page: &Path, anchor: &str) -> bool {
    let text = fs::read_to_string(page).unwrap();
    text.lines()
        .any(|line| line.starts_with('#') && anchor_of(line) == anchor)
}

#[test]
#[ignore = "builds in release mode; run by .ci/run"]
fn the_readmes_first_command_builds_and_probes_pi() {
    let world = World::new();
    let mut shell = binaries::building("sh");
    shell
        .args(["-c", &commands(&readme())[0]])
        .current_dir(binaries::repository());
    let report = shell
        .env("ACPACK_STORE", world.path("store"))
        .env("ACPACK_STATE", world.path("state"))
        .run()
        .ok();
    for word in ["built pi", "verified", "enforced", "probe passed"] {
        assert!(report.contains(word), "{report}");
    }
}

/// The providers that the manual's commands name, each with the credentials that they bind.
const STAND_INS: [(&str, &[&str]); 3] = [
    ("pi", &["OPENROUTER_API_KEY", "ANTHROPIC_API_KEY"]),
    ("claude", &["CLAUDE_CODE_OAUTH_TOKEN"]),
    ("codex", &["OPENAI_API_KEY"]),
];

fn add_stand_in(world: &World, provider: &str, credentials: &[&str]) {
    let folder = format!("catalog/manifests/{provider}");
    let mut manifest = String::from(
        "version = '1'\n\
         [profile]\n\
         command = 'agent'\n\
         terminal.command = 'agent'\n\
         instructions = 'AGENTS.md'\n\
         skills_folder = 'skills'\n",
    );
    for name in credentials {
        manifest +=
            &format!("credentials.{name} = {{ header = 'authorization', hosts = ['api.test'] }}\n");
    }
    world.write(&format!("{folder}/files/agent"), AGENT);
    world.write(&format!("{folder}/manifest.toml"), manifest);
    with_catalog(world, &["lock", provider, "--target=all"])
        .run()
        .ok();
    let build = ["build", "--target=all", "--candidate-providers", provider];
    with_catalog(world, &build).run().ok();
}

/// Lines for other programs are left to the tests of installing, images and clients. Here each
/// provider is a small stand-in, since the real ones cannot be built for every target everywhere.
#[test]
#[ignore = "needs docker-registry; run by .ci/run"]
fn every_pack_and_launcher_command_in_the_manual_works() {
    let world = World::new();
    let registry = Registry::open();
    for (provider, credentials) in STAND_INS {
        add_stand_in(&world, provider, credentials);
    }
    world.write("credentials", r#"{"OPENROUTER_API_KEY": "dummy"}"#);
    world.write("home/notes/style.md", "Be brief.");
    world.write("home/skills/release/SKILL.md", "Tag the commit.");
    let push = ["push", "pi", &registry.reference("packs/pi:0"), "--json"];
    let pushed = with_catalog(&world, &push).run().json();

    // The recipes need projects and servers, so the tests of jobs check them.
    let ours: Vec<_> = pages()
        .iter()
        .filter(|page| !page.ends_with("recipes.md"))
        .flat_map(|page| commands(page))
        .filter(|line| runs_pack_or_launcher(line))
        .collect();
    assert!(ours.len() > 15, "{ours:?}");
    let ssh_agent = world.path("ssh-agent");
    let _listener = UnixListener::bind(&ssh_agent).unwrap();
    for line in ours {
        let line = without_job(&line)
            .replace("registry.example.com/", &registry.reference(""))
            .replace(
                "@sha256:…",
                &format!("@{}", pushed["digest"].as_str().unwrap()),
            )
            .replace("sha256:…", pushed["packs"][0]["address"].as_str().unwrap())
            .replace("/srv/work/42", ".")
            .replace("ssh runner ", "");
        let mut shell = world.command("bash");
        shell.env(
            "PATH",
            format!("{}:/usr/bin:/bin", binaries::folder().display()),
        );
        shell
            .env("ACPACK_CATALOG", world.path("catalog"))
            .env("SSH_AUTH_SOCK", &ssh_agent);
        // The manual's `export` lines are not run.
        for name in STAND_INS.iter().flat_map(|(_, names)| *names) {
            if line.contains(name) {
                shell.env(name, "dummy");
            }
        }
        for name in ["OPENROUTER_API_KEY", "GITHUB_TOKEN", "GITLAB_TOKEN"] {
            shell.env(name, "dummy");
        }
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
    for page in pages() {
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
            assert!(target.exists(), "{}: {link}", page.display());
            if !anchor.is_empty() {
                assert!(has_anchor(&target, anchor), "{}: {link}", page.display());
            }
        }
    }
}
