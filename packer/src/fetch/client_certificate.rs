//! The certificate by which `pack` proves itself to a server that asks for one.

use std::path::Path;

use acpack_format::catalog::read_file;
use anyhow::{Context, Result};
use rustls::{
    crypto::ring,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::CertifiedKey,
};
use ureq::tls::{Certificate, ClientCert, PrivateKey};

/// Reads a chain of certificates and its key, both in PEM.
pub fn read(chain_file: &Path, key_file: &Path) -> Result<ClientCert> {
    let load =
        |path: &Path| read_file(path).with_context(|| format!("cannot read {}", path.display()));
    let chain_pem = load(chain_file)?;
    let key_pem = load(key_file)?;
    // The parser's own message may quote the key.
    let key = PrivateKeyDer::from_pem_slice(&key_pem)
        .ok()
        .with_context(|| format!("{} holds no unencrypted key in PEM", key_file.display()))?;
    let chain = CertificateDer::pem_slice_iter(&chain_pem)
        .flatten()
        .collect();
    #[allow(deprecated, reason = "ring is the provider that the client uses")]
    let provider = ring::default_provider();
    // The HTTP library would panic at a key that does not fit.
    let checked = CertifiedKey::from_der(chain, key, &provider).with_context(|| {
        format!(
            "{} is not the certificate of the key {}",
            chain_file.display(),
            key_file.display()
        )
    })?;
    let mut certificates = Vec::new();
    for der in &checked.cert {
        certificates.push(Certificate::from_der(der).to_owned());
    }
    Ok(ClientCert::new_with_certs(
        &certificates,
        PrivateKey::from_pem(&key_pem)?,
    ))
}
