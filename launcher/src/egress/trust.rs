//! Whom the proxy trusts, and the files and variables that make the agent's programs use and trust the proxy.

use std::{env, ffi::OsString, fs, io, net::SocketAddr, path::Path, sync::Arc};

use memchr::{memchr, memmem};
use rustls::{
    RootCertStore,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, pem::PemObject},
};

use crate::refusal::{Code, Refusal};

/// For programs that take one file in place of their roots.
const BUNDLE: &str = "bundle.pem";
/// For Node, which adds a file to its own roots, and would spend tens of milliseconds on the system's.
const EXTRA: &str = "extra.pem";

/// The first that exists is taken: the agent needs one file, and reading a folder of roots would slow each launch.
const SYSTEM_BUNDLES: [&str; 5] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];
const PROXY_VARIABLES: [&str; 4] = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"];
const BUNDLE_VARIABLES: [&str; 7] = [
    "SSL_CERT_FILE",
    "NIX_SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "CARGO_HTTP_CAINFO",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
];

/// The variables that send the agent's programs to `proxy`, and have them trust it.
pub fn environment(proxy: SocketAddr, trust_folder: &Path) -> Vec<(&'static str, OsString)> {
    let mut variables = Vec::new();
    variables.extend(PROXY_VARIABLES.map(|name| (name, format!("http://{proxy}").into())));
    variables.extend(
        ["NO_PROXY", "no_proxy"].map(|name| (name, "localhost,127.0.0.1,::1,0.0.0.0".into())),
    );
    variables.push(("NODE_USE_ENV_PROXY", "1".into()));
    variables.push(("NODE_EXTRA_CA_CERTS", trust_folder.join(EXTRA).into()));
    variables.extend(BUNDLE_VARIABLES.map(|name| (name, trust_folder.join(BUNDLE).into())));
    variables
}

/// Root certificates as PEM. They are read before the agent can touch a file, and parsed when first needed.
pub struct Roots {
    system: Vec<u8>,
    /// Those of `SSL_CERT_FILE`.
    added: Vec<u8>,
    added_are_the_systems: bool,
}

impl Roots {
    pub fn read() -> Result<Self, Refusal> {
        let system = SYSTEM_BUNDLES
            .iter()
            .find_map(|path| fs::read(path).ok())
            .unwrap_or_default();
        let added = match env::var_os("SSL_CERT_FILE").filter(|path| !path.is_empty()) {
            Some(path) => fs::read(&path).map_err(|cause| {
                Code::StartFailed.because(format_args!(
                    "cannot read SSL_CERT_FILE {path:?}: {cause}; correct or unset it"
                ))
            })?,
            None => Vec::new(),
        };
        let added_are_the_systems = added == system;
        let added = if added_are_the_systems {
            Vec::new()
        } else {
            certificates_only(&added)
        };
        Ok(Self {
            system,
            added,
            added_are_the_systems,
        })
    }

    /// Writes the files that [`environment`] names.
    pub fn publish(&self, authority: &str, folder: &Path) -> io::Result<()> {
        let write = |name, system: &[u8]| {
            let mut file = fs::File::create(folder.join(name))?;
            [authority.as_bytes(), &self.added, system]
                .iter()
                .try_for_each(|part| io::Write::write_all(&mut file, part))
        };
        write(BUNDLE, &self.system)?;
        write(
            EXTRA,
            if self.added_are_the_systems {
                &self.system
            } else {
                &[]
            },
        )
    }

    pub fn parse(&self) -> RootCertStore {
        let mut store = RootCertStore::empty();
        for pem in [&self.system, &self.added] {
            store.add_parsable_certificates(CertificateDer::pem_slice_iter(pem).flatten());
        }
        store
    }
}

pub fn cryptography() -> Arc<CryptoProvider> {
    #[allow(
        deprecated,
        reason = "ring is the provider that links for macOS without Apple's frameworks"
    )]
    rustls::crypto::ring::default_provider().into()
}

/// The agent gets a copy, and a PEM file of the operator's may hold a private key too.
pub fn certificates_only(pem: &[u8]) -> Vec<u8> {
    const BEGIN: &[u8] = b"-----BEGIN CERTIFICATE-----";
    const END: &[u8] = b"-----END CERTIFICATE-----";
    let (mut certificates, mut rest) = (Vec::new(), pem);
    while let Some(end) = memmem::find(rest, END) {
        let (before, after) = rest.split_at(end + END.len());
        // Where a marker is damaged, another block lies between these two.
        if let Some(start) = memmem::rfind(&before[..end], BEGIN)
            && memchr(b'-', &before[start + BEGIN.len()..end]).is_none()
        {
            certificates.extend(&before[start..]);
            certificates.push(b'\n');
        }
        rest = after;
    }
    certificates
}
