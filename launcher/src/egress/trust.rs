//! The root certificates that the proxy trusts, and the files that make the agent's programs trust the proxy.

use std::{
    fs::File,
    io::{self, Write},
    os::unix::fs::symlink,
    path::Path,
    sync::Arc,
};

use acpack_format::trust_roots;
use memchr::{memchr, memmem};
use rustls::{
    RootCertStore,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, pem::PemObject},
};

use crate::{
    policy::network::{BUNDLE_FILE, EXTRA_ROOTS_FILE},
    refusal::{Code, Refusal},
};

/// Root certificates as PEM. They are read before the agent can touch a file, and parsed when first needed.
pub struct TrustRoots {
    system: Vec<u8>,
    /// The certificates in the file that `SSL_CERT_FILE` names.
    added: Vec<u8>,
    /// `SSL_CERT_FILE` holds the system's own bundle, so `added` is left empty.
    user_named_system_bundle: bool,
}

impl TrustRoots {
    pub fn read() -> Result<Self, Refusal> {
        let system = trust_roots::system_bundle();
        let user = trust_roots::user_bundle().map_err(|cause| Code::StartFailed.because(cause))?;
        let user_named_system_bundle = user == system;
        let added = if user_named_system_bundle {
            Vec::new()
        } else {
            certificates_only(&user)
        };
        Ok(Self {
            system,
            added,
            user_named_system_bundle,
        })
    }

    /// Writes the files that the proxy's environment variables name. Each starts with the launch's own `authority`.
    pub fn publish(&self, authority: &str, folder: &Path) -> io::Result<()> {
        let mut bundle = File::create(folder.join(BUNDLE_FILE))?;
        bundle.write_all(authority.as_bytes())?;
        bundle.write_all(&self.added)?;
        bundle.write_all(&self.system)?;

        let extra = folder.join(EXTRA_ROOTS_FILE);
        if self.user_named_system_bundle {
            return symlink(BUNDLE_FILE, extra);
        }
        let mut extra = File::create(extra)?;
        extra.write_all(authority.as_bytes())?;
        extra.write_all(&self.added)
    }

    pub fn parse(&self) -> RootCertStore {
        let mut store = RootCertStore::empty();
        for pem in [&self.system, &self.added] {
            store.add_parsable_certificates(CertificateDer::pem_slice_iter(pem).flatten());
        }
        store
    }
}

pub fn crypto_provider() -> Arc<CryptoProvider> {
    #[allow(
        deprecated,
        reason = "ring is the provider that links for macOS without Apple's frameworks"
    )]
    rustls::crypto::ring::default_provider().into()
}

/// Keeps only the certificates of a PEM file. The agent gets a copy of it, and the file may hold a private key too.
pub fn certificates_only(pem: &[u8]) -> Vec<u8> {
    const BEGIN: &[u8] = b"-----BEGIN CERTIFICATE-----";
    const END: &[u8] = b"-----END CERTIFICATE-----";
    let mut certificates = Vec::new();
    let mut rest = pem;
    while let Some(end) = memmem::find(rest, END) {
        let (before, after) = rest.split_at(end + END.len());
        // A dash between the two markers means that one is damaged, and that another block lies between them.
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
