//! Working folders that are removed when their owner ends, or soon after if it was killed.
//!
//! A scratch folder is locked for as long as any process holds its descriptor. So one that can be locked has been
//! abandoned, however its owner died, and the next user of the parent folder sweeps it away.

use std::{
    fs::{self, DirBuilder, File, Permissions},
    io,
    os::{
        fd::{AsFd, BorrowedFd},
        unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt},
    },
    path::{Path, PathBuf},
};

use nix::{errno::Errno, sys::stat::Mode};

use crate::remove::FOLDER;
pub use crate::remove::remove_tree;

/// Marks the folders that are ours to sweep, whatever else the parent holds. Nobody would type it.
const PREFIX: &str = "acpack.tmp.";

/// A locked private folder, removed when dropped.
#[derive(Debug)]
pub struct Scratch {
    path: PathBuf,
    lock: File,
}

impl Scratch {
    pub fn create(parent: &Path) -> io::Result<Self> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(parent)?;
        loop {
            let mut builder = tempfile::Builder::new();
            let path = builder
                .prefix(PREFIX)
                .permissions(Permissions::from_mode(0o700))
                .tempdir_in(parent)?
                .keep();
            // A sweep may take the folder before it is locked. Then it is the sweep's to remove.
            if let Some(lock) = claim(&path)? {
                return Ok(Self { path, lock });
            }
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

/// The lock, for a child process to hold too.
impl AsFd for Scratch {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.lock.as_fd()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // What cannot be removed now is left for the next sweep.
        let _ = remove_tree(&self.path);
    }
}

/// Locks a folder, unless it is in use or gone.
pub fn claim(path: &Path) -> io::Result<Option<File>> {
    let folder = match nix::fcntl::open(path, FOLDER, Mode::empty()) {
        Err(Errno::ENOENT) => return Ok(None),
        opened => File::from(opened?),
    };
    match folder.try_lock() {
        Ok(()) => Ok(is_still_at(&folder, path)?.then_some(folder)),
        Err(fs::TryLockError::WouldBlock) => Ok(None),
        Err(fs::TryLockError::Error(error)) => Err(error),
    }
}

/// Whether `path` still names `locked`. It may have been removed, or given to another folder, before the lock was taken.
pub(crate) fn is_still_at(locked: &File, path: &Path) -> io::Result<bool> {
    let inode = locked.metadata()?.ino();
    Ok(fs::symlink_metadata(path).is_ok_and(|named| named.ino() == inode))
}

/// Each abandoned scratch folder in `parent`, with its lock, which is taken as the folder is reached.
pub fn abandoned(parent: &Path) -> impl Iterator<Item = (PathBuf, File)> {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    entries.filter_map(|entry| {
        let name = entry.file_name();
        if !name.as_encoded_bytes().starts_with(PREFIX.as_bytes()) {
            return None;
        }
        let lock = claim(&entry.path()).ok()??;
        Some((entry.path(), lock))
    })
}

/// Removes the abandoned scratch folders in `parent`. One that cannot be removed is left for the next sweep.
pub fn sweep(parent: &Path) {
    for (folder, _lock) in abandoned(parent) {
        let _ = remove_tree(&folder);
    }
}

#[cfg(test)]
mod tests {
    use nix::sys::stat::fchmod;

    use super::*;

    #[test]
    fn removal_copes_with_modes_depth_and_links() {
        let outer = tempfile::tempdir().unwrap();
        fs::write(outer.path().join("kept"), "kept").unwrap();
        let scratch = Scratch::create(outer.path()).unwrap();
        std::os::unix::fs::symlink(outer.path(), scratch.path().join("link")).unwrap();
        let mut folder = nix::fcntl::open(scratch.path(), FOLDER, Mode::empty()).unwrap();
        for _ in 0..3000 {
            nix::sys::stat::mkdirat(&folder, "deep", Mode::S_IRWXU).unwrap();
            let child = nix::fcntl::openat(&folder, "deep", FOLDER, Mode::empty()).unwrap();
            fchmod(std::mem::replace(&mut folder, child), Mode::S_IRUSR).unwrap();
        }
        drop(scratch);
        assert_eq!(fs::read_dir(outer.path()).unwrap().count(), 1);
        assert_eq!(fs::read(outer.path().join("kept")).unwrap(), b"kept");
    }

    #[test]
    fn a_sweep_takes_only_abandoned_scratch_folders() {
        let parent = tempfile::tempdir().unwrap();
        let live = Scratch::create(parent.path()).unwrap();
        let abandoned = parent.path().join("acpack.tmp.dead");
        let foreign = parent.path().join("acpack-notes");
        fs::create_dir_all(abandoned.join("snapshot")).unwrap();
        fs::create_dir(&foreign).unwrap();
        sweep(parent.path());
        assert_eq!(
            (live.path().exists(), abandoned.exists(), foreign.exists()),
            (true, false, true)
        );
    }
}
