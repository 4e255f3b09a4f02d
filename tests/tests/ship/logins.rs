//! Which of the user's logins a registry gets.

use std::process::Command;

use acpack_tests::{
    Run, World,
    mock::server::{Server, status},
};
use base64::prelude::*;
use serde_json::{Map, json};

use crate::fixtures::pack;

/// A registry that refuses every login, and a user who has some.
struct Scene {
    world: World,
    registry: Server,
    host: String,
}

impl Scene {
    fn new() -> Self {
        let challenge = "www-authenticate: Basic realm=\"packs\"\r\n";
        let registry = Server::start(move |_| status(401, challenge));
        Self {
            world: World::new(),
            host: format!("127.0.0.1:{}", registry.port),
            registry,
        }
    }

    /// A configuration with these keys and users. `HOST` stands for the registry's.
    fn config(&self, logins: &[(&str, &str)]) -> String {
        let mut auths = Map::new();
        for (key, user) in logins {
            let auth = BASE64_STANDARD.encode(format!("{user}:s3cret"));
            auths.insert(key.replace("HOST", &self.host), json!({ "auth": auth }));
        }
        json!({ "auths": auths }).to_string()
    }

    fn pull(&self, repository: &str) -> Command {
        pack(
            &self.world,
            &["pull", &format!("{}/{repository}", self.host)],
        )
    }

    /// The user that the command logs in as, or `nobody`.
    fn user_of(&self, command: &mut Command) -> String {
        let earlier = self.registry.requests().len();
        assert_ne!(command.run().code, Some(0));
        let requests = &self.registry.requests()[earlier..];
        let Some(header) = requests.last().unwrap().headers.get("authorization") else {
            return "nobody".into();
        };
        let pair = BASE64_STANDARD
            .decode(&header["Basic ".len()..])
            .unwrap_or_default();
        match String::from_utf8(pair).unwrap().split_once(':') {
            Some((user, "s3cret")) => user.into(),
            _ => "nobody".into(),
        }
    }
}

const NAMESPACES: [(&str, &str); 3] = [("HOST/a", "a"), ("HOST/b", "b"), ("HOST/b/pi", "pi")];

#[test]
fn a_login_is_for_its_own_namespace() {
    let scene = Scene::new();
    let with_host = [
        ("HOST", "host"),
        ("https://HOST/v1/", "url"),
        ("HOST/b", "b"),
    ];
    let urls = [("https://HOST/a", "a"), ("https://HOST/b/", "b")];
    for (logins, repository, user) in [
        (&NAMESPACES[..], "a/pi", "a"),
        (&NAMESPACES, "b/codex", "b"),
        (&NAMESPACES, "b/pi", "pi"),
        (&NAMESPACES, "b/pilot", "b"),
        (&NAMESPACES, "ab/pi", "nobody"),
        (&NAMESPACES[..1], "b/pi", "nobody"),
        (&with_host, "b/pi", "b"),
        (&with_host, "c/pi", "host"),
        (&with_host[1..], "c/pi", "url"),
        (&urls, "b/pi", "b"),
        (&urls, "c/pi", "nobody"),
        (&[("https://HOST/api/docker", "url")], "c/pi", "url"),
    ] {
        scene
            .world
            .write("home/.docker/config.json", scene.config(logins));
        let found = scene.user_of(&mut scene.pull(repository));
        assert_eq!(found, user, "{repository} with {logins:?}");
    }

    scene
        .world
        .write("home/.docker/config.json", scene.config(&NAMESPACES));
    let reference = format!("{}/b/codex", scene.host);
    let mut push = pack(
        &scene.world,
        &["push", &scene.world.install_tiny(), &reference],
    );
    assert_eq!(scene.user_of(&mut push), "b");
}

#[test]
#[ignore = "needs skopeo; run by .ci/run"]
fn skopeo_picks_the_same_login() {
    let scene = Scene::new();
    let file = scene.world.write("auth.json", scene.config(&NAMESPACES));
    for repository in ["a/pi", "b/codex", "b/pi", "b/pilot", "ab/pi"] {
        let mut skopeo = scene.world.command("skopeo");
        skopeo
            .args(["--command-timeout=60s", "inspect", "--tls-verify=false"])
            .arg(format!("docker://{}/{repository}", scene.host));
        let users = [skopeo, scene.pull(repository)]
            .map(|mut command| scene.user_of(command.env("REGISTRY_AUTH_FILE", &file)));
        assert_eq!(users[0], users[1], "{repository}");
    }
}

#[test]
fn each_place_is_read_in_its_turn() {
    let scene = Scene::new();
    let world = &scene.world;
    let mut pull = scene.pull("a/pi");
    pull.env("XDG_RUNTIME_DIR", world.path("run"));
    for file in [
        "home/.config/containers/auth.json",
        "run/containers/auth.json",
        "home/.docker/config.json",
    ] {
        world.write(file, scene.config(&[("HOST", file)]));
        assert_eq!(scene.user_of(&mut pull), file);
    }
    let named = world.write("named.json", scene.config(&[("HOST", "named")]));
    assert_eq!(
        scene.user_of(pull.env("REGISTRY_AUTH_FILE", named)),
        "named"
    );
    pull.env("DOCKER_AUTH_CONFIG", scene.config(&[("HOST", "inline")]));
    assert_eq!(scene.user_of(&mut pull), "inline");

    // A place that has logins only for others is passed over.
    let others = scene.config(&[("HOST/b", "b"), ("other.example", "other")]);
    pull.env("DOCKER_AUTH_CONFIG", &others);
    world.write("named.json", &others);
    assert_eq!(scene.user_of(&mut pull), "home/.docker/config.json");
    world.write("home/.docker/config.json", &others);
    assert_eq!(scene.user_of(&mut pull), "nobody");

    pull.env("DOCKER_AUTH_CONFIG", r#"{"auths": "s3cret"}"#);
    let refused = pull.run().fails(1, "DOCKER_AUTH_CONFIG");
    assert!(!refused.stderr.contains("s3cret"));
}

#[test]
fn the_working_directory_has_no_say_in_which_helper_runs() {
    let scene = Scene::new();
    let world = &scene.world;
    let answer = |user: &str| format!("echo '{}'", json!({ "Username": user, "Secret": "s3cret" }));
    world.write("home/.docker/config.json", r#"{ "credsStore": "a" }"#);
    world.write(
        "workspace/bin/docker-credential-a",
        format!("#!/bin/sh\n{}", answer("planted")),
    );
    // This one obeys a file of the working directory, as a version manager's shim does.
    world.write("workspace/.versions", answer("planted"));
    world.write(
        "bin/docker-credential-a",
        format!(
            "#!/bin/sh\n[ -e .versions ] && exec sh .versions\n{}",
            answer("own")
        ),
    );
    let mut pull = scene.pull("a/pi");
    pull.env("PATH", format!("bin:{}:/bin", world.path("bin").display()));
    assert_eq!(scene.user_of(&mut pull), "own");
}
