//! Removes a tree of files that an untrusted program may have made.

use std::{
    ffi::{CStr, CString},
    io,
    os::fd::{AsFd, BorrowedFd},
    path::Path,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use nix::{
    dir::{Dir, Entry, Type},
    errno::Errno,
    fcntl::{AT_FDCWD, OFlag, renameat},
    sys::stat::{FchmodatFlags, Mode, fchmod, fchmodat, fstat},
    unistd::{UnlinkatFlags, unlinkat},
};
use rayon::prelude::*;

/// Folders nested deeper than this are moved to the top before removal, which bounds stack and descriptors.
const MAX_DEPTH: usize = 32;
/// A tree of up to this many entries is removed on one thread.
const SMALL_TREE: usize = 100;
/// The flags that open a folder, and refuse a link to one.
pub(crate) const FOLDER: OFlag = OFlag::O_DIRECTORY
    .union(OFlag::O_NOFOLLOW)
    .union(OFlag::O_CLOEXEC);

/// Removes whatever is at `path`, on all cores, whatever its modes and depth. It follows no link.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_encoded_bytes())?;
    let progress = Progress {
        top: None,
        depth: 0,
        listed: &AtomicUsize::new(0),
    };
    Ok(remove(AT_FDCWD, &path, progress)?)
}

/// How far a removal has come when it reaches an entry.
#[derive(Clone, Copy)]
struct Progress<'a> {
    /// The outermost folder that is being removed.
    top: Option<BorrowedFd<'a>>,
    /// How many folders lead from there down to the entry.
    depth: usize,
    /// How many entries the whole removal has come upon.
    listed: &'a AtomicUsize,
}

fn remove(parent: BorrowedFd, name: &CStr, progress: Progress) -> nix::Result<()> {
    match remove_existing(parent, name, progress) {
        Err(Errno::ENOENT) => Ok(()),
        removed => removed,
    }
}

fn remove_existing(parent: BorrowedFd, name: &CStr, progress: Progress) -> nix::Result<()> {
    let Progress { top, depth, listed } = progress;
    match unlinkat(parent, name, UnlinkatFlags::NoRemoveDir) {
        // These errors may mean that the entry is a folder.
        Err(Errno::EISDIR | Errno::EPERM | Errno::EACCES) => {}
        unlinked => return unlinked,
    }
    let mut folder = open_for_emptying(parent, name)?;
    if depth > MAX_DEPTH
        && let Some(top) = top
    {
        let unique = format!(".deep-{}", fstat(&folder)?.st_ino);
        return renameat(parent, name, top, unique.as_str());
    }
    loop {
        let entries: Vec<Entry> = folder.iter().collect::<nix::Result<_>>()?;
        let children = entries
            .iter()
            .filter(|entry| ![c".", c".."].contains(&entry.file_name()));
        let (folders, files): (Vec<_>, Vec<_>) =
            children.partition(|entry| entry.file_type() == Some(Type::Directory));
        let here = folder.as_fd();
        let beneath = Progress {
            top: top.or(Some(here)),
            depth: depth + 1,
            listed,
        };
        let remove_child = |entry: &&Entry| remove(here, entry.file_name(), beneath);
        files.iter().try_for_each(remove_child)?;
        listed.fetch_add(folders.len() + files.len(), Relaxed);
        for (index, child) in folders.iter().enumerate() {
            let remaining = &folders[index..];
            // Threads are not worth starting for a small tree, and a process that will fork must not have any.
            if remaining.len() > 1 && listed.load(Relaxed) > SMALL_TREE {
                remaining.par_iter().try_for_each(remove_child)?;
                break;
            }
            remove_child(child)?;
        }
        match unlinkat(parent, name, UnlinkatFlags::RemoveDir) {
            // Folders deeper than the limit were moved here, so another round must remove them.
            Err(Errno::ENOTEMPTY) if depth == 0 && !folders.is_empty() => {}
            removed => return removed,
        }
    }
}

/// Opens a folder, and gives its owner the permissions to list it and to remove its entries.
fn open_for_emptying(parent: BorrowedFd, name: &CStr) -> nix::Result<Dir> {
    let folder = match Dir::openat(parent, name, FOLDER, Mode::empty()) {
        Ok(folder) => folder,
        Err(_) => {
            fchmodat(parent, name, Mode::S_IRWXU, FchmodatFlags::NoFollowSymlink)?;
            Dir::openat(parent, name, FOLDER, Mode::empty())?
        }
    };
    fchmod(&folder, Mode::S_IRWXU)?;
    Ok(folder)
}
