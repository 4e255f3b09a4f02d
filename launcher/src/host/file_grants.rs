//! Noticing that a granted file has been replaced.
//!
//! Landlock binds a grant of one file to its inode. When an editor saves by renaming a new file over it, the grant
//! stays with the old one, and the agent would be left with a puzzling error or stale text.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::Duration,
};

use crate::{
    notice::{Area, Notice},
    policy::{Origin, SandboxPolicy},
};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The single files that the caller granted and that are still the same.
pub struct FileGrants(Vec<GrantedFile>);

struct GrantedFile {
    path: PathBuf,
    inode: u64,
}

impl FileGrants {
    pub fn of(policy: &SandboxPolicy) -> Self {
        let is_bound_to_inodes = policy.mode.landlock_abi().is_some();
        let mut files = Vec::new();
        for grant in &policy.grants {
            let is_callers = matches!(grant.origin, Origin::AllowRead | Origin::AllowWrite);
            if is_bound_to_inodes
                && is_callers
                && let Some(inode) = inode_of_file(&grant.path)
            {
                files.push(GrantedFile {
                    path: grant.path.clone(),
                    inode,
                });
            }
        }
        Self(files)
    }

    /// How long to wait between calls of [`Self::take_replaced`].
    pub fn poll_interval(&self) -> Duration {
        if self.0.is_empty() {
            Duration::MAX
        } else {
            POLL_INTERVAL
        }
    }

    /// One notice for each file that has been replaced since the last call.
    pub fn take_replaced(&mut self) -> Vec<Notice> {
        let reason =
            "it was replaced, and the grant stays with the old file; grant its folder instead";
        let replaced = self
            .0
            .extract_if(.., |file| inode_of_file(&file.path) != Some(file.inode));
        replaced
            .map(|file| Notice::denial(Area::File, file.path.display(), reason))
            .collect()
    }
}

fn inode_of_file(path: &Path) -> Option<u64> {
    let status = fs::symlink_metadata(path).ok()?;
    if status.is_dir() {
        None
    } else {
        Some(status.ino())
    }
}
