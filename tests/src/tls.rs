//! A TLS identity for a server of the test's own.

use std::sync::Arc;

use rustls::{
    RootCertStore, ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer},
    server::{WebPkiClientVerifier, danger::ClientCertVerifier},
};

/// Returns the server's settings, and its certificate as PEM for clients to trust.
pub fn self_signed(name: &str) -> (Arc<ServerConfig>, String) {
    with_verifier(name, WebPkiClientVerifier::no_client_auth())
}

/// As [`self_signed`], for a server that demands this self-signed certificate of its clients.
pub fn for_one_client(name: &str, client: CertificateDer) -> (Arc<ServerConfig>, String) {
    let mut roots = RootCertStore::empty();
    roots.add(client).unwrap();
    #[allow(deprecated, reason = "ring is the only provider that is built")]
    let verifier = WebPkiClientVerifier::builder(Arc::new(roots)).build();
    with_verifier(name, verifier.unwrap())
}

fn with_verifier(name: &str, verifier: Arc<dyn ClientCertVerifier>) -> (Arc<ServerConfig>, String) {
    let identity = rcgen::generate_simple_self_signed([name.into()]).unwrap();
    let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
    #[allow(deprecated, reason = "ring is the only provider that is built")]
    let config = ServerConfig::builder()
        .with_client_cert_verifier(verifier)
        .with_single_cert(vec![identity.cert.der().clone()], key);
    (Arc::new(config.unwrap()), identity.cert.pem())
}
