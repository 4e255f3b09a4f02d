//! Linux: Landlock and seccomp with a supervisor, inside namespaces where the host allows them.

mod bpf;
mod filter;
mod landlock;
mod mediator;
mod mounts;
mod namespaces;
mod privileges;
mod processes;
mod sandbox;

pub use mediator::{Mediator, UNOPENABLE};
pub use namespaces::{enclose, fork_supervisor};
pub use privileges::drop_privileges;
pub use processes::{become_keeper, end_descendants, signal_group};
pub use sandbox::Sandbox;

use std::{io, os::fd::OwnedFd, path::Path};

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};

/// A handle on a path of the policy. Planning resolved every link, so one that has appeared since is a swap.
fn open_planned(path: &Path) -> io::Result<OwnedFd> {
    let opened = openat2(
        CWD,
        path,
        OFlags::PATH | OFlags::CLOEXEC,
        Mode::empty(),
        ResolveFlags::NO_SYMLINKS,
    );
    opened.map_err(|cause| io::Error::new(cause.kind(), format!("{}: {cause}", path.display())))
}
