//! Compares a tree of files with a closure: names, kinds, modes, sizes and links. The verifier hashes the bytes.

use std::{
    fs::File,
    io,
    os::{
        fd::BorrowedFd,
        unix::fs::{FileExt, MetadataExt},
    },
};

use nix::{
    dir::Dir,
    fcntl::{OFlag, openat, readlinkat},
    sys::stat::Mode,
};
use rayon::prelude::*;

use crate::{
    closure::{Closure, FileEntry, Link},
    error::{PackError, reading},
    remove::FOLDER,
    tree::Tree,
};

/// The tree may hold a FIFO or a link to a device, so opening must neither block nor follow a link.
const READ: OFlag = OFlag::O_NONBLOCK
    .union(OFlag::O_NOFOLLOW)
    .union(OFlag::O_NOCTTY)
    .union(OFlag::O_CLOEXEC);
/// The folders that one worker lists in a row.
const RUN_FOLDERS: usize = 64;
const MODE_BITS: u32 = 0o7777;
const OWNER_BITS: u32 = 0o700;
/// A new folder takes this bit from its parent, as in a Kubernetes volume with `fsGroup`.
const SET_GROUP_ID: u32 = 0o2000;

/// A folder that the closure's paths imply.
struct Folder<'a> {
    /// Empty at the top.
    path: &'a str,
    /// The files, links and folders directly in it.
    names: Vec<&'a str>,
}

/// Reads the part of `file` that starts at `offset`, once all else about the file is as the closure says.
pub(crate) fn read<'a>(
    tree: &mut Tree<'a>,
    file: &'a FileEntry,
    offset: u64,
    bytes: &mut [u8],
) -> Result<(), PackError> {
    let path = file.path.as_ref();
    let opened = open(tree, file).map_err(reading(path))?;
    let found = opened.metadata().map_err(reading(path))?;
    let mode = found.mode() & MODE_BITS;
    let full_mode = if file.executable { 0o755 } else { 0o644 };
    let problem = if !found.is_file() {
        "is not a file".to_owned()
    } else if found.len() != file.size {
        format!("has {} bytes, not {}", found.len(), file.size)
    } else if !is_masked_form(mode, full_mode) {
        format!("has the mode {mode:o}")
    } else if found.nlink() != 1 {
        // The other name could lie in a folder that an agent may write.
        "has a hard link elsewhere".to_owned()
    } else {
        return opened.read_exact_at(bytes, offset).map_err(reading(path));
    };
    Err(PackError::Damaged(format!("{} {problem}", file.path)))
}

fn open<'a>(tree: &mut Tree<'a>, file: &'a FileEntry) -> io::Result<File> {
    let (folder, name) = file.path.split();
    Ok(openat(tree.enter(folder)?, name, READ, Mode::empty())?.into())
}

/// Whether `mode` is `full_mode` under some umask that spares the owner.
fn is_masked_form(mode: u32, full_mode: u32) -> bool {
    mode & !full_mode == 0 && mode & OWNER_BITS == full_mode & OWNER_BITS
}

/// Checks that each folder holds the closure's names and no other, and that each link has its target.
pub(crate) fn check_shape(closure: &Closure, root: BorrowedFd) -> Result<(), PackError> {
    let check_run = |run: &[Folder]| {
        let mut tree = Tree::existing(root);
        run.iter()
            .try_for_each(|folder| check_folder(&mut tree, folder))
    };
    let folders = folders(closure);
    if folders.len() <= RUN_FOLDERS {
        // One run is checked in less time than threads take to start.
        check_run(&folders)?;
    } else {
        folders.par_chunks(RUN_FOLDERS).try_for_each(check_run)?;
    }
    let mut tree = Tree::existing(root);
    for link in closure.links() {
        check_link(&mut tree, link)?;
    }
    Ok(())
}

fn check_folder<'a>(tree: &mut Tree<'a>, folder: &Folder<'a>) -> Result<(), PackError> {
    let path = if folder.path.is_empty() {
        "."
    } else {
        folder.path
    };
    let (mode, found) = list(tree, path).map_err(reading(path.as_ref()))?;
    if !is_masked_form(mode & !SET_GROUP_ID, 0o755) {
        return Err(PackError::Damaged(format!("{path} has the mode {mode:o}")));
    }
    // Each of the closure's names is opened, so a folder with no more names than those has no other.
    if found.len() <= folder.names.len() {
        return Ok(());
    }
    let mut expected = folder.names.clone();
    expected.sort_unstable();
    let extra = found
        .iter()
        .find(|name| expected.binary_search(&name.as_str()).is_err());
    Err(PackError::Damaged(format!(
        "{:?} does not belong in {path}",
        extra.map_or("a name", String::as_str)
    )))
}

/// The mode of a folder, and the names in it.
fn list<'a>(tree: &mut Tree<'a>, path: &'a str) -> io::Result<(u32, Vec<String>)> {
    let (parent, name) = path.rsplit_once('/').unwrap_or(("", path));
    let folder = File::from(openat(tree.enter(parent)?, name, FOLDER, Mode::empty())?);
    let mode = folder.metadata()?.mode() & MODE_BITS;
    let mut names = Vec::new();
    for entry in Dir::from_fd(folder.into())? {
        let entry = entry?;
        if ![c".", c".."].contains(&entry.file_name()) {
            names.push(entry.file_name().to_string_lossy().into_owned());
        }
    }
    Ok((mode, names))
}

fn check_link<'a>(tree: &mut Tree<'a>, link: &'a Link) -> Result<(), PackError> {
    let (folder, name) = link.path.split();
    let path = link.path.as_ref();
    let folder = tree.enter(folder).map_err(reading(path))?;
    let target = readlinkat(folder, name).map_err(|errno| reading(path)(errno.into()))?;
    if target != *link.target {
        return Err(PackError::Damaged(format!(
            "{} leads to {target:?}, not to {:?}",
            link.path, link.target
        )));
    }
    Ok(())
}

/// Every folder of the closure. The paths beneath a folder are neighbours, since the closure is sorted.
fn folders(closure: &Closure) -> Vec<Folder<'_>> {
    let mut folders = vec![Folder {
        path: "",
        names: Vec::new(),
    }];
    // The indexes of the folders that lead to the current entry, the top first.
    let mut above = vec![0];
    for entry in closure.entries() {
        let path = entry.path().as_str();
        let holds_entry = |index: &usize| {
            let rest = path.strip_prefix(folders[*index].path);
            rest.is_some_and(|rest| rest.starts_with('/'))
        };
        while above.len() > 1 && !above.last().is_some_and(holds_entry) {
            above.pop();
        }
        let mut parent = above[above.len() - 1];
        let mut start = match folders[parent].path {
            "" => 0,
            folder => folder.len() + 1,
        };
        while let Some(length) = path[start..].find('/') {
            let end = start + length;
            folders[parent].names.push(&path[start..end]);
            parent = folders.len();
            above.push(parent);
            folders.push(Folder {
                path: &path[..end],
                names: Vec::new(),
            });
            start = end + 1;
        }
        folders[parent].names.push(&path[start..]);
    }
    folders
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use super::*;
    use crate::{closure::Entry, digest::Digest};

    #[test]
    fn random_trees_give_each_folder_once_with_each_name_once() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut trees = 0;
        for _ in 0..2000 {
            let mut entries = Vec::new();
            for _ in 0..6 {
                let names = ["a", "a-", "a.b", "a0", "b", "é"];
                let path: Vec<&str> = (0..random.usize(1..5))
                    .map(|_| random.choice(names).unwrap())
                    .collect();
                entries.push(Entry::File(FileEntry {
                    path: path.join("/").parse().unwrap(),
                    sha256: Digest::of(b""),
                    size: 0,
                    executable: false,
                }));
            }
            let Ok(closure) = Closure::new(entries) else {
                continue;
            };
            trees += 1;
            let mut expected = BTreeMap::<&str, BTreeSet<&str>>::new();
            for entry in closure.entries() {
                let mut path = entry.path().as_str();
                while !path.is_empty() {
                    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
                    expected.entry(folder).or_default().insert(name);
                    path = folder;
                }
            }
            let found = folders(&closure);
            assert_eq!(found.len(), expected.len());
            for mut folder in found {
                folder.names.sort_unstable();
                assert!(folder.names.iter().eq(&expected[folder.path]));
            }
        }
        assert!(trees > 300);
    }
}
