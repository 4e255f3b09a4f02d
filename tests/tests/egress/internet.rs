//! Names, an address and certificates that exist only in the test's own namespaces.

use std::{net::TcpListener, process::Command, sync::Arc};

use acpack_tests::{MODES, Run, World, own_network, tls};
use rustls::ServerConfig;
use serde_json::json;

use crate::origin::{Origin, Seen};

/// The server's address. It comes from a range that is reserved for documentation, and is given to
/// the namespace's loopback interface.
pub const ADDRESS: &str = "203.0.113.10";
pub const KEY: &str = "sk-real-4f9a1c7e2b8d6035";
/// A curl option that sends the credential as the agent holds it.
pub const WITH_KEY: &str = r#"-H "Authorization: Bearer $MODEL_KEY""#;

/// The names that resolve to the server and are in its certificate.
const CERTIFIED: [&str; 6] = [
    "model.test",
    "scoped.test",
    "open.test",
    "a.wide.test",
    "closed.test",
    "gateway.test",
];
/// A name that is in the certificate, but whose address only the operator's proxy knows.
pub const HIDDEN: &str = "hidden.wide.test";

pub struct Internet {
    pub world: World,
    pub origin: Arc<Origin>,
    pub mode: &'static str,
    pack: String,
}

/// Runs `test` once for each mode, in a network of its own.
pub fn with_internet(test: impl Fn(&Internet)) {
    own_network(|| {
        let world = World::new();
        add_address_and_names(&world);
        let mut internet = Internet {
            origin: start_origin(&world),
            pack: install_pack(&world),
            mode: "",
            world,
        };
        for mode in MODES {
            eprintln!("in {mode} mode");
            internet.mode = mode;
            internet.origin.take();
            test(&internet);
        }
        Command::new("umount").arg("/etc/hosts").run().ok();
    });
}

/// Adds [`ADDRESS`] to the namespace, and mounts an `/etc/hosts` whose names lead there.
fn add_address_and_names(world: &World) {
    Command::new("ip")
        .args(["address", "add", ADDRESS, "dev", "lo"])
        .run()
        .ok();
    let certified = CERTIFIED.join(" ");
    let lines = format!("127.0.0.1 localhost\n{ADDRESS} uncertified.test {certified}\n");
    let hosts = world.write("hosts", lines);
    Command::new("mount")
        .arg("--bind")
        .arg(hosts)
        .arg("/etc/hosts")
        .run()
        .ok();
}

/// Starts a server that takes HTTP on port 80, TLS on 443, and TLS without HTTP/2 on 8443.
fn start_origin(world: &World) -> Arc<Origin> {
    let tls = certify(world);
    let tls_with = |protocols: &[&str]| {
        let mut tls = tls.clone();
        tls.alpn_protocols = protocols.iter().map(|&protocol| protocol.into()).collect();
        tls
    };
    let bind = |port| TcpListener::bind((ADDRESS, port)).unwrap();
    let origin = Arc::new(Origin::default());
    origin.listen(bind(80), None);
    origin.listen(bind(443), Some(tls_with(&["h2", "http/1.1"])));
    origin.listen(bind(8443), Some(tls_with(&["http/1.1"])));
    origin
}

fn install_pack(world: &World) -> String {
    let profile = json!({
        "hosts": ["open.test", "*.wide.test"],
        "credentials": {
            "MODEL_KEY": {
                "header": "Authorization",
                "prefixes": ["sk-"],
                "hosts": [
                    "model.test",
                    "model.test:8443",
                    "uncertified.test",
                    "scoped.test/user",
                    "scoped.test/internal/",
                ],
            },
        },
    });
    world.install_script("#!/bin/sh\n", profile)
}

/// Makes an authority, and returns the settings of a server that it has certified.
///
/// `authority.pem` holds the authority's private key beside its certificate, as operators sometimes
/// keep it.
fn certify(world: &World) -> ServerConfig {
    let (config, authority) = tls::certified(&[&CERTIFIED[..], &[HIDDEN]].concat());
    let pem = authority.key().serialize_pem() + &authority.pem();
    world.write("authority.pem", pem);
    config
}

impl Internet {
    /// The launcher that runs `script` with the key bound, and with a time limit on `curl`.
    pub fn confined(&self, options: &[&str], script: &str) -> Command {
        self.add_launch(self.world.launcher(), options, script)
    }

    /// As [`Self::confined`], with the events written to the world's file `events`.
    pub fn confined_with_events(&self, script: &str) -> Command {
        let launcher = self.world.launcher_with("3>../events");
        self.add_launch(launcher, &["--events-fd", "3"], script)
    }

    pub fn add_launch(&self, mut launcher: Command, options: &[&str], script: &str) -> Command {
        let define_curl = r#"curl() { command curl -sS --max-time 60 "$@"; }"#;
        launcher
            .args(["exec", &self.pack, "--isolation", self.mode])
            .args(["--bind", "MODEL_KEY"])
            .args(options)
            .args(["--", "sh", "-c", &format!("{define_curl}\n{script}")])
            .env("MODEL_KEY", KEY)
            .env("SSL_CERT_FILE", self.world.path("authority.pem"));
        launcher
    }

    /// Runs `script` confined, asserts that it succeeds, and returns its output.
    #[track_caller]
    pub fn output(&self, script: &str) -> String {
        self.confined(&[], script).run().ok()
    }

    /// Shows that curl with these arguments gets an answer outside the sandbox.
    #[track_caller]
    pub fn reachable_unconfined(&self, arguments: &str) {
        let mut curl = self.world.command("sh");
        curl.args(["-c", &format!("curl -sS {arguments}")])
            .env("CURL_CA_BUNDLE", self.world.path("authority.pem"));
        assert_eq!(curl.run().ok(), "hello\n");
        assert_eq!(self.origin.take().len(), 1);
    }

    /// The host, path and key of each request since the last call. A placeholder is shown as
    /// `PLACEHOLDER`.
    pub fn arrivals(&self) -> Vec<String> {
        let describe = |seen: Seen| {
            let key = seen.header("authorization").trim_start_matches("Bearer ");
            if key.is_empty() {
                seen.url
            } else if key.starts_with("sk-acpack") {
                format!("{} PLACEHOLDER", seen.url)
            } else {
                format!("{} {key}", seen.url)
            }
        };
        self.origin.take().into_iter().map(describe).collect()
    }

    #[track_caller]
    pub fn assert_nothing_arrived(&self) {
        assert_eq!(self.arrivals(), Vec::<String>::new());
    }
}
