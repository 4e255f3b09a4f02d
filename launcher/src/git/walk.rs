//! Finds every place in the roots that git could take for a repository.

use std::{
    cell::LazyCell,
    ffi::{OsStr, OsString},
    fs::{self, FileType},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use rayon::{ThreadPoolBuilder, prelude::*};

use super::roots::Roots;

/// Beneath a longer path, there is no room left to name a repository's files.
const MAX_FOLDER_PATH_BYTES: usize = libc::PATH_MAX as usize - 384;
/// Fewer folders than this are listed sooner than threads start.
const WORTH_THREADS: usize = 64;
/// A bare repository may hold work trees beside these.
const OWN_FOLDERS: &str = "info lfs logs modules objects rebase-apply rebase-merge refs reftable rr-cache sequencer worktrees";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Changes nothing, and saves the time of listing git's loose objects.
    Survey,
    /// Looks everywhere, even into folders that the agent locked.
    Audit,
}

pub enum Find {
    /// A folder with a `.git`.
    WorkTree,
    GitDirectory,
    /// A link inside a git directory, through which git would read or write.
    Link,
    /// A folder that could not be looked into.
    Unseen,
    /// A folder that was unlocked, and the mode to give back.
    Unlocked(u32),
}

struct Folder {
    path: PathBuf,
    inside_git: bool,
}

#[derive(Default)]
struct Listed {
    finds: Vec<(PathBuf, Find)>,
    folders: Vec<Folder>,
}

/// Follows no link. A folder comes before those beneath it.
pub fn walk(roots: &Roots, purpose: Purpose) -> Vec<(PathBuf, Find)> {
    // A pool of its own: the global one does not survive a fork, and would outlive the walk.
    let pool = LazyCell::new(|| ThreadPoolBuilder::new().build().ok());
    let mut level: Vec<_> = roots
        .folders()
        .iter()
        .map(|root| Folder {
            path: root.clone(),
            inside_git: false,
        })
        .collect();
    let mut finds = Vec::new();
    while !level.is_empty() {
        let visit = |folder| visit(folder, roots, purpose);
        let listed: Vec<_> = match (level.len() >= WORTH_THREADS)
            .then(|| pool.as_ref())
            .flatten()
        {
            Some(pool) => pool.install(|| level.par_drain(..).map(visit).collect()),
            None => level.drain(..).map(visit).collect(),
        };
        for listed in listed {
            finds.extend(listed.finds);
            level.extend(listed.folders);
        }
    }
    finds
}

fn visit(Folder { path, inside_git }: Folder, roots: &Roots, purpose: Purpose) -> Listed {
    let mut listed = Listed::default();
    if purpose == Purpose::Audit {
        listed
            .finds
            .extend(unlock(&path, roots).map(|mode| (path.clone(), Find::Unlocked(mode))));
    }
    let Ok(entries) = entries(&path) else {
        listed.finds.push((path, Find::Unseen));
        return listed;
    };
    let has = |wanted: &str| entries.iter().any(|(name, _)| is_named(name, wanted));
    let named_git = path.file_name().is_some_and(|name| is_named(name, ".git"));
    let head = has("HEAD");
    let is_git = named_git
        || (head && has("commondir"))
        || ((head || has("worktrees")) && has("objects") && has("refs"));
    listed
        .finds
        .extend(has(".git").then(|| (path.clone(), Find::WorkTree)));
    listed
        .finds
        .extend(is_git.then(|| (path.clone(), Find::GitDirectory)));
    let only_objects =
        purpose == Purpose::Survey && inside_git && path.ends_with("objects") && has("pack");
    for (name, kind) in &entries {
        if kind.is_symlink() && (is_git || inside_git) {
            listed.finds.push((path.join(name), Find::Link));
        } else if kind.is_dir() && !(only_objects && name.len() == 2) {
            let gits_own = is_git && OWN_FOLDERS.split(' ').any(|own| is_named(name, own));
            listed.folders.push(Folder {
                path: path.join(name),
                inside_git: inside_git || named_git || gits_own,
            });
        }
    }
    listed
}

/// Some file systems ignore case, by Unicode's rules: there `ſ` is an `s`.
fn is_named(name: &OsStr, wanted: &str) -> bool {
    name.eq_ignore_ascii_case(wanted)
        || (!name.is_ascii()
            && name
                .to_string_lossy()
                .to_lowercase()
                .to_uppercase()
                .eq_ignore_ascii_case(wanted))
}

fn entries(folder: &Path) -> io::Result<Vec<(OsString, FileType)>> {
    if folder.as_os_str().len() > MAX_FOLDER_PATH_BYTES {
        return Err(io::ErrorKind::InvalidFilename.into());
    }
    fs::read_dir(folder)?
        .map(|entry| entry.and_then(|entry| Ok((entry.file_name(), entry.file_type()?))))
        .collect()
}

/// Git finds a repository in a folder that cannot be listed, and a user would undo a lock without a second thought.
fn unlock(folder: &Path, roots: &Roots) -> Option<u32> {
    let mode = fs::symlink_metadata(folder).ok()?.mode() & 0o7777;
    (mode & 0o500 != 0o500 && roots.set_mode(folder, mode | 0o500).is_ok()).then_some(mode)
}
