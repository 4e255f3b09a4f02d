//! The images, built by podman and run locked down.

use std::{env, path::PathBuf, process::Command};

use acpack_tests::{
    Run,
    acp::Client,
    binaries::repository,
    mock::{Model, Step, chat_completions::ChatCompletions},
    world::real_store,
};
use serde_json::json;

use crate::{
    fixtures::{pack, prepared, release_archive, target_folder},
    podman::{Podman, WRITABLE},
    registry::Registry,
};

const KEY: &str = "sk-or-v1-the-real-key";

/// Builds `images/Dockerfile` on debootstrap's images, with the host's toolchain, crates and
/// release build.
fn build(podman: &Podman, arguments: &[&str]) -> Command {
    let mut build = podman.build(&[
        "--build-arg=RUST_IMAGE=localhost/rust",
        "--build-arg=BASE_IMAGE=localhost/base",
    ]);
    let toolchain = Command::new("rustc")
        .args(["--print", "sysroot"])
        .run()
        .ok();
    build.arg(format!("--volume={}:/opt/rust:ro", toolchain.trim()));
    build.arg(format!("--volume={0}:{0}:O", cargo_home().display()));
    build.arg(format!(
        "--volume={}:/src/target/release:O",
        target_folder().join("release").display()
    ));
    // Cargo looks for the catalog where the host's build read it, and without it would compile and
    // link again.
    for part in ["manifests", "closures"] {
        let folder = repository().join(part);
        build.arg(format!("--volume={0}:{0}:ro", folder.display()));
    }
    let npmrc = env::home_dir().unwrap().join(".npmrc");
    if npmrc.exists() {
        build.arg(format!("--secret=id=npmrc,src={}", npmrc.display()));
    }
    build
        .args(arguments)
        .args(["--file=images/Dockerfile", "."])
        .current_dir(repository());
    build
}

fn cargo_home() -> PathBuf {
    match env::var_os("CARGO_HOME") {
        Some(folder) => folder.into(),
        None => env::home_dir().unwrap().join(".cargo"),
    }
}

fn import_bases(podman: &Podman) {
    podman
        .command(&["import"])
        .arg(prepared("base.tar"))
        .arg("localhost/base")
        .run()
        .ok();
    let mut import = podman.command(&["import", "--change=ENV PATH=/opt/rust/bin:/usr/bin:/bin"]);
    import.arg(format!(
        "--change=ENV CARGO_HOME={}",
        cargo_home().display()
    ));
    // The host's release build serves only a build with the same profile.
    for (name, value) in env::vars().filter(|(name, _)| name.starts_with("CARGO_PROFILE_")) {
        import.arg(format!("--change=ENV {name}={value}"));
    }
    import
        .arg(prepared("builder.tar"))
        .arg("localhost/rust")
        .run()
        .ok();
}

/// Runs a turn as a runner daemon would: it starts the container, and then one launcher in it.
pub fn pi_completes_a_turn(podman: &Podman, provider: &str, image: &str, mounts: &[&str]) {
    let started = podman
        .locked_down(&["--detach", "--entrypoint=sleep"])
        .args(WRITABLE)
        .args(mounts)
        .args([image, "600"])
        .run();
    let container = started.ok().trim().to_owned();
    let command = "echo made > made.txt; id -u; echo $OPENROUTER_API_KEY";
    let script = [
        Step::call("bash", json!({ "command": command })),
        Step::say("All done"),
    ];
    let model = podman.in_network_of(&container, || Model::start(&ChatCompletions, script));

    let mut launcher = podman.command(&[
        "exec",
        "--interactive",
        "--env=OPENROUTER_API_KEY",
        &container,
    ]);
    launcher.args([
        "launcher",
        "run",
        provider,
        "--bind=OPENROUTER_API_KEY",
        &model.endpoint("openrouter.ai"),
    ]);
    let mut client = Client::start(launcher.env("OPENROUTER_API_KEY", KEY));
    client.initialize();
    let session = client.new_session("/workspace".as_ref(), &[]);
    assert!(client.prompt(&session, "Make a file").contains("All done"));
    assert_eq!(client.end(), Some(0));

    let results = model.tool_results();
    assert_eq!(results.len(), 1);
    assert!(results[0].contains("10001"));
    assert!(!results[0].contains(KEY));
    assert_eq!(
        model.conversation()[0].headers["authorization"],
        format!("Bearer {KEY}")
    );
    let script = "cat made.txt; ls -A $ACPACK_STATE/run";
    let left = podman
        .command(&["exec", &container, "sh", "-c", script])
        .run()
        .ok();
    assert_eq!(left, "made\n");
    podman
        .command(&["rm", "--force", "--time=0", &container])
        .run()
        .ok();
}

fn the_container_is_locked_down(podman: &Podman) {
    let shell = |script: &str| {
        podman
            .locked_down(&["--entrypoint=sh", "runner", "-c", script])
            .run()
    };
    shell("unshare --user true").fails(1, "not permitted");
    assert_eq!(
        shell("grep CapBnd /proc/self/status; ls /sys/class/net").ok(),
        "CapBnd:\t0000000000000000\nlo\n"
    );
    assert_eq!(
        shell("find /opt/acpack /usr/local/bin ! -user root -o -perm /022").ok(),
        ""
    );

    let launch = [
        "runner",
        "exec",
        "pi",
        "--",
        "sh",
        "-c",
        "$ACPACK_ROOT/bin/node -p 6*7",
    ];
    assert_eq!(
        podman.locked_down(&WRITABLE).args(launch).run().ok(),
        "42\n"
    );
    podman
        .locked_down(&["--tmpfs=/var/lib/acpack:noexec", WRITABLE[1]])
        .args(launch)
        .run()
        .refused("noexec");
    podman.locked_down(&WRITABLE).arg("runner").run().ok();
}

#[test]
#[ignore = "builds images with podman; run by .ci/run"]
fn pi_completes_a_turn_in_every_kind_of_locked_down_image() {
    let podman = Podman::new();
    let registry = Registry::open();
    import_bases(&podman);
    release_archive(&podman.world);
    let with_pi = [
        "--network=host",
        "--build-arg=CANDIDATE_PROVIDERS=pi",
        "--tag=runner",
    ];
    build(&podman, &with_pi).run().ok();
    the_container_is_locked_down(&podman);
    pi_completes_a_turn(&podman, "pi", "runner", &[]);

    // Another argument makes the step run again, and with no network only the cache can serve it.
    let offline = [
        "--network=none",
        "--build-arg=CANDIDATE_PROVIDERS=pi,",
        "--target=packs",
    ];
    let again = build(&podman, &offline).run().ok();
    assert!(again.contains("built pi"), "{again}");

    let pi = registry.reference("packs/pi:1");
    let tiny = registry.reference("packs/tiny:1");
    pack(&podman.world, &["push", "pi", &pi])
        .env("ACPACK_STORE", real_store("pi"))
        .run()
        .ok();
    let tiny_address = podman.world.install_tiny();
    pack(&podman.world, &["push", &tiny_address, &tiny])
        .run()
        .ok();
    let launcher_only = ["--network=host", "--target=launcher", "--tag=bare"];
    build(&podman, &launcher_only).run().ok();
    for (tag, base, image, pack) in [
        ("one", "bare", &tiny, &*tiny_address),
        ("two", "one", &pi, "pi"),
    ] {
        podman
            .copy_from(&format!("localhost/{base}"), image, pack, tag)
            .run()
            .ok();
    }
    podman
        .locked_down(&["--entrypoint=pack", "two", "verify", "pi", &tiny_address])
        .run()
        .ok();
    pi_completes_a_turn(&podman, "pi", "two", &[]);

    // This is what a Kubernetes image volume does.
    let mount = format!("--mount=type=image,source={pi},destination=/opt/acpack/store");
    pi_completes_a_turn(&podman, "pi", "bare", &[&mount]);
}
