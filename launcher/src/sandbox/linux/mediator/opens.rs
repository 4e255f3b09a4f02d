//! What Landlock cannot grant without granting too much, handed in by descriptor: the agent's own terminals, its own
//! shared memory and unnamed temporary files, and stand-ins for the folders above its grants.
//!
//! Anything else carries on to Landlock, so it does not matter if the agent changes the path afterwards.

use std::{
    ffi::OsStr,
    fs, io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::fs::symlink,
    },
    path::{Path, PathBuf},
};

use libc::{AT_FDCWD, SYS_ioctl, SYS_link, SYS_open, SYS_unlink, c_int};
use rustix::{
    fs::{Mode, OFlags, open},
    io::Errno,
};

use super::{
    Mediator,
    call::{Call, Reply, location},
    holdings::{details, holdings},
};

impl Mediator<'_> {
    pub(super) fn hand_in(&self, call: &Call) -> io::Result<Reply> {
        let shared = |index| {
            call.text(index)
                .ok()
                .and_then(|path| self.shared_memory(&path))
        };
        let done = match call.number() {
            // `sem_open` links a temporary name to the final one.
            SYS_link => shared(0)
                .zip(shared(1))
                .map(|(old, new)| fs::hard_link(old, new)),
            SYS_unlink => shared(0).map(fs::remove_file),
            SYS_ioctl => {
                let index =
                    terminal_index(&call.descriptor_path(call.int(0))).ok_or(Errno::NOTTY)?;
                return hand_over(call.int(2), |flags| open_terminal(index, flags));
            }
            SYS_open => return self.open_for(call, AT_FDCWD, 0),
            _ => return self.open_for(call, call.int(0), 1),
        };
        done.map_or(Ok(Reply::Continue), |done| done.map(|()| Reply::Done))
    }

    /// The path is the argument at `index`, and the flags and the mode follow it.
    fn open_for(&self, call: &Call, start: c_int, index: usize) -> io::Result<Reply> {
        let Ok(path) = call.text(index) else {
            return Ok(Reply::Continue);
        };
        let flags = call.int(index + 1);
        let create = |path: &Path| {
            let mode = Mode::from_bits_truncate(call.int(index + 2).cast_unsigned()) & Mode::RWXU;
            hand_over(flags, |flags| {
                Ok(open(path, flags | OFlags::NOFOLLOW, mode)?)
            })
        };
        if flags & libc::O_TMPFILE == libc::O_TMPFILE {
            // `tmpfile` ignores TMPDIR.
            return if path == *"/tmp" {
                create(&self.policy.layout.handed_in)
            } else {
                Ok(Reply::Continue)
            };
        }
        if flags & libc::O_DIRECTORY != 0 {
            let folder = call
                .resolve(start, &path, true)
                .and_then(|folder| location(folder.as_fd()));
            return match folder.ok().filter(|_| !path.as_os_str().is_empty()) {
                Some(folder) if self.is_above_grants(&folder) => {
                    hand_over(flags, |_| self.open_stand_in(&folder))
                }
                _ => Ok(Reply::Continue),
            };
        }
        if let Some(private) = self.shared_memory(&path) {
            return create(&private);
        }
        // By its own name, or by a descriptor's, such as /dev/stderr.
        let may_be_terminal = path.starts_with("/dev") || path.starts_with("/proc");
        let object = may_be_terminal
            .then(|| location(call.resolve(start, &path, true).ok()?.as_fd()).ok())
            .flatten();
        let object = object.filter(|object| self.policy.access(object).is_none());
        match object.and_then(|object| name_in("/dev/pts", &object)?.to_str()?.parse().ok()) {
            Some(index) if agent_holds_master(index) => {
                hand_over(flags, |flags| open_terminal(index, flags))
            }
            _ => Ok(Reply::Continue),
        }
    }

    /// The private file that stands for one in `/dev/shm`, unless the caller has granted the real one.
    fn shared_memory(&self, path: &Path) -> Option<PathBuf> {
        let name = name_in("/dev/shm", path).filter(|_| self.policy.access(path).is_none())?;
        let folder = self.policy.layout.handed_in.join("shm");
        fs::create_dir_all(&folder).ok().map(|()| folder.join(name))
    }

    fn is_above_grants(&self, folder: &Path) -> bool {
        self.policy.access(folder).is_none()
            && self
                .policy
                .grants
                .iter()
                .any(|grant| grant.path.starts_with(folder))
    }

    /// A folder that lists only the names which lead to a grant, each as a link to the real one.
    fn open_stand_in(&self, folder: &Path) -> io::Result<OwnedFd> {
        let name = acpack_format::Digest::of(folder.as_os_str().as_encoded_bytes()).hex();
        let stand_in = self.policy.layout.handed_in.join(name);
        if fs::create_dir(&stand_in).is_ok() {
            for next in self
                .policy
                .grants
                .iter()
                .filter_map(|grant| grant.path.strip_prefix(folder).ok()?.iter().next())
            {
                // Several grants may lie the same way.
                let _ = symlink(folder.join(next), stand_in.join(next));
            }
        }
        Ok(fs::File::open(stand_in)?.into())
    }
}

fn hand_over(flags: c_int, open: impl FnOnce(OFlags) -> io::Result<OwnedFd>) -> io::Result<Reply> {
    let flags = OFlags::from_bits_truncate(flags.cast_unsigned());
    Ok(Reply::Descriptor {
        descriptor: open(flags | OFlags::NOCTTY)?,
        close_on_exec: flags.contains(OFlags::CLOEXEC),
    })
}

fn name_in<'a>(folder: &str, path: &'a Path) -> Option<&'a OsStr> {
    path.file_name()
        .filter(|_| path.parent() == Some(folder.as_ref()))
}

/// The number of the terminal whose master this is, given the descriptor's link in `/proc`.
fn terminal_index(link: &Path) -> Option<u32> {
    details(link)?
        .lines()
        .find_map(|line| line.strip_prefix("tty-index:")?.trim().parse().ok())
}

fn agent_holds_master(index: u32) -> bool {
    // A master from another devpts would have numbers of its own.
    let is_master = |target: &Path| target == "/dev/ptmx" || target == "/dev/pts/ptmx";
    holdings().any(|(link, target)| is_master(&target) && terminal_index(&link) == Some(index))
}

/// A number passes to another terminal once both its ends are closed, so the check that counts comes after the open.
fn open_terminal(index: u32, flags: OFlags) -> io::Result<OwnedFd> {
    let flags = flags & (OFlags::ACCMODE | OFlags::NONBLOCK | OFlags::NOCTTY);
    let terminal = open(format!("/dev/pts/{index}"), flags, Mode::empty())?;
    if agent_holds_master(index) {
        Ok(terminal)
    } else {
        Err(Errno::ACCESS.into())
    }
}
