//! A TLS identity for a server of the test's own.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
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

/// Makes an authority, and returns it after the settings of a server that it has certified for `names`.
pub fn certified(names: &[&str]) -> (ServerConfig, CertifiedIssuer<'static, KeyPair>) {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
        .distinguished_name
        .push(DnType::CommonName, "test authority");
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();

    let names: Vec<String> = names.iter().map(ToString::to_string).collect();
    let params = CertificateParams::new(names).unwrap();
    let key = KeyPair::generate().unwrap();
    let certificate = params.signed_by(&key, &authority).unwrap();
    let config = server(
        certificate.into(),
        &key,
        WebPkiClientVerifier::no_client_auth(),
    );
    (config, authority)
}

fn with_verifier(name: &str, verifier: Arc<dyn ClientCertVerifier>) -> (Arc<ServerConfig>, String) {
    let identity = rcgen::generate_simple_self_signed([name.into()]).unwrap();
    let config = server(identity.cert.der().clone(), &identity.signing_key, verifier);
    (Arc::new(config), identity.cert.pem())
}

fn server(
    certificate: CertificateDer<'static>,
    key: &KeyPair,
    verifier: Arc<dyn ClientCertVerifier>,
) -> ServerConfig {
    let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
    #[allow(deprecated, reason = "ring is the only provider that is built")]
    let config = ServerConfig::builder()
        .with_client_cert_verifier(verifier)
        .with_single_cert(vec![certificate], key);
    config.unwrap()
}
