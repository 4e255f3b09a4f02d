//! Working folders that outlive no owner for long, and their removal.
//!
//! A scratch folder is locked for as long as any process holds its descriptor. So one that can be locked has been
//! abandoned, however its owner died, and the next user of the parent folder sweeps it away.

use std::{
    ffi::{CStr, CString},
    fs::{self, DirBuilder, File, Permissions},
    io,
    os::{
        fd::{AsFd, BorrowedFd},
        unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt},
    },
    path::{Path, PathBuf},
};

use nix::{
    dir::Dir,
    errno::Errno,
    fcntl::{AT_FDCWD, OFlag, renameat},
    sys::stat::{FchmodatFlags, Mode, fchmod, fchmodat},
    unistd::{UnlinkatFlags, unlinkat},
};
use rayon::prelude::*;

/// Marks the folders that are ours to sweep, whatever else the parent holds. Nobody would type it.
const PREFIX: &str = "acpack.tmp.";
/// Folders nested deeper than this are moved to the top before removal, which bounds stack and descriptors.
const MAX_DEPTH: usize = 32;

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
        Ok(()) => {
            let held = folder.metadata()?.ino();
            Ok(fs::symlink_metadata(path)
                .is_ok_and(|named| named.ino() == held)
                .then_some(folder))
        }
        Err(fs::TryLockError::WouldBlock) => Ok(None),
        Err(fs::TryLockError::Error(error)) => Err(error),
    }
}

/// Removes the abandoned scratch folders in `parent`. One that resists is left for the next sweep.
pub fn sweep(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        if entry
            .file_name()
            .as_encoded_bytes()
            .starts_with(PREFIX.as_bytes())
            && let Ok(Some(_lock)) = claim(&entry.path())
        {
            let _ = remove_tree(&entry.path());
        }
    }
}

const FOLDER: OFlag = OFlag::O_DIRECTORY
    .union(OFlag::O_NOFOLLOW)
    .union(OFlag::O_CLOEXEC);

/// Removes whatever is at `path`, on all cores, whatever its modes and depth. It follows no link.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_encoded_bytes())?;
    Ok(remove(AT_FDCWD, &path, None, 0)?)
}

fn remove(
    parent: BorrowedFd,
    name: &CStr,
    top: Option<BorrowedFd>,
    depth: usize,
) -> nix::Result<()> {
    match remove_existing(parent, name, top, depth) {
        Err(Errno::ENOENT) => Ok(()),
        removed => removed,
    }
}

fn remove_existing(
    parent: BorrowedFd,
    name: &CStr,
    top: Option<BorrowedFd>,
    depth: usize,
) -> nix::Result<()> {
    match unlinkat(parent, name, UnlinkatFlags::NoRemoveDir) {
        Err(Errno::EISDIR | Errno::EPERM | Errno::EACCES) => {}
        unlinked => return unlinked,
    }
    let mut folder = Dir::openat(parent, name, FOLDER, Mode::empty()).or_else(|_| {
        fchmodat(parent, name, Mode::S_IRWXU, FchmodatFlags::NoFollowSymlink)?;
        Dir::openat(parent, name, FOLDER, Mode::empty())
    })?;
    fchmod(&folder, Mode::S_IRWXU)?;
    if let Some(top) = top.filter(|_| depth > MAX_DEPTH) {
        let unique = format!(".deep-{}", nix::sys::stat::fstat(&folder)?.st_ino);
        return renameat(parent, name, top, unique.as_str());
    }
    loop {
        let entries: Vec<_> = folder.iter().collect::<nix::Result<_>>()?;
        let names = entries
            .iter()
            .filter(|entry| ![c".", c".."].contains(&entry.file_name()));
        let (folders, files): (Vec<_>, Vec<_>) =
            names.partition(|entry| entry.file_type() == Some(nix::dir::Type::Directory));
        let here = folder.as_fd();
        let remove_child = |entry: &&nix::dir::Entry| {
            remove(here, entry.file_name(), top.or(Some(here)), depth + 1)
        };
        files.iter().try_for_each(remove_child)?;
        match folders.as_slice() {
            // Starts no thread, which a small tree does not repay and a process that will fork cannot have.
            [] | [_] => folders.iter().try_for_each(remove_child)?,
            _ => folders.par_iter().try_for_each(remove_child)?,
        }
        match unlinkat(parent, name, UnlinkatFlags::RemoveDir) {
            // Deep folders were moved here.
            Err(Errno::ENOTEMPTY) if depth == 0 && !folders.is_empty() => {}
            removed => return removed,
        }
    }
}

#[cfg(test)]
mod tests {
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
        let (abandoned, foreign) = (
            parent.path().join("acpack.tmp.dead"),
            parent.path().join("acpack-notes"),
        );
        fs::create_dir_all(abandoned.join("snapshot")).unwrap();
        fs::create_dir(&foreign).unwrap();
        sweep(parent.path());
        assert_eq!(
            (live.path().exists(), abandoned.exists(), foreign.exists()),
            (true, false, true)
        );
    }
}
