//! Names, an address and certificates that exist only in the test's own namespaces.

use std::{net::TcpListener, process::Command, sync::Arc};

use acpack_tests::{MODES, Run, World, own_network};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::{ServerConfig, pki_types::PrivatePkcs8KeyDer};
use serde_json::json;

use crate::origin::Origin;

/// From a range kept for documentation, and here given to the namespace's loopback interface.
pub const ADDRESS: &str = "203.0.113.10";
pub const KEY: &str = "sk-real-4f9a1c7e2b8d6035";
/// A curl option that sends the credential as the agent holds it.
pub const WITH_KEY: &str = r#"-H "Authorization: Bearer $MODEL_KEY""#;

const CERTIFIED: [&str; 6] = [
    "model.test",
    "scoped.test",
    "open.test",
    "a.wide.test",
    "closed.test",
    "gateway.test",
];
/// Certified too, but only the operator's proxy knows its address.
pub const HIDDEN: &str = "hidden.wide.test";

pub struct Internet {
    pub world: World,
    pub origin: Arc<Origin>,
    pub mode: &'static str,
    pack: String,
}

/// Runs `test` once for each mode. The server takes HTTP on port 80, TLS on 443, and TLS without HTTP/2 on 8443.
pub fn with_internet(test: impl Fn(&Internet)) {
    own_network(|| {
        let (world, origin) = (World::new(), Arc::<Origin>::default());
        Command::new("ip")
            .args(["address", "add", ADDRESS, "dev", "lo"])
            .run()
            .ok();
        let hosts = format!(
            "127.0.0.1 localhost\n{ADDRESS} uncertified.test {}\n",
            CERTIFIED.join(" ")
        );
        Command::new("mount")
            .arg("--bind")
            .arg(world.write("hosts", hosts))
            .arg("/etc/hosts")
            .run()
            .ok();

        let tls = certify(&world);
        let offering = |protocols: &[&str]| {
            let mut tls = tls.clone();
            tls.alpn_protocols = protocols.iter().map(|&protocol| protocol.into()).collect();
            Some(tls)
        };
        for (port, tls) in [
            (80, None),
            (443, offering(&["h2", "http/1.1"])),
            (8443, offering(&["http/1.1"])),
        ] {
            origin.listen(TcpListener::bind((ADDRESS, port)).unwrap(), tls);
        }

        let scopes = [
            "model.test",
            "model.test:8443",
            "uncertified.test",
            "scoped.test/user",
            "scoped.test/internal/",
        ];
        let credential = json!({"header": "Authorization", "hosts": scopes, "prefixes": ["sk-"]});
        let profile = json!({"hosts": ["open.test", "*.wide.test"], "credentials": {"MODEL_KEY": credential}});
        let pack = world.install_script("#!/bin/sh\n", profile);
        let mut internet = Internet {
            world,
            origin,
            mode: "",
            pack,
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

/// Writes `authority.pem`, with its private key beside the certificate as operators sometimes keep it.
fn certify(world: &World) -> ServerConfig {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
        .distinguished_name
        .push(DnType::CommonName, "test authority");
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    world.write(
        "authority.pem",
        authority.key().serialize_pem() + &authority.pem(),
    );
    let names: Vec<_> = CERTIFIED
        .into_iter()
        .chain([HIDDEN])
        .map(String::from)
        .collect();
    let key = KeyPair::generate().unwrap();
    let chain = vec![
        CertificateParams::new(names)
            .unwrap()
            .signed_by(&key, &authority)
            .unwrap()
            .into(),
    ];
    #[allow(deprecated, reason = "ring is the only provider that is built")]
    let builder = ServerConfig::builder();
    builder
        .with_no_client_auth()
        .with_single_cert(chain, PrivatePkcs8KeyDer::from(key.serialize_der()).into())
        .unwrap()
}

impl Internet {
    /// Runs `script` with the key bound, and with a `curl` that gives up in time.
    pub fn confined(&self, options: &[&str], script: &str) -> Command {
        let options = [&["--bind", "MODEL_KEY"], options].concat();
        let script = format!("curl() {{ command curl -sS --max-time 60 \"$@\"; }}\n{script}");
        let mut launcher = self.world.shell(&self.pack, self.mode, &options, &script);
        launcher
            .env("MODEL_KEY", KEY)
            .env("SSL_CERT_FILE", self.world.path("authority.pem"));
        launcher
    }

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

    /// The host, path and `Authorization` of each request since the last call, with any placeholder as `PLACEHOLDER`.
    pub fn arrivals(&self) -> Vec<String> {
        let arrival = |seen: crate::origin::Seen| {
            let key = seen.header("authorization").trim_start_matches("Bearer ");
            format!(
                "{} {}",
                seen.url,
                if key.starts_with("sk-acpack") {
                    "PLACEHOLDER"
                } else {
                    key
                }
            )
            .trim()
            .to_owned()
        };
        self.origin.take().into_iter().map(arrival).collect()
    }

    #[track_caller]
    pub fn assert_nothing_arrived(&self) {
        assert_eq!(self.arrivals(), [""; 0]);
    }
}
