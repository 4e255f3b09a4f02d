//! A trust store for Java, which reads no PEM file and none of the usual variables.

use std::{collections::BTreeMap, env, ffi::OsString, fs, io, path::Path};

use rustls::pki_types::{CertificateDer, pem::PemObject};
use sha1::{Digest, Sha1};

use crate::{
    policy::{SandboxPolicy, java_property, network::BUNDLE_FILE},
    refusal::{Code, OrRefuse, Refusal},
};

/// Every JVM reads this, however it is started.
const OPTIONS_VARIABLE: &str = "JAVA_TOOL_OPTIONS";
const STORE_FILE: &str = "java.jks";
/// Java's own default, which some programs pass. It hides nothing.
const PASSWORD: &str = "changeit";

const MAGIC: u32 = 0xfeed_feed;
const VERSION: u32 = 2;
const TRUSTED_CERTIFICATE: u32 = 2;
/// The format puts this text between the password and the entries in its checksum.
const CHECKSUM_SALT: &[u8] = b"Mighty Aphrodite";

/// The variables that have a JVM trust what the agent's other programs trust.
///
/// There are none where Java's own roots are enough: the proxy answers as no host, and the caller has added no root.
pub fn trust_variables(
    policy: &SandboxPolicy,
    ends_tls: bool,
) -> Result<Vec<(String, OsString)>, Refusal> {
    let is_needed = ends_tls || env::var_os("SSL_CERT_FILE").is_some();
    if !is_needed || !is_installed(&policy.environment) {
        return Ok(Vec::new());
    }
    let mut options = write_trust_store(&policy.layout.trust)
        .or_refuse(Code::ScratchUnusable, "write Java's trust store")?;
    if let Some(own) = policy.environment.get(OPTIONS_VARIABLE) {
        options = format!("{options} {own}");
    }
    Ok(vec![(OPTIONS_VARIABLE.to_owned(), options.into())])
}

/// Whether the agent, with this environment, finds a JVM.
fn is_installed(environment: &BTreeMap<String, String>) -> bool {
    let path = environment.get("PATH").map_or("", String::as_str);
    environment.contains_key("JAVA_HOME")
        || env::split_paths(path).any(|folder| folder.join("java").exists())
}

/// Writes the certificates of the trust folder's bundle as a key store beside it. Gives the option that names it.
fn write_trust_store(folder: &Path) -> io::Result<String> {
    let bundle = fs::read(folder.join(BUNDLE_FILE))?;
    let certificates: Vec<_> = CertificateDer::pem_slice_iter(&bundle).flatten().collect();
    let path = folder.join(STORE_FILE);
    fs::write(&path, key_store(&certificates).map_err(io::Error::other)?)?;
    Ok(java_property("javax.net.ssl.trustStore", &path))
}

/// The JKS format, which every version of Java reads.
fn key_store(certificates: &[CertificateDer]) -> Result<Vec<u8>, std::num::TryFromIntError> {
    let mut store = Vec::new();
    for number in [MAGIC, VERSION, certificates.len().try_into()?] {
        store.extend(number.to_be_bytes());
    }
    for (index, certificate) in certificates.iter().enumerate() {
        let alias = format!("root-{index}");
        store.extend(TRUSTED_CERTIFICATE.to_be_bytes());
        store.extend(u16::try_from(alias.len())?.to_be_bytes());
        store.extend(alias.as_bytes());
        // When the entry was made, in milliseconds.
        store.extend(0u64.to_be_bytes());
        store.extend(b"\0\x05X.509");
        store.extend(u32::try_from(certificate.len())?.to_be_bytes());
        store.extend(certificate.as_ref());
    }
    let mut checksum = Sha1::new();
    for unit in PASSWORD.encode_utf16() {
        checksum.update(unit.to_be_bytes());
    }
    checksum.update(CHECKSUM_SALT);
    checksum.update(&store);
    store.extend(checksum.finalize());
    Ok(store)
}
