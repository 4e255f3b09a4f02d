//! What Landlock cannot grant without granting too much, handed in by descriptor: the agent's own terminals, its own
//! unnamed temporary files, and stand-ins for the folders above its grants.
//!
//! Anything else carries on to Landlock, so it does not matter if the agent changes the path afterwards.

use std::{
    ffi::OsStr,
    fs, io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::fs::symlink,
    },
    path::Path,
};

use libc::c_int;
use rustix::{
    fs::{Mode, OFlags},
    io::Errno,
};

use super::{
    call::{Call, LastLink, Reply, location},
    context::Context,
    descriptors::{agent_descriptors, read_fdinfo},
};
use crate::policy::SandboxPolicy;

/// The path is the argument at `index`, and the flags and the mode follow it. A relative path begins at `start`.
pub fn open(context: &Context, call: &Call, start: c_int, index: usize) -> io::Result<Reply> {
    let policy = context.policy;
    let Ok(path) = call.text(index) else {
        return Ok(Reply::Continue);
    };
    let flags = call.int(index + 1);
    let create = |path: &Path| {
        let mode = Mode::from_bits_truncate(call.int(index + 2).cast_unsigned()) & Mode::RWXU;
        hand_over(flags, |flags| {
            Ok(rustix::fs::open(path, flags | OFlags::NOFOLLOW, mode)?)
        })
    };
    let locate = || {
        let object = call.resolve(start, &path, LastLink::Follow)?;
        location(object.as_fd())
    };

    if flags & libc::O_TMPFILE == libc::O_TMPFILE {
        // `tmpfile` ignores TMPDIR.
        if path == *"/tmp" || path == *"/dev/shm" {
            return create(&policy.layout.handed_in);
        }
        return Ok(Reply::Continue);
    }
    if flags & libc::O_DIRECTORY != 0 {
        if !path.as_os_str().is_empty()
            && let Ok(folder) = locate()
            && is_above_grants(policy, &folder)
        {
            return hand_over(flags, |_| open_stand_in(policy, &folder));
        }
        return Ok(Reply::Continue);
    }
    // A terminal is opened by its own name, or by a descriptor's, such as /dev/stderr.
    let may_be_terminal = path.starts_with("/dev") || path.starts_with("/proc");
    if may_be_terminal
        && let Ok(object) = locate()
        && policy.access(&object).is_none()
        && let Some(terminal) = index_of_terminal(&object)
        && agent_holds_master(terminal)
    {
        return hand_over(flags, |flags| open_terminal(terminal, flags));
    }
    Ok(Reply::Continue)
}

/// The ioctl `TIOCGPTPEER`, which opens the terminal that belongs to a master.
pub fn open_terminal_peer(call: &Call) -> io::Result<Reply> {
    let master = call.descriptor_path(call.int(0));
    let terminal = index_of_master(&master).ok_or(Errno::NOTTY)?;
    hand_over(call.int(2), |flags| open_terminal(terminal, flags))
}

fn is_above_grants(policy: &SandboxPolicy, folder: &Path) -> bool {
    let mut grants = policy.grants.iter();
    policy.access(folder).is_none() && grants.any(|grant| grant.path.starts_with(folder))
}

/// A folder that lists only the names which lead to a grant, each as a link to the real one.
fn open_stand_in(policy: &SandboxPolicy, folder: &Path) -> io::Result<OwnedFd> {
    let name = acpack_format::Digest::of(folder.as_os_str().as_encoded_bytes()).hex();
    let stand_in = policy.layout.handed_in.join(name);
    if fs::create_dir(&stand_in).is_ok() {
        for grant in &policy.grants {
            if let Ok(rest) = grant.path.strip_prefix(folder)
                && let Some(next) = rest.iter().next()
            {
                // The link exists already if an earlier grant lies beneath the same name.
                let _ = symlink(folder.join(next), stand_in.join(next));
            }
        }
    }
    Ok(fs::File::open(stand_in)?.into())
}

pub fn hand_over(
    flags: c_int,
    open: impl FnOnce(OFlags) -> io::Result<OwnedFd>,
) -> io::Result<Reply> {
    let flags = OFlags::from_bits_truncate(flags.cast_unsigned());
    Ok(Reply::Descriptor {
        descriptor: open(flags | OFlags::NOCTTY)?,
        close_on_exec: flags.contains(OFlags::CLOEXEC),
    })
}

fn name_in<'a>(folder: &str, path: &'a Path) -> Option<&'a OsStr> {
    if path.parent()? == Path::new(folder) {
        path.file_name()
    } else {
        None
    }
}

/// The number of the terminal at a path such as `/dev/pts/3`.
fn index_of_terminal(path: &Path) -> Option<u32> {
    name_in("/dev/pts", path)?.to_str()?.parse().ok()
}

/// The number of the terminal whose master this is, given the descriptor's link in `/proc`.
fn index_of_master(link: &Path) -> Option<u32> {
    read_fdinfo(link)?
        .lines()
        .find_map(|line| line.strip_prefix("tty-index:")?.trim().parse().ok())
}

fn agent_holds_master(index: u32) -> bool {
    // A master from another devpts would have numbers of its own.
    let is_master = |object: &Path| object == "/dev/ptmx" || object == "/dev/pts/ptmx";
    agent_descriptors()
        .any(|held| is_master(&held.object) && index_of_master(&held.link) == Some(index))
}

/// A number passes to another terminal once both its ends are closed, so the check that counts comes after the open.
fn open_terminal(index: u32, flags: OFlags) -> io::Result<OwnedFd> {
    let flags = flags & (OFlags::ACCMODE | OFlags::NONBLOCK | OFlags::NOCTTY);
    let terminal = rustix::fs::open(format!("/dev/pts/{index}"), flags, Mode::empty())?;
    if agent_holds_master(index) {
        Ok(terminal)
    } else {
        Err(Errno::ACCESS.into())
    }
}
