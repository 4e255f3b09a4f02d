//! The files in which Docker and Podman keep logins.

use std::{env, path::PathBuf};

const PODMAN_FILE: &str = "containers/auth.json";

/// A file that the user names for Podman comes first, and takes the place of Podman's usual ones.
pub fn in_order() -> Vec<PathBuf> {
    let docker = folder("DOCKER_CONFIG", ".docker").map(|folder| folder.join("config.json"));
    let files = match variable("REGISTRY_AUTH_FILE") {
        Some(named) => vec![Some(named), docker],
        None => vec![
            docker,
            podman_session_file(),
            folder("XDG_CONFIG_HOME", ".config").map(|folder| folder.join(PODMAN_FILE)),
        ],
    };
    files.into_iter().flatten().collect()
}

/// The file that `podman login` writes on Linux.
fn podman_session_file() -> Option<PathBuf> {
    let file = match variable("XDG_RUNTIME_DIR") {
        Some(folder) => folder.join(PODMAN_FILE),
        None => format!("/run/containers/{}/auth.json", nix::unistd::getuid()).into(),
    };
    // The folder may be closed to this user, who then has no login in it.
    file.exists().then_some(file)
}

/// The folder that the variable names, or else the one in the home folder.
fn folder(name: &str, in_home: &str) -> Option<PathBuf> {
    variable(name).or_else(|| Some(env::home_dir()?.join(in_home)))
}

fn variable(name: &str) -> Option<PathBuf> {
    match env::var_os(name) {
        Some(value) if !value.is_empty() => Some(value.into()),
        _ => None,
    }
}
