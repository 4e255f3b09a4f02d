//! Linux: Landlock and seccomp with a supervisor, inside namespaces where the host allows them.

mod abilities;
mod bpf;
mod filter;
mod landlock;
mod mediator;
mod mounts;
mod namespaces;
mod privileges;
mod processes;
mod sandbox;
mod system;

pub use abilities::{allows_execution, modes};
pub use mediator::{Mediator, UNOPENABLE};
pub use namespaces::{enclose, fork_supervisor};
pub use privileges::drop_privileges;
pub use processes::{become_keeper, end_descendants, signal_group, thread_count};
pub use sandbox::Sandbox;
pub use system::{DEVICES, PEER_DONE, SYSTEM_FILES};

use std::{
    io,
    os::fd::OwnedFd,
    path::{Path, PathBuf},
};

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};

use crate::policy::{Access, Policy};

impl Policy {
    /// The most that is granted on `path`, which is absolute and through no link.
    pub fn access(&self, path: &Path) -> Option<Access> {
        let granted = self
            .grants
            .iter()
            .filter(|grant| path.starts_with(&grant.path))
            .map(|grant| grant.access);
        granted
            .chain(self.is_in_private_mount(path).then_some(Access::Write))
            .max()
    }

    pub fn can_change(&self, path: &Path) -> bool {
        self.grants
            .iter()
            .any(|grant| grant.access == Access::Write && path.starts_with(&grant.path))
            || self.is_in_private_mount(path)
    }

    fn is_in_private_mount(&self, path: &Path) -> bool {
        self.private_mounts
            .iter()
            .any(|mount| path.starts_with(mount))
    }
}

/// A path through no link is the only name of its place, bind mounts aside.
pub fn true_spelling(path: &Path) -> io::Result<PathBuf> {
    Ok(path.to_owned())
}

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
