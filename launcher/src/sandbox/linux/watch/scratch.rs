//! The space that a launch takes outside the caller's folders.

use std::{
    collections::HashSet,
    fs::{self, File, Metadata},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use rustix::fs::{StatVfs, fstatvfs, statvfs};
use walkdir::WalkDir;

use super::tree::Tree;
use crate::policy::{Access, Origin, SandboxPolicy};

/// What each file or folder counts for beyond its content, so that empty ones cannot pile up without end.
const ENTRY_BYTES: u64 = 1024;
/// In the mode of a link in `/proc/PID/fd`, this says that the file is open for writing.
const OWNER_WRITES: u32 = 0o200;

pub struct Scratch {
    folders: Vec<PathBuf>,
    /// The state folder can lie in a container's private `/tmp`, and holds what is not scratch.
    state: PathBuf,
    private_mounts: Vec<PathBuf>,
    /// Empty until they have been reached through one of the agent's processes.
    open_mounts: Vec<File>,
}

/// A sum in which each file counts once, however many names it has.
#[derive(Default)]
struct Total {
    bytes: u64,
    seen: HashSet<(u64, u64)>,
}

impl Total {
    /// Tells whether the file is new.
    fn add(&mut self, file: &Metadata) -> bool {
        let is_new = self.seen.insert((file.dev(), file.ino()));
        if is_new {
            self.bytes += file.blocks() * 512 + ENTRY_BYTES;
        }
        is_new
    }
}

impl Scratch {
    pub fn of(policy: &SandboxPolicy) -> Self {
        let layout = &policy.layout;
        let mut folders = vec![
            layout.private.clone(),
            layout.home.clone(),
            layout.handed_in.clone(),
        ];
        for grant in &policy.grants {
            if grant.origin == Origin::Private && grant.access == Access::Write {
                folders.push(grant.path.clone());
            }
        }
        folders.sort();
        folders.dedup();
        Self {
            folders,
            state: layout.state().to_owned(),
            private_mounts: policy.private_mounts.clone(),
            open_mounts: Vec::new(),
        }
    }

    /// How full each folder's file system is. It is quick, and rises by at least as much as the folder does.
    pub fn fill_levels(&self) -> Vec<u64> {
        let level = |folder: &PathBuf| statvfs(folder).map_or(0, |system| bytes_used(&system));
        self.folders.iter().map(level).collect()
    }

    /// The bytes in the folders. It looks at every file, but stops past `allowed`.
    pub fn in_folders(&self, allowed: u64) -> u64 {
        let mut total = Total::default();
        for folder in &self.folders {
            let mut entries = WalkDir::new(folder).follow_root_links(false).into_iter();
            while let Some(entry) = entries.next() {
                // The agent may have removed it since.
                let Ok(entry) = entry else { continue };
                let Ok(file) = entry.metadata() else { continue };
                let is_new = total.add(&file);
                if entry.file_type().is_dir() && (!is_new || entry.path() == self.state) {
                    entries.skip_current_dir();
                }
                if total.bytes > allowed {
                    return total.bytes;
                }
            }
        }
        total.bytes
    }

    /// The bytes in the private mounts, and in files that have no name.
    pub fn elsewhere(&mut self, tree: &Tree) -> u64 {
        self.reach_mounts(tree);
        let mut in_mounts = 0;
        let mut devices = Vec::new();
        for mount in &self.open_mounts {
            if let (Ok(system), Ok(root)) = (fstatvfs(mount), mount.metadata()) {
                in_mounts += bytes_used(&system);
                devices.push(root.dev());
            }
        }
        let mut nameless = Total::default();
        for process in &tree.processes {
            let descriptors = fs::read_dir(format!("/proc/{}/fd", process.thread));
            for descriptor in descriptors.into_iter().flatten().flatten() {
                let link = descriptor.path();
                if let Some(file) = self.nameless_file(&link)
                    && !devices.contains(&file.dev())
                {
                    nameless.add(&file);
                }
            }
        }
        in_mounts + nameless.bytes
    }

    fn reach_mounts(&mut self, tree: &Tree) {
        for process in &tree.processes {
            if self.open_mounts.len() == self.private_mounts.len() {
                return;
            }
            let open = |mount: &PathBuf| {
                File::open(format!("/proc/{}/root{}", process.pid, mount.display()))
            };
            let opened: Result<_, _> = self.private_mounts.iter().map(open).collect();
            self.open_mounts = opened.unwrap_or_default();
        }
    }

    /// The deleted file behind `link`, unless it was the caller's and the agent only reads it.
    fn nameless_file(&self, link: &Path) -> Option<Metadata> {
        let former_path = fs::read_link(link).ok()?;
        let text = former_path.as_os_str().as_encoded_bytes();
        if !text.ends_with(b" (deleted)") {
            return None;
        }
        let mut folders = self.folders.iter();
        let is_agents = text.starts_with(b"/memfd:")
            || folders.any(|folder| former_path.starts_with(folder))
            || link.symlink_metadata().ok()?.mode() & OWNER_WRITES != 0;
        let file = link.metadata().ok()?;
        (is_agents && file.nlink() == 0).then_some(file)
    }
}

fn bytes_used(system: &StatVfs) -> u64 {
    let blocks = system.f_blocks.saturating_sub(system.f_bfree);
    let entries = system.f_files.saturating_sub(system.f_ffree);
    blocks * system.f_frsize + entries * ENTRY_BYTES
}
