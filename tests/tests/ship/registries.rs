//! `pack push` and `pack pull` with a real registry, and with skopeo between them.

use std::{
    fs,
    time::{SystemTime, UNIX_EPOCH},
};

use acpack_format::Digest;
use acpack_tests::{
    Run, World,
    mock::{Reply, Service},
};
use base64::prelude::*;
use ring::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair},
};
use serde_json::{Value, json};

use crate::{
    fixtures::{add_provider, assert_launches, install_large, pack, stored, with_catalog},
    registry::Registry,
};

fn skopeo(world: &World, arguments: &[&str]) -> String {
    world
        .command("skopeo")
        .arg("--insecure-policy")
        .args(arguments)
        .run()
        .ok()
}

fn copy(world: &World, options: &[&str], from: &str, to: &str) {
    let mut arguments = vec!["copy", "--src-tls-verify=false", "--dest-tls-verify=false"];
    arguments.extend(options);
    arguments.extend([from, to]);
    skopeo(world, &arguments);
}

fn log_in(world: &World, registry: &Registry, pair: &str) {
    let config = json!({ "auths": { &registry.host: { "auth": BASE64_STANDARD.encode(pair) } } });
    world.write("home/.docker/config.json", config.to_string());
}

#[test]
#[ignore = "needs docker-registry and skopeo; run by .ci/run"]
fn a_pack_goes_build_push_copy_pull_launch() {
    let builder = World::new();
    let runner = World::new();
    let near = Registry::open();
    let far = Registry::open();
    add_provider(&builder, "tiny");
    let pushed = near.reference("packs/tiny:1");
    let copied = far.reference("mirror/tiny:1");
    let push = ["push", "tiny", &pushed, "--target=all", "--json"];
    let report = with_catalog(&builder, &push).run().json();
    let source = format!("docker://{pushed}");
    let destination = format!("docker://{copied}");
    copy(&builder, &["--all"], &source, &destination);
    let inspect = ["inspect", "--raw", "--tls-verify=false", &destination];
    let index = skopeo(&builder, &inspect);
    assert_eq!(report["digest"], json!(Digest::of(index.as_bytes())));

    let digest = report["digest"].as_str().unwrap();
    let by_digest = far.reference(&format!("mirror/tiny@{digest}"));
    let said = pack(&runner, &["pull", &by_digest]).run().ok();
    assert!(said.contains("not pinned"));
    let [address] = &stored(&runner)[..] else {
        panic!("the host's target alone is pulled")
    };
    assert_launches(&runner, address);
    runner
        .shell("tiny", "auto", &[], "true")
        .run()
        .refused("no provider tiny");
    runner
        .shell("tiny", "auto", &[], "true")
        .env("ACPACK_CATALOG", builder.path("catalog"))
        .run()
        .ok();

    assert!(
        pack(&runner, &["pull", &copied, "--target=all"])
            .run()
            .ok()
            .contains("already pulled tiny 1 linux-x64")
    );
    assert_eq!(stored(&runner), stored(&builder));
    for targets in ["darwin-arm64", "darwin-arm64,darwin-x64"] {
        with_catalog(&builder, &["push", "tiny", &pushed, "--target", targets])
            .run()
            .ok();
        pack(&World::new(), &["pull", &pushed])
            .run()
            .fails(1, "it has only darwin-arm64");
    }
    pack(&runner, &["pull", &near.reference("packs/tiny:2")])
        .run()
        .fails(1, "check the repository and the tag");
}

#[test]
#[ignore = "needs docker-registry and skopeo; run by .ci/run"]
fn an_image_is_reproducible_and_survives_recompression() {
    let first = World::new();
    let second = World::new();
    let registry = Registry::open();
    let address = install_large(&first);
    let reference = registry.reference("large");
    install_large(&second);
    let push = |world, threads| {
        pack(world, &["push", &address, &reference, "--json"])
            .env("RAYON_NUM_THREADS", threads)
            .run()
            .json()
    };
    let once = push(&first, "1");
    let again = push(&second, "5");
    assert_eq!(once["digest"], again["digest"]);
    assert_eq!(once["packs"][0]["reused"], false);
    assert_eq!(again["packs"][0]["reused"], true);

    let source = format!("docker://{reference}");
    let image: Value =
        serde_json::from_str(&skopeo(&first, &["inspect", "--tls-verify=false", &source])).unwrap();
    let archive = pack(&first, &["export", &address, "-o", "-"])
        .output()
        .unwrap()
        .stdout;
    assert_eq!(image["Layers"], json!([Digest::of(&archive)]));
    assert_eq!(image["Labels"]["acpack.address"], json!(address));

    let receiver = World::new();
    let other = Registry::open();
    copy(
        &first,
        &["--dest-compress-format=gzip"],
        &source,
        &format!("docker://{}", other.reference("gzip")),
    );
    pack(&receiver, &["pull", &other.reference("gzip")])
        .run()
        .ok();
    assert_launches(&receiver, &address);
}

#[test]
#[ignore = "needs docker-registry and htpasswd; run by .ci/run"]
fn a_registry_with_tls_and_a_password() {
    let world = World::new();
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let mut htpasswd = world.command("htpasswd");
    let entry = htpasswd.args(["-Bbn", "user", "right"]).run().ok();
    let passwords = world.write("htpasswd", entry);
    let certificate = world.write("cert.pem", identity.cert.pem());
    let key = world.write("key.pem", identity.signing_key.serialize_pem());
    let registry = Registry::start(json!({
        "http": { "tls": { "certificate": certificate, "key": key } },
        "auth": { "htpasswd": { "realm": "packs", "path": passwords } },
    }));
    let address = install_large(&world);
    let reference = registry.reference("private:1");
    let trusting = |arguments: &[&str]| {
        pack(&world, arguments)
            .env("SSL_CERT_FILE", &certificate)
            .run()
    };
    let push = ["push", &address, &reference];
    pack(&world, &push).run().fails(1, "SSL_CERT_FILE");
    trusting(&push).fails(1, "docker login");
    log_in(&world, &registry, "user:wrong");
    trusting(&push).fails(1, "docker login");

    log_in(&world, &registry, "user:right");
    trusting(&push).ok();
    fs::rename(world.path("store"), world.path("old-store")).unwrap();
    trusting(&["pull", &reference]).ok();
    assert_launches(&world, &address);
}

/// A signed token that allows these actions on the repository `guarded`.
fn token(identity: &rcgen::CertifiedKey<rcgen::KeyPair>, actions: &[&str]) -> String {
    let now = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap()
        .as_secs();
    let header = json!({
        "typ": "JWT",
        "alg": "ES256",
        "x5c": [BASE64_STANDARD.encode(identity.cert.der())],
    });
    let access = json!([{ "type": "repository", "name": "guarded", "actions": actions }]);
    let claims = json!({
        "iss": "tests",
        "aud": "packs",
        "nbf": now - 60,
        "exp": now + 600,
        "access": access,
    });
    let signed = [header, claims]
        .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()))
        .join(".");
    let random = SystemRandom::new();
    let der = identity.signing_key.serialize_der();
    let key = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &der, &random).unwrap();
    let signature = key.sign(&random, signed.as_bytes()).unwrap();
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
}

#[test]
#[ignore = "needs docker-registry; run by .ci/run"]
fn a_registry_with_a_token_service() {
    let builder = World::new();
    let runner = World::new();
    let signing_key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    let identity = rcgen::CertifiedKey {
        cert: rcgen::CertificateParams::default()
            .self_signed(&signing_key)
            .unwrap(),
        signing_key,
    };
    let roots = builder.write("roots.pem", identity.cert.pem());
    let writer = format!("Basic {}", BASE64_STANDARD.encode("user:right"));
    let tokens = Service::start(move |request| {
        let may_push =
            request.headers.get("authorization") == Some(&writer) && request.path.contains("push");
        let actions: &[&str] = if may_push {
            &["pull", "push"]
        } else {
            &["pull"]
        };
        Reply::json(&json!({ "token": token(&identity, actions) }))
    });
    let settings = json!({
        "realm": tokens.url(),
        "service": "packs",
        "issuer": "tests",
        "rootcertbundle": roots,
    });
    let registry = Registry::start(json!({ "auth": { "token": settings } }));
    let address = install_large(&builder);
    let reference = registry.reference("guarded");

    pack(&builder, &["push", &address, &reference])
        .run()
        .fails(1, "docker login");
    log_in(&builder, &registry, "user:right");
    pack(&builder, &["push", &address, &reference]).run().ok();
    pack(&runner, &["pull", &reference]).run().ok();
    assert_launches(&runner, &address);
}
