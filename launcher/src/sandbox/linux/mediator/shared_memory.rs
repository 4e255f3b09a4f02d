//! A private `/dev/shm` without a mount.
//!
//! The files lie in a folder that the agent can only read, and the supervisor makes each change there. Plain reads and
//! `stat` are not supervised, and find the files through [`shm_links`].

use std::{
    ffi::OsString,
    fs::{self, File},
    io,
    os::fd::AsFd,
    path::Path,
};

use libc::{AT_FDCWD, O_CREAT, O_DIRECTORY, O_TRUNC, O_WRONLY, c_int};
use rustix::{
    fs::{CWD, Mode, OFlags, RenameFlags, renameat_with},
    io::Errno,
};

use super::{
    super::shm_links::{self, DESCRIPTOR, SHARED},
    call::{Call, Reply},
    opens::hand_over,
};
use crate::{policy::SandboxPolicy, sandbox::linux::calls};

/// glibc's loader asks about this file first, while the new program has one thread.
const LOADERS_FIRST_FILE: &str = "/etc/ld.so.preload";

enum Request {
    Open {
        name: OsString,
        flags: c_int,
        mode: c_int,
    },
    Remove {
        name: OsString,
    },
    Link {
        old: OsString,
        new: OsString,
    },
    Rename {
        old: OsString,
        new: OsString,
        flags: c_int,
    },
    /// A program is starting, and its parent may have closed the folder's descriptor.
    Start,
}

/// Answers a call if it concerns the agent's shared memory.
pub fn mediate(policy: &SandboxPolicy, call: &Call) -> Option<io::Result<Reply>> {
    if !policy.lends_shared_memory() {
        return None;
    }
    let request = copy_request(policy, call)?;
    Some(act(policy, call, request))
}

fn copy_request(policy: &SandboxPolicy, call: &Call) -> Option<Request> {
    let name = |index| name_of(policy, call, AT_FDCWD, index);
    let name_at = |index: usize| name_of(policy, call, call.int(index - 1), index);
    let open = |name, flags: c_int, mode| {
        (flags & O_DIRECTORY == 0).then_some(Request::Open { name, flags, mode })
    };
    let rename = |old, new, flags| Some(Request::Rename { old, new, flags });
    let link = |old, new| Some(Request::Link { old, new });
    match call.number() {
        calls::SYS_open => open(name(0)?, call.int(1), call.int(2)),
        libc::SYS_openat => open(name_at(1)?, call.int(2), call.int(3)),
        calls::SYS_creat => open(name(0)?, O_CREAT | O_WRONLY | O_TRUNC, call.int(1)),
        calls::SYS_unlink => Some(Request::Remove { name: name(0)? }),
        libc::SYS_unlinkat if call.int(2) == 0 => Some(Request::Remove { name: name_at(1)? }),
        calls::SYS_link => link(name(0)?, name(1)?),
        libc::SYS_linkat => link(name_at(1)?, name_at(3)?),
        calls::SYS_rename => rename(name(0)?, name(1)?, 0),
        calls::SYS_renameat => rename(name_at(1)?, name_at(3)?, 0),
        libc::SYS_renameat2 => rename(name_at(1)?, name_at(3)?, call.int(4)),
        number if number == calls::ACCESS.call => {
            let path = call.text(calls::ACCESS.path.into()).ok()?;
            (path == *LOADERS_FIRST_FILE).then_some(Request::Start)
        }
        _ => None,
    }
}

/// The name in `/dev/shm` that the path at `index` has, unless the caller has granted the real file.
fn name_of(policy: &SandboxPolicy, call: &Call, start: c_int, index: usize) -> Option<OsString> {
    let path = call.text(index).ok()?;
    let name = path.file_name()?;
    let folder = path.parent()?;
    let is_shared = folder == SHARED
        || (folder == "" || folder == ".")
            && fs::read_link(call.descriptor_path(start)).ok()? == *SHARED;
    let is_private = is_shared && policy.access(&Path::new(SHARED).join(name)).is_none();
    is_private.then(|| name.to_owned())
}

fn act(policy: &SandboxPolicy, call: &Call, request: Request) -> io::Result<Reply> {
    let layout = &policy.layout;
    let folder = &layout.shared_memory;
    match request {
        Request::Start => {
            lend_folder(call, folder);
            return Ok(Reply::Continue);
        }
        Request::Open { name, flags, mode } => {
            let mode = Mode::from_bits_truncate(mode.cast_unsigned()) & Mode::RWXU;
            let reply = hand_over(flags, |flags| {
                Ok(rustix::fs::open(
                    folder.join(&name),
                    flags | OFlags::NOFOLLOW,
                    mode,
                )?)
            })?;
            if flags & O_CREAT != 0 {
                shm_links::add(layout, &name);
                lend_folder(call, folder);
            }
            return Ok(reply);
        }
        Request::Remove { name } => {
            fs::remove_file(folder.join(&name))?;
            shm_links::remove(layout, &name);
        }
        Request::Link { old, new } => {
            fs::hard_link(folder.join(old), folder.join(&new))?;
            shm_links::add(layout, &new);
        }
        Request::Rename { old, new, flags } => {
            let flags = RenameFlags::from_bits_retain(flags.cast_unsigned());
            if !RenameFlags::NOREPLACE.contains(flags) {
                return Err(Errno::INVAL.into());
            }
            renameat_with(CWD, folder.join(&old), CWD, folder.join(&new), flags)?;
            shm_links::add(layout, &new);
            if !folder.join(&old).exists() {
                shm_links::remove(layout, &old);
            }
        }
    }
    Ok(Reply::Done)
}

/// Gives the caller the descriptor that the links lead through. One that cannot take it loses only plain reads.
fn lend_folder(call: &Call, folder: &Path) {
    let is_free = fs::symlink_metadata(call.descriptor_path(DESCRIPTOR))
        .is_err_and(|cause| cause.kind() == io::ErrorKind::NotFound);
    if is_free && let Ok(folder) = File::open(folder) {
        let _ = call.replace(DESCRIPTOR, folder.as_fd(), false);
    }
}
