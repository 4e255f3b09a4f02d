//! Proving where a pack came from: `pull --expect`, the image's annotations, signatures, and
//! `copy-from.Dockerfile`.

use std::fs;

use acpack_format::Target;
use acpack_tests::{Run, World, binaries, own_network};
use serde_json::{Value, json};

use crate::{
    cosign::{SIGN, Signer, VERIFY},
    fixtures::{add_provider, assert_launches, pack, stored, with_catalog},
    podman::{Podman, WRITABLE, host_programs},
    registry::Registry,
};

const SOURCE: &str = "https://example.com/team/catalog";

/// Pushes, and gives the reference by digest.
fn push(builder: &World, arguments: &[&str]) -> String {
    let report = with_catalog(builder, &["push", "--json"])
        .args(arguments)
        .run()
        .json();
    report["reference"].as_str().unwrap().to_owned()
}

#[test]
#[ignore = "needs docker-registry; run by .ci/run"]
fn only_the_expected_pack_is_stored() {
    let builder = World::new();
    let runner = World::new();
    let registry = Registry::open();
    add_provider(&builder, "tiny");
    let pinned = stored(&builder);
    add_provider(&builder, "other");
    let tag = registry.reference("packs/tiny:1");
    let pull = |options: &[&str]| {
        pack(&runner, &["pull", &tag])
            .args(options)
            .env("ACPACK_CATALOG", builder.path("catalog"))
            .run()
    };

    push(&builder, &["other", &tag, "--target=all"]);
    pull(&["--expect=tiny"]).fails(1, "not the expected");
    pull(&["--expect=tiny", "--target=all"]).fails(1, "not the expected");
    pull(&["--expect", &pinned[0]]).fails(1, "not the expected");
    pull(&["--expect", &pinned[0], "--target=all"]).fails(1, "a provider's name");
    pull(&["--expect=absent"]).fails(1, "no provider absent");
    pull(&["--expect=absent", "--target=all"]).fails(1, "pins no pack of absent");
    assert!(stored(&runner).is_empty());

    push(&builder, &["tiny", &tag, "--target=all"]);
    pull(&["--expect=tiny"]).ok();
    let [address] = &stored(&runner)[..] else {
        panic!("the host's target alone is pulled")
    };
    pull(&["--expect", address]).ok();
    // That the store has the image's pack does not make it the expected one.
    pull(&["--expect=other"]).fails(1, "not the expected");
    pull(&["--expect=tiny", "--target=all"]).ok();
    assert_eq!(stored(&runner), pinned);
    assert!(pinned.len() > 1);
}

#[test]
#[ignore = "needs docker-registry and skopeo; run by .ci/run"]
fn an_image_carries_its_source_and_revision() {
    let builder = World::new();
    let registry = Registry::open();
    add_provider(&builder, "tiny");
    let tag = registry.reference("packs/tiny:1");
    let inspect = |options: &[&str]| -> Value {
        let mut skopeo = builder.command("skopeo");
        skopeo.args(["inspect", "--tls-verify=false"]).args(options);
        skopeo.arg(format!("docker://{tag}")).run().json()
    };
    for target in ["all", &Target::host().unwrap().to_string()] {
        let plain = ["tiny", &tag, "--target", target];
        let origin = ["--source", SOURCE, "--revision", "0a1b\"2c"];
        push(&builder, &[plain, origin].concat());
        for fields in [&inspect(&["--raw"])["annotations"], &inspect(&[])["Labels"]] {
            assert_eq!(fields["org.opencontainers.image.source"], SOURCE);
            assert_eq!(fields["org.opencontainers.image.revision"], "0a1b\"2c");
        }
    }
    push(&builder, &["tiny", &tag, "--target=all"]);
    assert_eq!(inspect(&["--raw"]).get("annotations"), None);
}

#[test]
fn a_source_with_a_login_is_not_published() {
    let world = World::new();
    let address = world.install_tiny();
    for (option, cause) in [
        ("--source=https://ci:s3cret@example.com/a", "holds a login"),
        ("--source=https://s3cret@example.com/a", "holds a login"),
        ("--source=https://example.com/a?t=s3cret", "has a query"),
        ("--source=ci:s3cret@example.com/a", "must be a URL"),
        ("--source=git@example.com:a.git", "must be a URL"),
        ("--revision=", "must have 1 to"),
        ("--revision=a\nb", "control character"),
    ] {
        let push = ["push", &address, "registry.invalid/a", option];
        let refused = pack(&world, &push).run().fails(1, cause);
        assert!(!refused.stderr.contains("s3cret"));
    }
}

#[test]
#[ignore = "needs docker-registry and cosign; run by .ci/run"]
fn cosign_signs_and_verifies_a_pushed_pack_offline() {
    own_network(|| {
        let builder = World::new();
        let runner = World::new();
        let registry = Registry::open();
        let ours = Signer::new();
        let stranger = Signer::new();
        add_provider(&builder, "tiny");
        let tag = registry.reference("packs/tiny:1");
        let options = ["tiny", &tag, "--target=all", "--source", SOURCE];
        let signed = push(&builder, &options);
        ours.verify(&signed).fails(10, "no signatures found");
        ours.sign(&signed);
        let claims = ours.verify(&signed).json();
        let (_, digest) = signed.split_once('@').unwrap();
        assert_eq!(
            claims[0]["critical"]["image"]["docker-manifest-digest"],
            json!(digest)
        );
        stranger.verify(&signed).fails(1, "signature");

        // Someone who may push moves the tag to a pack of their own, and signs that.
        let swapped = push(&builder, &[&builder.install_tiny(), &tag]);
        stranger.sign(&swapped);
        stranger.verify(&tag).ok();
        ours.verify(&tag).fails(1, "signature");

        ours.verify(&signed).ok();
        let pulled = pack(&runner, &["pull", &signed, "--json"]).run().json();
        assert_eq!(pulled["packs"][0]["provider"], "tiny");
        assert_launches(&runner, pulled["packs"][0]["address"].as_str().unwrap());
    });
}

#[test]
fn the_manual_gives_cosign_the_options_that_are_tested() {
    let page = fs::read_to_string(binaries::repository().join("docs/shipping.md")).unwrap();
    for options in [SIGN, VERIFY] {
        assert!(page.contains(&format!("cosign {options} \"$IMAGE\"")));
    }
}

#[test]
#[ignore = "builds images with podman; run by .ci/run"]
fn an_image_is_not_built_with_a_swapped_pack() {
    let podman = Podman::new();
    let world = &podman.world;
    let registry = Registry::open();
    podman.import_hollow_launcher("localhost/bare");
    let address = world.install_tiny();
    let swapped_address = world.install_script("#!/bin/sh\necho swapped\n", json!({}));
    let good = push(world, &[&address, &registry.reference("good")]);
    let swapped = push(world, &[&swapped_address, &registry.reference("swapped")]);
    let build = |base: &str, image: &str, expected: &str| {
        let mut build = podman.copy_from(base, image, expected, "localhost/runner");
        build.args(host_programs()).run()
    };

    build("localhost/bare", &good, &address).ok();
    let launch = [
        "launcher",
        "exec",
        &address,
        "--",
        "sh",
        "-c",
        "$ACPACK_ROOT/agent",
    ];
    let mut run = podman.locked_down(&WRITABLE);
    run.args(host_programs())
        .arg("localhost/runner")
        .args(launch);
    assert_eq!(run.run().ok(), "tiny\n");

    for (base, expected) in [
        // The build's cache has this step from the good image.
        ("localhost/bare", &*address),
        ("localhost/bare", "pi"),
        // This base has the expected pack already.
        ("localhost/runner", &*address),
    ] {
        let refused = build(base, &swapped, expected);
        assert_ne!(refused.code, Some(0), "{refused:#?}");
        assert!(refused.stderr.contains("does not hold"), "{refused:#?}");
    }
}

#[test]
#[ignore = "builds images with podman; run by .ci/run"]
fn an_image_takes_nothing_but_the_expected_pack() {
    let podman = Podman::new();
    let world = &podman.world;
    podman.import_hollow_launcher("localhost/bare");
    let address = world.install_tiny();
    world.install_script("#!/bin/sh\necho stowaway\n", json!({}));
    world.write("store/stray", "");
    let mut tar = world.command("tar");
    tar.args(["-cf", "../crowded.tar", "-C", "../store", "."])
        .run()
        .ok();
    let mut import = podman.command(&["import"]);
    import
        .arg(world.path("crowded.tar"))
        .arg("localhost/crowded")
        .run()
        .ok();

    let mut build = podman.copy_from(
        "localhost/bare",
        "localhost/crowded",
        &address,
        "localhost/runner",
    );
    build.args(host_programs()).run().ok();
    let script = "cd $ACPACK_STORE; find . -mindepth 1 -maxdepth 2; find . ! -user 0 -o -perm /022";
    let mut run = podman.locked_down(&[]);
    run.args(host_programs())
        .args(["localhost/runner", "sh", "-c", script]);
    let hex = address.trim_start_matches("sha256:");
    assert_eq!(run.run().ok(), format!("./v1\n./v1/{hex}\n"));
}
