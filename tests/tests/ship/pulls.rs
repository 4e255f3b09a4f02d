//! `pack pull` from registries that misbehave, and Docker's configuration as people have it.

use std::{
    io::{self, Write},
    net::TcpListener,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use acpack_format::Digest;
use acpack_tests::{
    Run, World,
    mock::{
        Reply, Request, Service,
        server::{Answer, Server, ok, response},
    },
};
use base64::prelude::*;
use serde_json::{Value, json};

use crate::fixtures::{add_provider, pack, stored};

/// A tiny pack's image. Its layer is not compressed, which makes it text.
#[derive(Clone)]
struct Image {
    address: String,
    layer: String,
    manifest: Value,
}

impl Image {
    fn new() -> Self {
        let world = World::new();
        let address = world.install_tiny();
        let archive = pack(&world, &["export", &address, "-o", "-"])
            .output()
            .unwrap()
            .stdout;
        let layer = String::from_utf8(zstd::decode_all(&archive[..]).unwrap()).unwrap();
        let media_type = "application/vnd.oci.image.layer.v1.tar";
        let digest = Digest::of(layer.as_bytes());
        let manifest = json!({
            "layers": [{ "mediaType": media_type, "digest": digest, "size": layer.len() }],
        });
        Self {
            address,
            layer,
            manifest,
        }
    }

    fn answer(&self, request: &Request) -> Reply {
        if is_blob(request) {
            Reply {
                body: self.layer.clone(),
                ..Reply::empty(200)
            }
        } else {
            Reply::json(&self.manifest)
        }
    }

    /// A registry that wants this `Authorization`.
    fn behind(self, authorization: String, challenge: String) -> Service {
        Service::start(move |request| match request.headers.get("authorization") {
            Some(given) if *given == authorization => self.answer(request),
            _ => with_header(401, "www-authenticate", challenge.clone()),
        })
    }
}

fn is_blob(request: &Request) -> bool {
    request.path.contains("/blobs/")
}

fn with_header(status: u16, name: &'static str, value: String) -> Reply {
    Reply {
        headers: vec![(name, value)],
        ..Reply::empty(status)
    }
}

fn pull(world: &World, registry: &Service, version: &str) -> std::process::Command {
    let reference = format!("127.0.0.1:{}/packs/tiny{version}", registry.port);
    pack(world, &["pull", &reference])
}

fn log_in(world: &World, registry: &Service, entry: Value) {
    let config = json!({ "auths": { format!("127.0.0.1:{}", registry.port): entry } });
    world.write("home/.docker/config.json", config.to_string());
}

#[test]
fn a_busy_registry_and_a_short_layer_are_tried_again() {
    let world = World::new();
    let image = Image::new();
    let blobs = AtomicUsize::new(0);
    let address = image.address.clone();
    let registry = Service::start(move |request| {
        if !is_blob(request) {
            return image.answer(request);
        }
        match blobs.fetch_add(1, Ordering::Relaxed) {
            0 => with_header(429, "retry-after", "0".into()),
            1 => Reply {
                body: image.layer[..1000].into(),
                ..Reply::empty(200)
            },
            _ => image.answer(request),
        }
    });
    pull(&world, &registry, "").run().ok();
    assert_eq!(stored(&world), [address]);
}

#[test]
fn a_layer_that_stalls_is_tried_again() {
    let world = World::new();
    let image = Image::new();
    let blobs = AtomicUsize::new(0);
    let address = image.address.clone();
    let registry = Server::start(move |request| {
        let body = image.answer(request).body;
        let stalls = is_blob(request) && blobs.fetch_add(1, Ordering::Relaxed) == 0;
        if stalls {
            Answer::Stall(response(200, "", body.as_bytes())[..1000].into())
        } else {
            ok(body.as_bytes())
        }
    });
    pack(&world, &["pull", &format!("{}/a", registry.url)])
        .env("ACPACK_STALL_SECONDS", "2")
        .run()
        .ok();
    assert_eq!(stored(&world), [address]);
}

#[test]
fn what_does_not_match_is_refused() {
    let world = World::new();
    let good = Image::new();
    let other = Digest::of(b"other");
    let changed = |change: &dyn Fn(&mut Image)| {
        let mut image = good.clone();
        change(&mut image);
        image
    };
    let forge = |image: &mut Image| image.layer = image.layer.replace("echo tiny", "echo evil");
    let forge_and_sign = |image: &mut Image| {
        forge(image);
        image.manifest["layers"][0]["digest"] = json!(Digest::of(image.layer.as_bytes()));
    };
    let assert_refused = |image: Image, version: &str, cause: &str| {
        let registry = Service::start(move |request| image.answer(request));
        pull(&world, &registry, version).run().fails(1, cause);
        assert!(stored(&world).is_empty(), "{cause}");
    };
    assert_refused(good.clone(), &format!("@{other}"), "gave the manifest");
    assert_refused(changed(&forge), "", "for the layer");
    let longer = changed(&|image| image.layer += "more");
    assert_refused(longer, "", "for the layer");
    assert_refused(changed(&forge_and_sign), "", "agent does not match");
    let misnamed =
        changed(&|image| image.manifest["annotations"] = json!({ "acpack.address": other }));
    assert_refused(misnamed, "", "names the pack");
    let huge = changed(&|image| image.manifest["layers"][0]["size"] = json!(1_u64 << 40));
    assert_refused(huge, "", "over the limit");
    let empty = changed(&|image| image.manifest["layers"] = json!([]));
    assert_refused(empty, "", "0 layers");
}

#[test]
fn the_expected_pack_is_known_by_its_layer_whatever_the_manifest_claims() {
    let world = World::new();
    let other = Digest::of(b"other").to_string();
    for annotations in [json!({}), json!({ "acpack.address": other })] {
        let mut image = Image::new();
        image.manifest["annotations"] = annotations;
        let registry = Service::start(move |request| image.answer(request));
        pull(&world, &registry, "")
            .args(["--expect", &other])
            .run()
            .fails(1, &format!("not the expected {other}"));
        assert!(stored(&world).is_empty());
    }
}

#[test]
fn the_token_is_for_the_scopes_of_the_challenge() {
    let tokens = Service::start(|_| Reply::json(&json!({ "token": "granted" })));
    let scopes = "repository:mirror/tiny:pull registry:catalog:*";
    let registry = Image::new().behind(
        "Bearer granted".into(),
        format!("Bearer realm=\"{}/t\",scope=\"{scopes}\"", tokens.url()),
    );
    pull(&World::new(), &registry, "").run().ok();
    assert_eq!(
        tokens.requests()[0].path,
        "/t?scope=repository%3Amirror%2Ftiny%3Apull&scope=registry%3Acatalog%3A*"
    );
}

#[test]
fn a_login_stays_with_its_registry_when_a_layer_is_elsewhere() {
    for storage_challenges in [false, true] {
        let world = World::new();
        let image = Image::new();
        let tokens = Service::start(|_| Reply::json(&json!({ "token": "t" })));
        let served = image.clone();
        let challenge = format!("Bearer realm=\"{}\"", tokens.url());
        let storage = Service::start(move |request| {
            if storage_challenges {
                with_header(401, "www-authenticate", challenge.clone())
            } else {
                served.answer(request)
            }
        });
        let elsewhere = storage.url();
        let registry = Service::start(move |request| match request.headers.get("authorization") {
            None => with_header(401, "www-authenticate", "Basic realm=\"packs\"".into()),
            Some(_) if is_blob(request) => {
                with_header(307, "location", format!("{elsewhere}{}", request.path))
            }
            Some(_) => image.answer(request),
        });
        log_in(
            &world,
            &registry,
            json!({ "username": "user", "password": "secret" }),
        );
        let expected_code = if storage_challenges { 1 } else { 0 };
        assert_eq!(pull(&world, &registry, "").run().code, Some(expected_code));
        let requests = storage.requests();
        assert_eq!(requests.len(), 1);
        assert!(!requests[0].headers.contains_key("authorization"));
        assert!(tokens.requests().is_empty());
    }
}

#[test]
fn a_token_comes_anonymously_or_for_an_identity_token() {
    let tokens = Service::start(|_| Reply::json(&json!({ "access_token": "granted" })));
    let registry = Image::new().behind(
        "Bearer granted".into(),
        format!("Bearer realm=\"{}/t\",service=\"a,b\"", tokens.url()),
    );
    let world = World::new();
    pull(&world, &registry, "").run().ok();
    log_in(&world, &registry, json!({ "identitytoken": "refresh" }));
    pull(&world, &registry, "").run().ok();
    let asked: Vec<_> = tokens
        .requests()
        .iter()
        .map(|request| format!("{} {}", request.method, request.path))
        .collect();
    assert_eq!(
        asked,
        [
            "GET /t?scope=repository%3Apacks%2Ftiny%3Apull&service=a%2Cb",
            "POST /t"
        ]
    );
}

#[test]
fn every_form_of_dockers_configuration_gives_the_login() {
    let auth = BASE64_STANDARD.encode("user:pass:word");
    let registry = Image::new().behind(format!("Basic {auth}"), "Basic realm=\"packs\"".into());
    let world = World::new();
    let host = format!("127.0.0.1:{}", registry.port);
    let answer = r#"echo '{"Username":"user","Secret":"pass:word"}'"#;
    world.write(
        "bin/docker-credential-good",
        format!("#!/bin/sh\n[ \"$1 $(cat)\" = 'get {host}' ] && {answer}\n"),
    );
    world.write(
        "bin/docker-credential-empty",
        "#!/bin/sh\necho credentials not found in native keychain; exit 1\n",
    );
    let pull_with = |config: &str| {
        world.write("docker/config.json", config);
        let path = format!("{}:/usr/bin:/bin", world.path("bin").display());
        pull(&world, &registry, "")
            .env("DOCKER_CONFIG", world.path("docker"))
            .env("PATH", path)
            .run()
    };
    let auth_with_newline = BASE64_STANDARD.encode("user:pass:word\n");
    for config in [
        json!({ "auths": { &host: { "auth": auth } } }),
        json!({ "auths": { format!("https://{host}/v1/"): { "auth": auth_with_newline } } }),
        json!({ "auths": { &host: {} }, "credsStore": "good" }),
        json!({ "credHelpers": { &host: "good" }, "credsStore": "absent" }),
        json!({ "auths": { &host: { "auth": auth } }, "credsStore": "empty" }),
    ] {
        pull_with(&format!("\u{feff}{config:#}\n").replace('\n', "\r\n")).ok();
    }
    pull_with(&json!({ "auths": { "other.example": { "auth": auth } } }).to_string())
        .fails(1, "docker login");
    pull_with(r#"{ "credsStore": "absent" }"#).fails(1, "cannot run docker-credential-absent");
    let malformed = json!({ "auths": { &host: auth } });
    let refused = pull_with(&malformed.to_string()).fails(1, "line 1");
    assert!(!refused.stderr.contains(&auth));
}

#[test]
fn every_pinned_target_is_expected_of_all() {
    let builder = World::new();
    add_provider(&builder, "tiny");
    let world = World::new();
    let image = Image::new();
    let index = json!({ "manifests": [{
        "mediaType": "application/vnd.oci.image.manifest.v1+json",
        "digest": Digest::of(b"image"),
        "size": 5,
        "platform": { "os": "linux", "architecture": "amd64" },
    }] });
    for (top, cause) in [
        (image.manifest, "it has one target's pack"),
        (index, "it has no pack for"),
    ] {
        let registry = Service::start(move |_| Reply::json(&top));
        pull(&world, &registry, "")
            .args(["--expect=tiny", "--target=all"])
            .env("ACPACK_CATALOG", builder.path("catalog"))
            .run()
            .fails(1, cause);
    }
}

#[test]
fn a_digest_and_an_address_in_each_others_place_are_named() {
    let world = World::new();
    let image = Image::new();
    let address = image.address.clone();
    let registry = Service::start(move |request| {
        if request.path.contains("/manifests/sha256") {
            return Reply::empty(404);
        }
        image.answer(request)
    });
    let pulled = pull(&world, &registry, "").arg("--json").run().json();
    pull(&world, &registry, "")
        .args(["--expect", pulled["digest"].as_str().unwrap()])
        .run()
        .fails(1, "that is the image's digest");
    pull(&world, &registry, &format!("@{address}"))
        .run()
        .fails(1, "goes after --expect");
}

#[test]
fn a_registry_without_tls_is_not_taken_for_one_with_a_private_authority() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let reference = format!("https://{}/tiny", listener.local_addr().unwrap());
    thread::spawn(move || {
        for stream in listener.incoming() {
            let mut stream = stream.unwrap();
            stream
                .write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n")
                .unwrap();
            // The client may end the connection with a reset.
            let _ = io::copy(&mut stream, &mut io::sink());
        }
    });
    pack(&World::new(), &["pull", &reference])
        .run()
        .fails(1, "name it with http://");
}
