//! Which descriptors the agent's processes hold now.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::super::processes::descendants;

/// Each one's link in `/proc`, with what the link says: a path, or a name such as `socket:[7]`.
pub fn holdings() -> impl Iterator<Item = (PathBuf, PathBuf)> {
    let tables = descendants()
        .into_iter()
        .filter_map(|pid| fs::read_dir(format!("/proc/{pid}/fd")).ok());
    tables
        .flatten()
        .flatten()
        .filter_map(|entry| Some((entry.path(), entry.path().read_link().ok()?)))
}

/// What the kernel tells of a descriptor, given its link in `/proc`.
pub fn details(link: &Path) -> Option<String> {
    fs::read_to_string(
        link.parent()?
            .with_file_name("fdinfo")
            .join(link.file_name()?),
    )
    .ok()
}
