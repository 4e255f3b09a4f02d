//! Opening the paths that the policy names.

use std::{io, os::fd::OwnedFd, path::Path};

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};

/// A handle on a path of the policy. Planning resolved every link, so one that has appeared since is a swap.
pub fn open_planned(path: &Path) -> io::Result<OwnedFd> {
    let opened = openat2(
        CWD,
        path,
        OFlags::PATH | OFlags::CLOEXEC,
        Mode::empty(),
        ResolveFlags::NO_SYMLINKS,
    );
    opened.map_err(|cause| io::Error::new(cause.kind(), format!("{}: {cause}", path.display())))
}
