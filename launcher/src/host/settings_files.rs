//! Where settings are read from, and where they would be if somebody made them.

use std::{
    env, fs,
    path::{self, Path, PathBuf},
};

use acpack_format::locations::xdg;

use super::paths::{MAX_LINKS, resolve};
use crate::policy::{Link, ResolvedPath, TrustedFolder};

const FILE_NAME: &str = "settings.toml";

/// A user without a home has no default file.
pub fn default_settings_file() -> Option<PathBuf> {
    let folder = xdg("XDG_CONFIG_HOME", ".config").ok()?;
    Some(folder.join(FILE_NAME))
}

/// Each file that this launch or a later one may take its settings from. `named` is that of `--settings`.
pub fn settings_files(named: Option<&Path>) -> Vec<TrustedFolder> {
    // An editor that the desktop starts often lacks the shell's XDG_CONFIG_HOME, and then reads this one.
    let in_home = env::home_dir().map(|home| home.join(".config/acpack").join(FILE_NAME));
    let named = named.and_then(|path| path::absolute(path).ok());
    let mut paths: Vec<PathBuf> = [named, default_settings_file(), in_home]
        .into_iter()
        .flatten()
        .filter(|path| path.is_absolute())
        .collect();
    paths.dedup();

    let mut files = Vec::new();
    for path in paths {
        let mut resolved = ResolvedPath::default();
        follow_as_if_present(&mut resolved, &path);
        files.push(TrustedFolder {
            name: "the settings file",
            resolved: with_true_spelling(resolved),
        });
    }
    files
}

/// Follows the links on `path`, dangling ones too, and takes each missing name for a folder that may yet be made.
fn follow_as_if_present(resolved: &mut ResolvedPath, path: &Path) {
    for component in path.components() {
        if component == path::Component::ParentDir {
            resolved.path.pop();
            continue;
        }
        resolved.path.push(component);
        if resolved.links.len() < MAX_LINKS
            && let Ok(target) = fs::read_link(&resolved.path)
        {
            resolved.links.push(Link {
                location: resolved.path.clone(),
                target: target.clone(),
            });
            resolved.path.pop();
            follow_as_if_present(resolved, &target);
        }
    }
}

/// Grants are compared by their spelling on disk, which on macOS may differ in case from what was typed.
fn with_true_spelling(mut resolved: ResolvedPath) -> ResolvedPath {
    if cfg!(target_os = "macos") {
        resolved.path = respell(&resolved.path);
        for link in &mut resolved.links {
            link.location = respell(&link.location);
        }
    }
    resolved
}

/// `path`, with the part of its folder that exists spelled as it is on disk.
fn respell(path: &Path) -> PathBuf {
    for folder in path.ancestors().skip(1) {
        if let Ok(resolved) = resolve(folder)
            && let Ok(rest) = path.strip_prefix(folder)
        {
            return resolved.path.join(rest);
        }
    }
    path.to_owned()
}
