//! Which descriptors the agent's processes hold now.

use std::{fs, path::PathBuf};

use super::super::processes::descendants;

/// Each one's link in `/proc`, with what the link says: a path, or a name such as `socket:[7]`.
pub fn holdings() -> impl Iterator<Item = (PathBuf, PathBuf)> {
    let tables = descendants().into_iter().filter_map(|pid| fs::read_dir(format!("/proc/{pid}/fd")).ok());
    tables.flatten().flatten().filter_map(|entry| Some((entry.path(), entry.path().read_link().ok()?)))
}
