//! `--credential`, HTTP Basic, further headers, and scopes that name methods.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
};

use acpack_tests::{Run, binaries::repository};
use serde_json::json;

use crate::internet::{ADDRESS, Internet, KEY, with_internet};

const TOKEN: &str = "ghp_r3alT0ken5f81c2d97be04a6";

/// The launcher that runs `script` with `TOKEN` declared for `scopes`, and bound.
fn with_token(net: &Internet, scopes: &str, script: &str) -> Command {
    let declaration = format!("TOKEN={scopes}");
    let mut launcher = net.confined(&["--credential", &declaration, "--bind", "TOKEN"], script);
    launcher.env("TOKEN", TOKEN);
    launcher
}

/// A git host and npm registry at `closed.test:9443`, with its files in the world's folder `forge`.
struct Forge(Child);

impl Forge {
    fn start(net: &Internet) -> Self {
        let world = &net.world;
        let identity = rcgen::generate_simple_self_signed(["closed.test".into()]).unwrap();
        let certificate = identity.cert.pem();
        world.write(
            "forge/forge.pem",
            identity.signing_key.serialize_pem() + &certificate,
        );
        world.write("forge/certificate.pem", certificate);
        world.write("forge/token", TOKEN);
        let mut node = world.command("node");
        node.arg(repository().join("tests/tests/egress/forge.mjs"))
            .arg(ADDRESS)
            .arg(world.path("forge"));
        let mut forge = Self(node.stdout(Stdio::piped()).spawn().unwrap());
        let mut output = BufReader::new(forge.0.stdout.take().unwrap()).lines();
        assert_eq!(output.next().unwrap().unwrap(), "ready");
        forge
    }
}

impl Drop for Forge {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
fn git_pushes_and_npm_logs_in_with_a_placeholder() {
    with_internet(|net| {
        let _forge = Forge::start(net);
        let bare = net.world.path(&format!("forge/{}.git", net.mode));
        let git = || net.world.command("git");
        git().args(["init", "--bare"]).arg(&bare).run().ok();
        let script = format!(
            r#"set -e
            cd "$TMPDIR"
            git clone -q "https://x-access-token:$TOKEN@closed.test:9443/{}.git" clone
            cd clone
            git -c user.name=Ada -c user.email=ada@example.com commit -q --allow-empty -m Pushed
            git config --global credential.https://closed.test:9443.helper '!echo username=x-access-token; echo "password=$TOKEN"; :'
            git remote set-url origin "https://closed.test:9443/$(basename "$(git remote get-url origin)")"
            git push -q origin HEAD:refs/heads/work
            echo '//closed.test:9443/:_authToken=${{TOKEN}}' > ~/.npmrc
            npm whoami --no-update-notifier --registry https://closed.test:9443
            env"#,
            net.mode
        );
        let seen = with_token(net, "closed.test:9443", &script)
            .env("SSL_CERT_FILE", net.world.path("forge/certificate.pem"))
            .run()
            .ok();
        assert!(seen.starts_with("ada\n"), "{seen}");
        assert!(seen.contains("TOKEN=ghp_acpack") && !seen.contains(TOKEN));
        let log = ["log", "--format=%s", "work"];
        assert_eq!(git().current_dir(bare).args(log).run().ok(), "Pushed\n");
    });
}

#[test]
fn a_host_cannot_hand_back_the_login_that_basic_sent() {
    with_internet(|net| {
        for login in [
            "a:$TOKEN",
            "ab:$TOKEN",
            "abc:$TOKEN",
            "$TOKEN:x-oauth-basic",
        ] {
            let script = format!(r#"curl -i -u "{login}" https://closed.test/reflect"#);
            let answer = with_token(net, "closed.test", &script).run().ok();
            let encode = format!(r#"printf %s "{login}" | base64 -w0"#);
            let mut shell = net.world.command("sh");
            let encoded = shell.args(["-c", &encode]).env("TOKEN", TOKEN).run().ok();
            let seen = net.origin.take();
            assert_eq!(seen[0].header("authorization"), format!("Basic {encoded}"));
            assert_eq!(
                answer.matches(&"*".repeat(TOKEN.len() * 4 / 3 - 1)).count(),
                2
            );
            assert!(!answer.contains(&encoded[8..16]), "{answer}");
        }
    });
}

#[test]
fn a_placeholder_works_in_each_header_that_may_carry_it() {
    let script = r#"curl -H "Authorization: token $TOKEN" -H "X-Api-Key: $TOKEN" -H "Private-Token: $TOKEN" \
        -A "$TOKEN" https://closed.test/"#;
    let names = ["authorization", "x-api-key", "private-token", "user-agent"];
    with_internet(|net| {
        let carried = || {
            let seen = net.origin.take();
            names.map(|name| seen[0].header(name).ends_with(TOKEN))
        };
        with_token(net, "closed.test", script).run().ok();
        assert_eq!(carried(), [true, true, true, false]);

        let token = json!({"header": "authorization", "other_headers": ["X-API-Key"], "hosts": ["closed.test"]});
        let pack = net
            .world
            .install_script("#!/bin/sh\n", json!({"credentials": {"TOKEN": token}}));
        net.world
            .shell(&pack, net.mode, &["--bind", "TOKEN"], script)
            .env("TOKEN", TOKEN)
            .env("SSL_CERT_FILE", net.world.path("authority.pem"))
            .run()
            .ok();
        assert_eq!(carried(), [true, true, false, false]);
    });
}

#[test]
fn a_scope_keeps_to_its_methods() {
    let script = r#"ask() { curl -o /dev/null -w '%{http_code} ' -H "Authorization: Bearer $TOKEN" "$@"; }
        ask https://closed.test/read
        ask -d x https://closed.test/comments
        ask -d x https://closed.test/read
        ask -X DELETE https://closed.test/comments
        ask 'https://closed.test/read?_method=DELETE'
        ask --http1.1 -H 'Connection: upgrade' -H 'Upgrade: websocket' https://closed.test/socket"#;
    with_internet(|net| {
        let scopes = "GET closed.test, POST closed.test/comments";
        let statuses = with_token(net, scopes, script).run().ok();
        assert_eq!(statuses, "200 200 403 403 403 403 ");
        assert_eq!(
            net.arrivals(),
            ["read", "comments"].map(|path| format!("closed.test/{path} {TOKEN}"))
        );
    });
}

#[test]
fn an_added_credential_is_explained_and_cannot_take_a_variable_that_matters() {
    with_internet(|net| {
        let explain = [
            "--credential",
            "TOKEN=GET closed.test",
            "--bind",
            "TOKEN",
            "--explain",
        ];
        let text = net
            .confined(&explain, "true")
            .env("TOKEN", TOKEN)
            .run()
            .ok();
        assert!(text.contains("to GET closed.test (--credential)"), "{text}");
        assert!(!text.contains(TOKEN) && !text.contains(KEY));
        for options in [
            &["--credential", "PATH=closed.test"][..],
            &["--credential", "LD_PRELOAD=closed.test"],
            &["--credential", "TOKEN=closed.test", "--env", "TOKEN=x"],
        ] {
            net.confined(options, "true").run().refused("env-refused");
        }
    });
}

#[test]
fn a_denial_names_the_option_that_sends_the_credential() {
    with_internet(|net| {
        let other_port = with_token(net, "closed.test", "curl https://closed.test:8443").run();
        let hint = "TOKEN goes there only with --credential TOKEN=closed.test:8443";
        assert!(other_port.stderr.contains(hint), "{}", other_port.stderr);
        let declared = ["--credential", "TOKEN=closed.test"];
        let unbound = net.confined(&declared, "curl https://closed.test").run();
        let hint = "TOKEN goes there only with --bind TOKEN";
        assert!(unbound.stderr.contains(hint), "{}", unbound.stderr);
        net.assert_nothing_arrived();
    });
}
