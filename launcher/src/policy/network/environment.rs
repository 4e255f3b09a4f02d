//! The variables that make the agent's programs use the proxy and trust it.

use std::{ffi::OsString, net::SocketAddr, path::Path};

/// The file in the trust folder for programs that take one file in place of their own roots.
pub const BUNDLE_FILE: &str = "bundle.pem";
/// The file in the trust folder for Node, which adds it to its own roots. It leaves out the system's roots, since
/// Node would spend tens of milliseconds on parsing them.
pub const EXTRA_ROOTS_FILE: &str = "extra.pem";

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
pub fn proxy_environment(proxy: SocketAddr, trust_folder: &Path) -> Vec<(&'static str, OsString)> {
    let mut variables = Vec::new();
    for name in PROXY_VARIABLES {
        variables.push((name, format!("http://{proxy}").into()));
    }
    for name in ["NO_PROXY", "no_proxy"] {
        variables.push((name, "localhost,127.0.0.1,::1,0.0.0.0".into()));
    }
    variables.push(("NODE_USE_ENV_PROXY", "1".into()));
    variables.push((
        "NODE_EXTRA_CA_CERTS",
        trust_folder.join(EXTRA_ROOTS_FILE).into(),
    ));
    for name in BUNDLE_VARIABLES {
        variables.push((name, trust_folder.join(BUNDLE_FILE).into()));
    }
    variables
}
