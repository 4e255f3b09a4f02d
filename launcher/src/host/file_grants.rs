//! Says so when a granted file is replaced.
//!
//! Landlock binds a grant of one file to its inode. When an editor saves by renaming a new file over it, the grant stays
//! with the old one, and the agent would be left with a puzzling error or stale text.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::Duration,
};

use crate::notice::{Area, Notice};
use crate::policy::{Mode, Origin, Policy};

pub struct FileGrants(Vec<(PathBuf, u64)>);

fn inode(path: &Path) -> Option<u64> {
    fs::symlink_metadata(path)
        .ok()
        .filter(|found| !found.is_dir())
        .map(|found| found.ino())
}

impl FileGrants {
    pub fn of(policy: &Policy) -> Self {
        let by_inode = matches!(policy.mode, Mode::Namespaces { .. } | Mode::Landlock { .. });
        let grants = policy.grants.iter().filter(|_| by_inode);
        let named =
            grants.filter(|grant| matches!(grant.origin, Origin::AllowRead | Origin::AllowWrite));
        Self(
            named
                .filter_map(|grant| Some((grant.path.clone(), inode(&grant.path)?)))
                .collect(),
        )
    }

    /// How long to wait between looks.
    pub fn interval(&self) -> Duration {
        if self.0.is_empty() {
            Duration::MAX
        } else {
            Duration::from_millis(100)
        }
    }

    pub fn replaced(&mut self) -> Vec<Notice> {
        let reason =
            "it was replaced, and the grant stays with the old file; grant its folder instead";
        let replaced = self
            .0
            .extract_if(.., |(path, granted)| inode(path) != Some(*granted));
        replaced
            .map(|(path, _)| Notice::denial(Area::File, path.display(), reason))
            .collect()
    }
}
