//! Which descriptors the agent's processes hold now.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use nix::fcntl::readlinkat;
use rustix::process::Pid;

use crate::sandbox::linux::processes::descendants;

pub struct AgentDescriptor {
    /// The descriptor's link in `/proc`.
    pub link: PathBuf,
    /// What the link says: a path, or a name such as `socket:[7]`.
    pub object: PathBuf,
}

/// Skips the processes and descriptors that go away during the search.
pub fn agent_descriptors() -> impl Iterator<Item = AgentDescriptor> {
    descendants()
        .into_iter()
        .filter_map(descriptors_of)
        .flatten()
}

fn descriptors_of(process: Pid) -> Option<impl Iterator<Item = AgentDescriptor>> {
    let path = format!("/proc/{process}/fd");
    let table = File::open(&path).ok()?;
    let entries = fs::read_dir(path).ok()?;
    Some(entries.filter_map(move |entry| {
        let entry = entry.ok()?;
        // Most of a link's cost would be that of finding the table again.
        let object = readlinkat(&table, entry.file_name().as_os_str()).ok()?;
        Some(AgentDescriptor {
            link: entry.path(),
            object: object.into(),
        })
    }))
}

/// What the kernel tells of a descriptor, given its link in `/proc`.
pub fn read_fdinfo(link: &Path) -> Option<String> {
    let folder = link.parent()?.with_file_name("fdinfo");
    fs::read_to_string(folder.join(link.file_name()?)).ok()
}
