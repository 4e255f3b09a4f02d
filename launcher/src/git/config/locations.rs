//! Where git looks for the user's and the system's files.

use std::{
    env,
    path::{Path, PathBuf},
};

use super::setting::is_true;
use crate::git::files::as_path;

/// The folder of the user's default `ignore` and `attributes` files.
pub fn user_folder(home: &Path) -> PathBuf {
    match env::var_os("XDG_CONFIG_HOME") {
        Some(base) if !base.is_empty() => Path::new(&base).join("git"),
        _ => home.join(".config/git"),
    }
}

/// The user's own files, in the order in which git reads them.
pub fn global_files(home: &Path) -> Vec<PathBuf> {
    match env::var_os("GIT_CONFIG_GLOBAL") {
        Some(file) => vec![file.into()],
        None => vec![user_folder(home).join("config"), home.join(".gitconfig")],
    }
}

/// The system's files, unless the user has turned them off.
pub struct SystemFiles {
    pub config: Option<PathBuf>,
    pub attributes: Option<PathBuf>,
}

pub fn system_files() -> SystemFiles {
    let is_on = |switch| env::var_os(switch).is_none_or(|value| !is_true(value.as_encoded_bytes()));
    // A git that was installed under a prefix of its own, as by Homebrew or conda, keeps its files there.
    let search_path = env::var_os("PATH").unwrap_or_default();
    let programs = env::split_paths(&search_path)
        .find(|folder| folder.is_absolute() && folder.join("git").is_file());
    let file = |name: &str| {
        if let Some(folder) = &programs {
            let own = folder.with_file_name("etc").join(name);
            if own.is_file() {
                return own;
            }
        }
        Path::new("/etc").join(name)
    };
    let config = env::var_os("GIT_CONFIG_SYSTEM").map_or_else(|| file("gitconfig"), PathBuf::from);
    SystemFiles {
        config: is_on("GIT_CONFIG_NOSYSTEM").then_some(config),
        attributes: is_on("GIT_ATTR_NOSYSTEM").then(|| file("gitattributes")),
    }
}

pub fn expand_home(value: &[u8], home: &Path) -> PathBuf {
    let path = as_path(value);
    match path.strip_prefix("~") {
        Ok(rest) => home.join(rest),
        Err(_) => path.to_owned(),
    }
}
