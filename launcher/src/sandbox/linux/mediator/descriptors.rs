//! Which descriptors the agent's processes hold now.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::sandbox::linux::processes::descendants;

pub struct AgentDescriptor {
    /// The descriptor's link in `/proc`.
    pub link: PathBuf,
    /// What the link says: a path, or a name such as `socket:[7]`.
    pub object: PathBuf,
}

/// Skips the processes and descriptors that go away during the search.
pub fn agent_descriptors() -> impl Iterator<Item = AgentDescriptor> {
    let tables = descendants()
        .into_iter()
        .filter_map(|pid| fs::read_dir(format!("/proc/{pid}/fd")).ok());
    tables.flatten().filter_map(|entry| {
        let link = entry.ok()?.path();
        let object = link.read_link().ok()?;
        Some(AgentDescriptor { link, object })
    })
}

/// What the kernel tells of a descriptor, given its link in `/proc`.
pub fn read_fdinfo(link: &Path) -> Option<String> {
    let folder = link.parent()?.with_file_name("fdinfo");
    fs::read_to_string(folder.join(link.file_name()?)).ok()
}
