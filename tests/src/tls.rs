//! A TLS identity for a server of the test's own.

use std::sync::Arc;

use rustls::{ServerConfig, pki_types::PrivateKeyDer};

/// Returns the server's settings, and its certificate as PEM for clients to trust.
pub fn self_signed(name: &str) -> (Arc<ServerConfig>, String) {
    let identity = rcgen::generate_simple_self_signed([name.into()]).unwrap();
    let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
    #[allow(deprecated, reason = "ring is the only provider that is built")]
    let config = ServerConfig::builder()
        .with_no_client_auth()
        .with_single_cert(vec![identity.cert.der().clone()], key);
    (Arc::new(config.unwrap()), identity.cert.pem())
}
