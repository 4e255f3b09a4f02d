//! Trying the grants under their Landlock rules, which do not take on every file system.
//!
//! Nothing is written. A path has one rule for all of its rights, and the supervisor's domain and the agent's tie theirs
//! to the same handle. So if the supervisor can read the path, every right that either has there holds.

use std::{
    mem::MaybeUninit,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
};

use rustix::{
    fs::{Access, AtFlags, CWD, FileType, Mode, OFlags, RawDir, accessat, fcntl_setfl, openat},
    io::Errno,
};

use crate::{
    policy::{Grant, Origin, SandboxPolicy},
    refusal::Refusal,
};

/// Room for the first few dozen names of a folder.
const LISTING_BYTES: usize = 1024;

enum Reading {
    Opened(OwnedFd),
    /// The file's own permissions allow it, and the sandbox does not.
    Denied,
    /// It fails outside the sandbox too, as it does for a socket or for another user's file.
    Impossible,
}

/// Runs in the supervisor, inside its domain.
pub fn try_grants(policy: &SandboxPolicy) -> Result<(), Refusal> {
    for grant in &policy.grants {
        // These are many, and the agent may never need them.
        if matches!(grant.origin, Origin::System | Origin::Toolchain) {
            continue;
        }
        if is_denied(grant, policy) {
            return Err(grant.origin.refuse(
                &grant.path,
                "cannot be read under the Landlock rule that grants it, although its permissions allow that. \
                 Such rules do not take on some shared file systems; use a folder on a local one",
            ));
        }
    }
    Ok(())
}

fn is_denied(grant: &Grant, policy: &SandboxPolicy) -> bool {
    // Opening a device or a FIFO has effects of its own.
    if !grant.path.is_dir() {
        return grant.path.is_file() && matches!(try_reading(CWD, &grant.path), Reading::Denied);
    }
    match try_reading(CWD, &grant.path) {
        Reading::Opened(folder) => grant.path == policy.workspace && denies_files(folder.as_fd()),
        Reading::Denied => true,
        Reading::Impossible => false,
    }
}

/// A file system that is stacked on another can open its folders itself, and its files through the one beneath.
fn denies_files(folder: BorrowedFd) -> bool {
    // Only the owner may ask to leave the folder's access time as it is.
    let _ = fcntl_setfl(folder, OFlags::NOATIME);
    let mut buffer = [MaybeUninit::uninit(); LISTING_BYTES];
    let mut listing = RawDir::new(folder, &mut buffer);
    let mut has_denied = false;
    while let Some(Ok(entry)) = listing.next() {
        if entry.file_type() == FileType::RegularFile {
            match try_reading(folder, entry.file_name()) {
                Reading::Opened(_) => return false,
                Reading::Denied => has_denied = true,
                Reading::Impossible => {}
            }
        }
        if listing.is_buffer_empty() {
            break;
        }
    }
    has_denied
}

fn try_reading(folder: BorrowedFd, path: impl rustix::path::Arg + Copy) -> Reading {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    match openat(folder, path, flags, Mode::empty()) {
        Ok(opened) => Reading::Opened(opened),
        // Landlock has no say in `access`.
        Err(Errno::ACCESS) if accessat(folder, path, Access::READ_OK, AtFlags::empty()).is_ok() => {
            Reading::Denied
        }
        Err(_) => Reading::Impossible,
    }
}
