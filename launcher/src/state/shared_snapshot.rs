//! The copy of a pack that launches share, in `snapshots/<hex>/` of the state folder.
//!
//! Agents can read `files/`, which holds only the copy, `pack/`. Granting the folder above the copy lets a new copy
//! take the place of a damaged one under agents that are running. Every lock lies outside `files/`, out of their reach.

use std::{
    fs::{self, DirBuilder, File},
    io,
    os::{fd::AsFd, unix::fs::DirBuilderExt},
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use acpack_format::{Digest, PackError, Verification, scratch::remove_tree, shared};
use rustix::fs::{CWD, Mode, OFlags, RenameFlags, renameat_with};

use super::{home::reopen_to_owner, passes::Passes};
use crate::refusal::{Code, Refusal};

const GRANTED: &str = "files";
const COPY: &str = "pack";
const PASSES: &str = "passes";
/// How long to wait for `pack gc` to finish removing the folder.
const REMOVAL_LIMIT: Duration = Duration::from_secs(60);
const RETRY_INTERVAL: Duration = Duration::from_millis(5);

/// A shared snapshot, which need not exist yet.
pub struct SharedSnapshot {
    folder: PathBuf,
    /// An empty folder of this launch's own, in which a new copy is written.
    draft: PathBuf,
}

impl SharedSnapshot {
    pub fn new(state: &Path, address: Digest, draft: PathBuf) -> Self {
        Self {
            folder: shared::folder(state, address),
            draft,
        }
    }

    /// Where the pack's files are.
    pub fn copy(&self) -> PathBuf {
        self.granted().join(COPY)
    }

    fn granted(&self) -> PathBuf {
        self.folder.join(GRANTED)
    }

    /// Gives the lock that keeps `pack gc` away, and this launch's place among those that need a pass.
    pub fn open(&self) -> Result<(File, Passes), Refusal> {
        let open = || {
            let lock = self.hold()?;
            let passes = Passes::join(&self.folder.join(PASSES))?;
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(self.granted())?;
            // The copy's own modes are checked by each pass, but not those of the folder that holds it.
            reopen_to_owner(&self.granted(), &self.granted().symlink_metadata()?)?;
            Ok((lock, passes))
        };
        open().map_err(|cause| self.unusable(cause))
    }

    fn hold(&self) -> io::Result<File> {
        let deadline = Instant::now() + REMOVAL_LIMIT;
        while Instant::now() < deadline {
            if let Some(lock) = shared::hold(&self.folder)? {
                return Ok(lock);
            }
            thread::sleep(RETRY_INTERVAL);
        }
        Err(io::Error::other("it is still being removed"))
    }

    pub fn exists(&self) -> bool {
        self.copy().symlink_metadata().is_ok()
    }

    /// Verifies every byte of the copy, and that agents can read nothing beside it.
    pub fn check(&self, pack: &Verification) -> Result<(), PackError> {
        let unreadable = |cause| PackError::Read {
            path: self.copy(),
            cause,
        };
        // Node looks for modules in the folders above a file too.
        if let Some(stray) = self.strays().map_err(unreadable)?.first() {
            return Err(PackError::Damaged(format!("{stray:?} does not belong")));
        }
        let copy = open_folder(&self.copy()).map_err(unreadable)?;
        pack.check_copy(copy.as_fd())
    }

    /// Writes a new copy from the store, verifying every byte, and puts it in the place of any old one.
    pub fn renew(&self, pack: Verification) -> Result<(), Refusal> {
        let draft = open_folder(&self.draft).map_err(|cause| self.unusable(cause))?;
        pack.copy_into(draft.as_fd())?;
        self.publish().map_err(|cause| self.unusable(cause))
    }

    /// Nothing is synced, since the first launch after a crash verifies the copy like any other.
    fn publish(&self) -> io::Result<()> {
        for stray in self.strays()? {
            remove_tree(&stray)?;
        }
        let copy = self.copy();
        if renameat_with(CWD, &self.draft, CWD, &copy, RenameFlags::EXCHANGE).is_ok() {
            // What cannot be removed now goes with the launch's folder.
            let _ = remove_tree(&self.draft);
            return Ok(());
        }
        // There is no old copy, or the file system cannot exchange two names.
        remove_tree(&copy)?;
        fs::rename(&self.draft, &copy)
    }

    /// What lies beside the copy.
    fn strays(&self) -> io::Result<Vec<PathBuf>> {
        // A link in the place of the folder would make strays of somebody else's files.
        open_folder(&self.granted())?;
        let mut strays = Vec::new();
        for entry in fs::read_dir(self.granted())? {
            let entry = entry?;
            if entry.file_name() != COPY {
                strays.push(entry.path());
            }
        }
        Ok(strays)
    }

    pub fn unusable(&self, cause: io::Error) -> Refusal {
        Code::ScratchUnusable.because(format_args!(
            "cannot use the shared snapshot {}: {cause}; remove idle ones with pack gc, \
             or name another folder with --state",
            self.folder.display()
        ))
    }
}

fn open_folder(path: &Path) -> io::Result<File> {
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
}
