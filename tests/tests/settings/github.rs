//! The preset `github`, with the real git and gh against a stand-in in the test's own network.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
};

use acpack_tests::{MODES, Outcome, Run, World, own_network};
use serde_json::json;

use crate::user::User;

/// From a range that is reserved for documentation.
const ADDRESS: &str = "203.0.113.10";
const TOKEN: &str = "ghp_real4f9a1c7e2b8d6035";
const IDENTITY: &str = "-c user.name=Tester -c user.email=tester@example.com";

struct GitHub {
    user: User,
    server: Child,
}

impl GitHub {
    /// Serves the repository `owner/shop`, which is the workspace's SSH-style remote.
    fn start() -> Self {
        let user = User::new();
        let world = &user.world;
        let names = ["github.com", "api.github.com"].map(String::from);
        let hosts = format!("127.0.0.1 localhost\n{ADDRESS} {}\n", names.join(" "));
        world.write("hosts", hosts);
        let identity = rcgen::generate_simple_self_signed(names).unwrap();
        world.write("certificate.pem", identity.cert.pem());
        let identity = identity.signing_key.serialize_pem() + &identity.cert.pem();
        let set_up = format!(
            "ip address add {ADDRESS} dev lo
             mount --bind ../hosts /etc/hosts
             git init -q --bare -b main ../repositories/owner/shop.git
             git init -q -b main
             git {IDENTITY} commit -q --allow-empty -m first
             git remote add origin git@github.com:owner/shop.git"
        );
        let mut shell = world.command("sh");
        shell.env("PATH", std::env::var("PATH").unwrap());
        shell.args(["-ec", &set_up]).run().ok();
        let server = start_server(world, &identity);
        Self { user, server }
    }

    fn confined(&self, options: &str, script: &str) -> Outcome {
        self.user
            .shell(options, &format!("set -e\n{script}"))
            .env("GITHUB_TOKEN", TOKEN)
            .env("SSL_CERT_FILE", self.user.world.path("certificate.pem"))
            .run()
    }
}

fn start_server(world: &World, identity: &str) -> Child {
    let mut server = world
        .command("python3")
        .args(["-c", include_str!("github.py"), ADDRESS])
        .arg(world.write("identity.pem", identity))
        .arg(world.path("repositories"))
        .arg(TOKEN)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
    assert_eq!(lines.next().unwrap().unwrap(), "ready");
    server
}

impl Drop for GitHub {
    fn drop(&mut self) {
        self.server.kill().unwrap();
        self.server.wait().unwrap();
        Command::new("umount").arg("/etc/hosts").run().ok();
    }
}

#[test]
fn git_pushes_and_fetches_without_holding_the_token() {
    own_network(|| {
        let github = GitHub::start();
        github.user.save(
            "preset = 'github'
             env = ['GIT_CONFIG_COUNT=1', 'GIT_CONFIG_KEY_0=alias.send', 'GIT_CONFIG_VALUE_0=push -q']",
        );
        for mode in MODES {
            // A push of more than a megabyte is sent in chunks, after a trial request.
            let script = format!(
                "head -c 2000000 /dev/urandom > data
                 git add data
                 git {IDENTITY} commit -qm {mode}
                 git -c push.default=current send origin
                 git fetch -q origin
                 git clone -q ssh://git@github.com/owner/shop.git $TMPDIR/one
                 git clone -q https://github.com/owner/shop.git $TMPDIR/two
                 cmp $TMPDIR/one/data $TMPDIR/two/data
                 env; cat .git/config"
            );
            let seen = github
                .confined(&format!("--isolation {mode}"), &script)
                .ok();
            assert!(seen.contains("GITHUB_TOKEN=ghp_") && !seen.contains(TOKEN));
            assert!(seen.contains("url = git@github.com:owner/shop.git"));
            let mut log = github.user.world.command("git");
            log.args([
                "-C",
                "../repositories/owner/shop.git",
                "log",
                "-1",
                "--format=%s",
            ]);
            assert_eq!(log.run().ok().trim(), mode);
        }
        let narrowed = "--credential GITHUB_TOKEN=github.com/owner/other.git/";
        github
            .confined(narrowed, "git fetch origin")
            .fails(128, "GITHUB_TOKEN goes only to");
    });
}

#[test]
#[ignore = "needs gh; run by .ci/run"]
fn gh_finds_the_repository_and_calls_the_api() {
    own_network(|| {
        let github = GitHub::start();
        for mode in MODES {
            let options = format!("--preset github --isolation {mode}");
            let answer = github
                .confined(&options, "gh api 'repos/{owner}/{repo}/pulls' -f title=Fix")
                .json();
            let path = "/repos/owner/shop/pulls";
            assert_eq!(
                answer,
                json!({ "method": "POST", "path": path, "sent": { "title": "Fix" } })
            );
        }
    });
}

#[test]
fn the_token_comes_from_the_environment_or_the_descriptor() {
    let user = User::new();
    user.shell("--preset github", "true")
        .run()
        .refused("has no GITHUB_TOKEN")
        .refused("preset github");

    user.world
        .write("token", json!({ "GITHUB_TOKEN": TOKEN }).to_string());
    let mut launcher = user.world.launcher_with("3<../token");
    launcher.args([
        "exec",
        &user.pack,
        "--preset",
        "github",
        "--credentials-fd",
        "3",
    ]);
    let placeholder = launcher.args(["--", "printenv", "GITHUB_TOKEN"]).run().ok();
    assert!(placeholder.starts_with("ghp_acpack"));
}
