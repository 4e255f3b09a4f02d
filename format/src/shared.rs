//! Where shared snapshots lie: `snapshots/<hex>/` in the state folder, for each pack's address.
//!
//! Each launch that uses one holds a shared lock on that folder, and whoever removes one holds it exclusively. No
//! agent can open the folder. Its contents are never believed, so a removal that is cut short does no harm.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use nix::{errno::Errno, sys::stat::Mode};

use crate::{digest::Digest, remove::FOLDER, scratch::is_still_at};

const SNAPSHOTS: &str = "snapshots";

pub fn folder(state: &Path, address: Digest) -> PathBuf {
    state.join(SNAPSHOTS).join(address.hex())
}

/// The packs that have such a folder. An absent state folder has none.
pub fn addresses(state: &Path) -> io::Result<Vec<Digest>> {
    let entries = match fs::read_dir(state.join(SNAPSHOTS)) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut addresses = Vec::new();
    for entry in entries {
        let entry = entry?;
        if let Ok(address) = Digest::from_hex(&entry.file_name().to_string_lossy())
            && entry.file_type().is_ok_and(|kind| kind.is_dir())
        {
            addresses.push(address);
        }
    }
    addresses.sort();
    Ok(addresses)
}

/// Creates `folder` if need be, and keeps it from being removed. It gives nothing while a removal is under way.
pub fn hold(folder: &Path) -> io::Result<Option<File>> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)
        .or_else(|cause| match cause.kind() {
            // A removal has come in between, or the name is not a folder's. Opening tells which.
            io::ErrorKind::AlreadyExists => Ok(()),
            _ => Err(cause),
        })?;
    let lock = match nix::fcntl::open(folder, FOLDER, Mode::empty()) {
        Err(Errno::ENOENT) => return Ok(None),
        opened => File::from(opened?),
    };
    match lock.try_lock_shared() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => return Ok(None),
        Err(TryLockError::Error(error)) => return Err(error),
    }
    Ok(is_still_at(&lock, folder)?.then_some(lock))
}
