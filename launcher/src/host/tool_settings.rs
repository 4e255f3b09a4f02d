//! Settings files that a tool looks for by itself, and fails on if they exist but cannot be read.
//!
//! They can hold tokens. So each is granted only while it says nothing of the user's, and the tool is otherwise kept
//! from finding it.

use std::path::{Path, PathBuf};

use super::{
    harmless_settings::{is_harmless_cargo_config, is_stock_maven_settings, is_stock_yarnrc},
    paths::{read_small_file, resolve},
};
use crate::policy::{ResolvedPath, Toolchain};

/// Where the system's git may keep its files.
pub const SYSTEM_FOLDERS: [&str; 3] = ["/etc", "/usr/etc", "/usr/local/etc"];
const SYSTEM_NPMRC: [&str; 2] = ["/usr/etc/npmrc", "/usr/local/etc/npmrc"];
/// Yarn looks for these in each folder above the workspace.
const INHERITED: [&str; 2] = [".npmrc", ".yarnrc.yml"];
const SYSTEM_MAVEN_SETTINGS: &str = "/etc/maven/settings.xml";

/// A file that tools look for in each folder above the workspace, and that they cannot be kept from finding.
struct Inherited {
    name: &'static str,
    is_harmless: fn(&str) -> bool,
}

#[rustfmt::skip]
const SCREENED: [Inherited; 4] = [
    Inherited { name: ".yarnrc", is_harmless: is_stock_yarnrc },
    Inherited { name: ".yarnrc.yml", is_harmless: is_stock_yarnrc },
    Inherited { name: ".cargo/config.toml", is_harmless: is_harmless_cargo_config },
    Inherited { name: ".cargo/config", is_harmless: is_harmless_cargo_config },
];

/// The files that must seem not to exist.
pub fn hidden(workspace: &Path, toolchains: &[Toolchain]) -> Vec<PathBuf> {
    let mut files: Vec<PathBuf> = SYSTEM_NPMRC.map(PathBuf::from).into();
    files.extend(beside(toolchains, "lib/node_modules", "etc/npmrc"));
    for folder in workspace.ancestors().skip(1) {
        files.extend(INHERITED.map(|name| folder.join(name)));
    }
    files.retain(|file| file.exists());
    files
}

/// What becomes of the files that cannot be hidden.
#[derive(Default)]
pub struct Screened {
    /// The harmless files, as the needs of a toolchain.
    pub stock: Toolchain,
    pub has_closed_maven_settings: bool,
}

pub fn screen(workspace: &Path, toolchains: &[Toolchain]) -> Screened {
    let mut found = Screened::default();
    for folder in workspace.ancestors().skip(1) {
        for Inherited { name, is_harmless } in SCREENED {
            if let Some(file) = judge(&folder.join(name), is_harmless) {
                found.stock.needs.push(file);
            }
        }
    }
    // Git opens this file without asking whether it exists. It holds only patterns and attributes.
    for folder in SYSTEM_FOLDERS {
        let file = Path::new(folder).join("gitattributes");
        if file.is_file()
            && let Ok(resolved) = resolve(&file)
        {
            found.stock.needs.push(resolved);
        }
    }
    let mut maven_files = beside(toolchains, "conf/logging", "conf/settings.xml");
    maven_files.push(SYSTEM_MAVEN_SETTINGS.into());
    for file in maven_files {
        if let Some(stock) = judge(&file, is_stock_maven_settings) {
            found.stock.needs.push(stock);
        } else if file.exists() {
            found.has_closed_maven_settings = true;
        }
    }
    found
}

/// The file to grant, if its text is harmless. A link is never followed, since an agent that has a folder above the
/// workspace could point it at any file.
fn judge(file: &Path, is_harmless: fn(&str) -> bool) -> Option<ResolvedPath> {
    if !is_harmless(&read_small_file(file)?) {
        return None;
    }
    resolve(file).ok().filter(|found| found.links.is_empty())
}

/// The path `file` in each installation that has the folder `part`. Both start at its root.
fn beside(toolchains: &[Toolchain], part: &str, file: &str) -> Vec<PathBuf> {
    let depth = Path::new(part).iter().count();
    let mut files = Vec::new();
    for need in toolchains.iter().flat_map(|toolchain| &toolchain.needs) {
        if need.path.ends_with(part)
            && let Some(root) = need.path.ancestors().nth(depth)
        {
            files.push(root.join(file));
        }
    }
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_of_64_kibibytes_stays_closed() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().canonicalize().unwrap().join(".yarnrc");
        for (length, is_granted) in [((64 << 10) - 1, true), (64 << 10, false)] {
            std::fs::write(&file, "\n".repeat(length)).unwrap();
            assert_eq!(judge(&file, is_stock_yarnrc).is_some(), is_granted);
        }
    }
}
