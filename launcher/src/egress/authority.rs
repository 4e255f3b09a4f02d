//! The certificate authority of one launch. Its key exists only in this process's memory.

use std::{
    collections::HashMap,
    error::Error,
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use rustls::{ServerConfig, pki_types::PrivatePkcs8KeyDer};

use super::trust::crypto_provider;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// The cache of certificates needs a limit, since a wildcard lets the agent ask for any number of names.
const MAX_REMEMBERED_HOSTS: usize = 64;

pub struct Authority {
    issuer: Issuer<'static, KeyPair>,
    servers: Mutex<HashMap<String, Arc<ServerConfig>>>,
}

impl Authority {
    /// Makes a new authority, and gives it together with its certificate as PEM.
    pub fn new() -> Result<(Self, String), rcgen::Error> {
        let mut params = params("acpack launch authority", Vec::new())?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let key = new_key()?;
        let certificate = params.self_signed(&key)?.pem();
        let authority = Self {
            issuer: Issuer::new(params, key),
            servers: Mutex::default(),
        };
        Ok((authority, certificate))
    }

    /// The TLS settings with which the proxy answers as `host`.
    pub fn server(&self, host: &str) -> Result<Arc<ServerConfig>, Box<dyn Error + Send + Sync>> {
        let mut servers = self.servers.lock().expect("no holder panics");
        if let Some(server) = servers.get(host) {
            return Ok(server.clone());
        }
        let mut params = params("acpack proxy", vec![host.to_owned()])?;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // Python's strict verification requires this extension.
        params.use_authority_key_identifier_extension = true;
        let key = new_key()?;
        let chain = vec![params.signed_by(&key, &self.issuer)?.into()];
        let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
        let builder = ServerConfig::builder_with_provider(crypto_provider())
            .with_safe_default_protocol_versions()?;
        let mut server = builder.with_no_client_auth().with_single_cert(chain, key)?;
        server.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        if servers.len() == MAX_REMEMBERED_HOSTS {
            servers.clear();
        }
        let server = Arc::new(server);
        servers.insert(host.to_owned(), server.clone());
        Ok(server)
    }
}

/// Makes a P-256 key. The library's default, P-384, would add 2 ms to every launch.
fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}

fn params(common_name: &str, hosts: Vec<String>) -> Result<CertificateParams, rcgen::Error> {
    let mut params = CertificateParams::new(hosts)?;
    params
        .distinguished_name
        .push(DnType::CommonName, common_name);
    // Some verifiers refuse a certificate that lasts much over a year.
    params.not_before = (SystemTime::now() - DAY).into();
    params.not_after = params.not_before + 365 * DAY;
    Ok(params)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_certificates_of_at_most_64_hosts_are_remembered() {
        let (authority, _) = Authority::new().unwrap();
        let server = |number: usize| authority.server(&format!("host-{number}.test")).unwrap();
        let servers: Vec<_> = (0..64).map(server).collect();
        assert!(Arc::ptr_eq(&servers[0], &server(0)));
        server(64);
        assert!(!Arc::ptr_eq(&servers[0], &server(0)));
    }
}
