//! From the built-in Pi to a newer one of your own, signed and running in an image: the commands of
//! `docs/catalog.md`, as they are written.

use std::{env, fs, process::Command, thread};

use acpack_tests::{Run, World, binaries};
use nix::sched::{CloneFlags, unshare};

use crate::{
    containers::pi_completes_a_turn,
    fixtures::prepared,
    podman::{Podman, host_programs},
    registry::Registry,
};

/// The page's blocks of this language.
fn blocks(language: &str) -> Vec<String> {
    let page = fs::read_to_string(binaries::repository().join("docs/catalog.md")).unwrap();
    let mut blocks = Vec::new();
    for rest in page.split(&format!("```{language}\n")).skip(1) {
        let (block, _) = rest.split_once("```").unwrap();
        blocks.push(block.to_owned());
    }
    blocks
}

/// The page's commands, in order and without their prompts.
fn commands() -> Vec<String> {
    let text = blocks("console").concat();
    let lines = text.lines().map(|line| line.strip_prefix("$ ").unwrap());
    lines.map(str::to_owned).collect()
}

/// Runs `script` in the world's workspace, with the user's own npm settings and download cache.
fn shell(world: &World, script: &str) -> String {
    let path = format!(
        "{}:{}:{}",
        binaries::folder().display(),
        prepared("cosign/bin").display(),
        env::var("PATH").unwrap()
    );
    let mut bash = Command::new("timeout");
    bash.args(["600", "bash", "-e", "-o", "pipefail", "-c", script])
        .current_dir(world.workspace())
        .env("PATH", path)
        .env("ACPACK_STORE", world.path("store"))
        .env("ACPACK_STATE", world.path("state"))
        .env("COSIGN_PASSWORD", "for the test");
    bash.run().ok()
}

/// Calls `test` on a thread whose network, and that of the programs it starts, has only loopback.
///
/// `own_network` would not do, since it repeats the steps before it where they have no network.
fn without_network(test: impl FnOnce() + Send) {
    thread::scope(|scope| {
        scope.spawn(|| {
            unshare(CloneFlags::CLONE_NEWNET).expect("this test cannot run here: it needs root");
            Command::new("ip")
                .args(["link", "set", "lo", "up"])
                .run()
                .ok();
            test();
        });
    });
}

#[test]
#[ignore = "needs npm, cosign, docker-registry, podman and root; run by .ci/run"]
fn pi_is_derived_upgraded_signed_and_launched_from_an_image() {
    let podman = Podman::new();
    let world = &podman.world;
    let commands = commands();
    let [export, add, upgrade, rest @ ..] = commands.as_slice() else {
        panic!("the page starts with the catalog, `pack add` and `pack upgrade`");
    };
    let report = shell(world, &[export.as_str(), add, upgrade].join("\n"));
    for expected in [
        "mypi 0.84.2 -> 0.84.4",
        "@earendil-works/pi-coding-agent@0.84.2 -> @earendil-works/pi-coding-agent@0.84.4",
        "@earendil-works/pi-ai@0.84.2 -> @earendil-works/pi-ai@0.84.4",
    ] {
        assert!(report.contains(expected), "{report}");
    }

    without_network(|| {
        let registry = Registry::open();
        let script = format!("{export}\ncosign generate-key-pair\n{}", rest.join("\n"));
        let script = script.replace("registry.example.com/", &registry.reference(""));
        let report = shell(world, &script);
        for expected in ["probe passed", "verified mypi 0.84.4", "pulled mypi 0.84.4"] {
            assert!(report.contains(expected), "{report}");
        }

        podman.import_hollow_launcher("localhost/acpack-launcher");
        world.write("workspace/Dockerfile", &blocks("dockerfile")[0]);
        let mut build = podman.build(&["--network=none", "--tag=runner", "."]);
        build.args(host_programs()).run().ok();
        // The real base image has a user. Podman would make one up whose home is the workspace.
        let mut options = vec!["--passwd=false", "--env=HOME=/home/runner"];
        let mounts = host_programs();
        options.extend(mounts.iter().map(String::as_str));
        pi_completes_a_turn(&podman, "mypi", "runner", &options);
    });
}
