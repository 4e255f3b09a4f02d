//! Modes, owners, times and extended attributes, and sizes: changed only within the writable grants, and as
//! the guard allows. Extended attributes are also read only within the grants.

use std::{
    io,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    path::{Path, PathBuf},
};

use libc::{AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_NOFOLLOW, UTIME_NOW, c_int};
use rustix::{
    fs::{self, AtFlags, FileType, Gid, Mode, Timespec, Timestamps, Uid, XattrFlags},
    io::Errno,
};

use super::{
    call::{Call, LastLink, Reply, handle_path, location},
    context::Context,
    guard::{Alteration, Guard},
};
use crate::{
    notice::Area,
    policy::{Access, SandboxPolicy, file_hint},
    sandbox::linux::calls,
};

const XATTR_SIZE_MAX: usize = 64 << 10;

enum Change {
    Mode(Mode),
    Owner {
        user: Option<Uid>,
        group: Option<Gid>,
    },
    Times(Timestamps),
    SetAttribute {
        name: PathBuf,
        value: Vec<u8>,
        flags: XattrFlags,
    },
    RemoveAttribute {
        name: PathBuf,
    },
    Size(i64),
}

impl Change {
    fn alteration(&self) -> Alteration {
        match self {
            Self::Mode(mode) => Alteration::Mode(*mode),
            Self::Owner { .. } | Self::SetAttribute { .. } | Self::RemoveAttribute { .. } => {
                Alteration::Access
            }
            Self::Times(_) => Alteration::Times,
            Self::Size(_) => Alteration::Size,
        }
    }
}

/// How finely a call states times. A time with a fraction takes two words, the seconds first.
enum Precision {
    Seconds,
    Microseconds,
    Nanoseconds,
}

struct Request {
    object: OwnedFd,
    change: Change,
}

pub fn change(context: &Context, guard: &Guard, call: &Call) -> io::Result<Reply> {
    let Request { object, change } = copy_request(call)?;
    let path = location(object.as_fd())?;
    let sets_group_id = matches!(change, Change::Mode(mode) if mode.contains(Mode::SGID));
    if sets_group_id && !FileType::from_raw_mode(fs::fstat(&object)?.st_mode).is_dir() {
        let reason = "only a folder may be set-group-ID";
        return context.deny(Area::File, path.display(), reason, Errno::PERM);
    }
    // The agent cannot move a file into a grant from outside, so what is inside now is its own for good.
    let is_agents = context.policy.can_change(&path)
        || path.starts_with(&context.policy.layout.handed_in)
        || is_nameless(&path, &object)
        || (context.policy.mode.has_namespaces() && path.starts_with("/dev/pts"));
    if !is_agents {
        let hint = file_hint(context.policy, &path, Access::Write);
        let reason = format!("it is outside the writable folders; {hint}");
        return context.deny(Area::File, path.display(), &reason, Errno::ACCESS);
    }
    if guard_may_deny(context.policy, &change) {
        guard.judge_alteration(call, object.as_fd(), change.alteration())?;
    }
    // An access control list can set an execute bit too.
    if matches!(change, Change::Mode(_) | Change::SetAttribute { .. }) {
        guard.await_handovers();
    }
    apply(object.as_fd(), change)?;
    Ok(Reply::Done)
}

/// Unpacking an archive sets the times of each file, and the guard minds those only at paths that the policy names.
fn guard_may_deny(policy: &SandboxPolicy, change: &Change) -> bool {
    let protection = &policy.protection;
    match change {
        Change::Times(_) => !protection.patterns.is_empty() || !protection.git_files.is_empty(),
        _ => !policy.guarded.is_empty(),
    }
}

/// `getxattr`. A file outside the grants has no attributes. `ls -l` asks for them all the time, so this is not reported.
pub fn get(context: &Context, call: &Call, last_link: LastLink) -> io::Result<Reply> {
    let object = call.resolve_argument(AT_FDCWD, 0, last_link)?;
    let name = call.text(1)?;
    if context.policy.access(&location(object.as_fd())?).is_none() {
        return Err(Errno::NODATA.into());
    }
    fill_buffer(call, 2, |buffer| {
        fs::getxattr(handle_path(object.as_fd()), name, buffer)
    })
}

/// `listxattr`. As with [`get`], a file outside the grants has no attributes.
pub fn list(context: &Context, call: &Call, last_link: LastLink) -> io::Result<Reply> {
    let object = call.resolve_argument(AT_FDCWD, 0, last_link)?;
    if context.policy.access(&location(object.as_fd())?).is_none() {
        return Ok(Reply::Value(0));
    }
    fill_buffer(call, 1, |buffer| {
        fs::listxattr(handle_path(object.as_fd()), buffer)
    })
}

/// Fills the caller's buffer, which is the argument at `index`, with its size in the next one.
fn fill_buffer(
    call: &Call,
    index: usize,
    read: impl FnOnce(&mut [u8]) -> Result<usize, Errno>,
) -> io::Result<Reply> {
    let size = usize::try_from(call.argument(index + 1)).unwrap_or(usize::MAX);
    let mut buffer = vec![0; size.min(XATTR_SIZE_MAX)];
    let length = read(&mut buffer)?;
    // With a size of zero, the caller asked only for the length.
    buffer.truncate(length);
    call.write(index, &buffer)?;
    Ok(Reply::Value(length.try_into().map_err(io::Error::other)?))
}

/// A pipe, a socket, or memory that was never in a folder.
fn is_nameless(path: &Path, object: &OwnedFd) -> bool {
    let starts = |kind: &str| {
        path.as_os_str()
            .as_encoded_bytes()
            .starts_with(kind.as_bytes())
    };
    starts("pipe:")
        || starts("socket:")
        || (starts("/memfd:") && fs::fstat(object).is_ok_and(|found| found.st_nlink == 0))
}

fn copy_request(call: &Call) -> io::Result<Request> {
    let request = |object, change| Request { object, change };
    // The ways in which a call names its file, with its first one or two arguments.
    let path = || call.resolve_argument(AT_FDCWD, 0, LastLink::Follow);
    let link = || call.resolve_argument(AT_FDCWD, 0, LastLink::NoFollow);
    let descriptor = || call.resolve(call.int(0), "".as_ref(), LastLink::Follow);
    let path_at = |flags| resolve_at(call, flags);
    let path_at_or_descriptor = |flags| match call.argument(1) {
        0 => descriptor(),
        _ => path_at(flags),
    };
    Ok(match call.number() {
        calls::SYS_chmod => request(path()?, copy_mode(call, 1)),
        libc::SYS_fchmod => request(descriptor()?, copy_mode(call, 1)),
        libc::SYS_fchmodat => request(path_at(0)?, copy_mode(call, 2)),
        libc::SYS_fchmodat2 => request(path_at(call.int(3))?, copy_mode(call, 2)),
        calls::SYS_chown => request(path()?, copy_owner(call, 1)),
        calls::SYS_lchown => request(link()?, copy_owner(call, 1)),
        libc::SYS_fchown => request(descriptor()?, copy_owner(call, 1)),
        libc::SYS_fchownat => request(path_at(call.int(4))?, copy_owner(call, 2)),
        calls::SYS_utime => request(path()?, copy_times(call, 1, Precision::Seconds)?),
        calls::SYS_utimes => request(path()?, copy_times(call, 1, Precision::Microseconds)?),
        calls::SYS_futimesat => request(
            path_at_or_descriptor(0)?,
            copy_times(call, 2, Precision::Microseconds)?,
        ),
        libc::SYS_utimensat => request(
            path_at_or_descriptor(call.int(3))?,
            copy_times(call, 2, Precision::Nanoseconds)?,
        ),
        libc::SYS_setxattr => request(path()?, copy_new_attribute(call)?),
        libc::SYS_lsetxattr => request(link()?, copy_new_attribute(call)?),
        libc::SYS_fsetxattr => request(descriptor()?, copy_new_attribute(call)?),
        libc::SYS_removexattr => request(path()?, copy_removal(call)?),
        libc::SYS_lremovexattr => request(link()?, copy_removal(call)?),
        libc::SYS_fremovexattr => request(descriptor()?, copy_removal(call)?),
        libc::SYS_truncate => request(path()?, Change::Size(call.argument(1).cast_signed())),
        _ => return Err(Errno::NOSYS.into()),
    })
}

/// The file that a call names with a folder's descriptor, a path and `AT_*` flags.
fn resolve_at(call: &Call, flags: c_int) -> io::Result<OwnedFd> {
    let last_link = match flags & AT_SYMLINK_NOFOLLOW {
        0 => LastLink::Follow,
        _ => LastLink::NoFollow,
    };
    match flags & !AT_SYMLINK_NOFOLLOW {
        0 => call.resolve_argument(call.int(0), 1, last_link),
        AT_EMPTY_PATH => call.resolve(call.int(0), &call.text(1)?, last_link),
        _ => Err(Errno::INVAL.into()),
    }
}

fn copy_mode(call: &Call, index: usize) -> Change {
    Change::Mode(Mode::from_bits_truncate(call.int(index).cast_unsigned()))
}

/// The user is the argument at `index`, and the group the next one.
fn copy_owner(call: &Call, index: usize) -> Change {
    let id = |index| match call.int(index) {
        // The kernel takes -1 for "unchanged".
        -1 => None,
        id => Some(id.cast_unsigned()),
    };
    Change::Owner {
        user: id(index).map(Uid::from_raw),
        group: id(index + 1).map(Gid::from_raw),
    }
}

fn copy_new_attribute(call: &Call) -> io::Result<Change> {
    let size = usize::try_from(call.argument(3)).unwrap_or(usize::MAX);
    if size > XATTR_SIZE_MAX {
        return Err(Errno::TOOBIG.into());
    }
    Ok(Change::SetAttribute {
        name: call.text(1)?,
        value: call.bytes(2, size)?,
        flags: XattrFlags::from_bits_retain(call.int(4).cast_unsigned()),
    })
}

fn copy_removal(call: &Call) -> io::Result<Change> {
    let name = call.text(1)?;
    Ok(Change::RemoveAttribute { name })
}

/// The argument at `index` points to the access time and the modification time. A null pointer means now.
fn copy_times(call: &Call, index: usize, precision: Precision) -> io::Result<Change> {
    let time = |tv_sec, tv_nsec| Timespec { tv_sec, tv_nsec };
    let [last_access, last_modification] = match precision {
        _ if call.argument(index) == 0 => [time(0, UTIME_NOW); 2],
        Precision::Seconds => copy_words(call, index)?.map(|seconds| time(seconds, 0)),
        Precision::Microseconds => {
            let words: [i64; 4] = copy_words(call, index)?;
            [0, 2].map(|at| time(words[at], words[at + 1].saturating_mul(1000)))
        }
        Precision::Nanoseconds => {
            let words: [i64; 4] = copy_words(call, index)?;
            [0, 2].map(|at| time(words[at], words[at + 1]))
        }
    };
    Ok(Change::Times(Timestamps {
        last_access,
        last_modification,
    }))
}

fn copy_words<const COUNT: usize>(call: &Call, index: usize) -> io::Result<[i64; COUNT]> {
    let bytes = call.bytes(index, COUNT * size_of::<i64>())?;
    let (words, _) = bytes.as_chunks();
    Ok(std::array::from_fn(|at| i64::from_ne_bytes(words[at])))
}

fn apply(object: BorrowedFd, change: Change) -> io::Result<()> {
    let path = || handle_path(object);
    match change {
        Change::Mode(mode) => fs::chmod(path(), mode)?,
        Change::Owner { user, group } => fs::chownat(object, "", user, group, AtFlags::EMPTY_PATH)?,
        Change::Times(times) => fs::utimensat(object, "", &times, AtFlags::EMPTY_PATH)?,
        Change::SetAttribute { name, value, flags } => fs::setxattr(path(), name, &value, flags)?,
        Change::RemoveAttribute { name } => fs::removexattr(path(), name)?,
        Change::Size(size) => nix::unistd::truncate(&path(), size)?,
    }
    Ok(())
}
