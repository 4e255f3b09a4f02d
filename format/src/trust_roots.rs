//! Where this machine keeps the root certificates for TLS. Each function gives PEM text, unparsed.
//!
//! A launch reads only [`system_bundle`] and [`user_bundle`], which are one file each.

use std::{env, fs, io, path::PathBuf};

/// Where the various systems keep all their roots in one file.
const SYSTEM_BUNDLES: [&str; 8] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
    "/etc/pki/tls/cacert.pem",
    "/opt/etc/ssl/certs/ca-certificates.crt",
    "/etc/ssl/certs/cacert.pem",
];

/// Where the various systems keep one file for each root.
const SYSTEM_FOLDERS: [&str; 3] = [
    "/etc/ssl/certs",
    "/etc/pki/tls/certs",
    "/etc/security/certificates",
];

#[derive(Debug, thiserror::Error)]
#[error("cannot read SSL_CERT_FILE {path:?}: {cause}; correct or unset it")]
pub struct UnreadableBundle {
    path: PathBuf,
    cause: io::Error,
}

/// The first of the system's bundles that can be read. It is empty if the system has none.
pub fn system_bundle() -> Vec<u8> {
    SYSTEM_BUNDLES
        .iter()
        .find_map(|path| fs::read(path).ok())
        .unwrap_or_default()
}

/// The file that `SSL_CERT_FILE` names. It is empty if the variable is unset or empty.
pub fn user_bundle() -> Result<Vec<u8>, UnreadableBundle> {
    let path = PathBuf::from(env::var_os("SSL_CERT_FILE").unwrap_or_default());
    if path.as_os_str().is_empty() {
        return Ok(Vec::new());
    }
    fs::read(&path).map_err(|cause| UnreadableBundle { path, cause })
}

/// Each readable file in `SSL_CERT_DIR` and in the system's folders of roots.
///
/// This opens hundreds of files, so it is for `pack` and not for a launch.
pub fn files_in_folders() -> Vec<Vec<u8>> {
    let mut folders = Vec::from(SYSTEM_FOLDERS.map(PathBuf::from));
    if let Some(folder) = env::var_os("SSL_CERT_DIR") {
        folders.push(folder.into());
    }
    let mut files = Vec::new();
    for folder in folders {
        let Ok(entries) = fs::read_dir(folder) else {
            continue;
        };
        for entry in entries.flatten() {
            if let Ok(pem) = fs::read(entry.path()) {
                files.push(pem);
            }
        }
    }
    files
}
