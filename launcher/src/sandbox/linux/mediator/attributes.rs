//! Modes, owners, times and extended attributes, and below Landlock ABI 3 sizes: changed only within the
//! writable grants. Extended attributes are also read only within the grants.

use std::{
    fs::File,
    io,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    path::{Path, PathBuf},
};

use libc::*;
use rustix::{
    fs::{self, AtFlags, FileType, Gid, Mode, Timespec, Timestamps, Uid, XattrFlags},
    io::Errno,
};

use super::{
    Mediator,
    call::{Call, Reply, handle_path, location},
};
use crate::notice::Area;

const XATTR_SIZE_MAX: usize = 64 << 10;

enum Change {
    Mode(Mode),
    Owner(Option<Uid>, Option<Gid>),
    Times(Timestamps),
    SetAttribute {
        name: PathBuf,
        value: Vec<u8>,
        flags: XattrFlags,
    },
    RemoveAttribute {
        name: PathBuf,
    },
    Size(u64),
}

impl Mediator<'_> {
    pub(super) fn change_attribute(&self, call: &Call) -> io::Result<Reply> {
        let (object, next) = copy_object(call)?;
        let change = copy_change(call, next)?;
        let path = location(object.as_fd())?;
        if matches!(change, Change::Mode(mode) if mode.contains(Mode::SGID))
            && !FileType::from_raw_mode(fs::fstat(&object)?.st_mode).is_dir()
        {
            return self.deny(
                Area::File,
                path.display(),
                "only a folder may be set-group-ID",
                EPERM,
            );
        }
        // The agent cannot move a file into a grant from outside, so what is inside now is its own for good.
        if self.policy.can_change(&path)
            || path.starts_with(&self.policy.layout.handed_in)
            || is_nameless(&path, &object)
        {
            return apply(object.as_fd(), change).map(|()| Reply::Done);
        }
        self.deny(
            Area::File,
            path.display(),
            "it is outside the writable folders; --allow-write would add it",
            EACCES,
        )
    }

    /// Outside the grants, a file has no attributes. `ls -l` asks for them all the time, so this is not reported.
    pub(super) fn read_attributes(&self, call: &Call) -> io::Result<Reply> {
        let object = call.resolve_argument(
            AT_FDCWD,
            0,
            matches!(call.number(), SYS_getxattr | SYS_listxattr),
        )?;
        let name = matches!(call.number(), SYS_getxattr | SYS_lgetxattr)
            .then(|| call.text(1))
            .transpose()?;
        let destination = if name.is_some() { 2 } else { 1 };
        let room = usize::try_from(call.argument(destination + 1))
            .map_or(XATTR_SIZE_MAX, |it| it.min(XATTR_SIZE_MAX));
        let (mut bytes, path) = (vec![0; room], handle_path(object.as_fd()));
        let length = match (self.policy.access(&location(object.as_fd())?), name) {
            (Some(_), Some(name)) => fs::getxattr(path, name, &mut bytes[..])?,
            (Some(_), None) => fs::listxattr(path, &mut bytes[..])?,
            (None, Some(_)) => return Err(Errno::NODATA.into()),
            (None, None) => 0,
        };
        // With no room, the caller asked only for the length.
        call.write(destination, &bytes[..length.min(room)])?;
        Ok(Reply::Value(length.try_into().map_err(io::Error::other)?))
    }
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

/// The file that the call names, and the index of the argument after those that name it.
fn copy_object(call: &Call) -> io::Result<(OwnedFd, usize)> {
    let by_descriptor = || call.resolve(call.int(0), "".as_ref(), true);
    let by_path = |start, path, flags: c_int| match flags & !AT_SYMLINK_NOFOLLOW {
        0 => call.resolve_argument(start, path, flags & AT_SYMLINK_NOFOLLOW == 0),
        AT_EMPTY_PATH => call.resolve(start, &call.text(path)?, flags & AT_SYMLINK_NOFOLLOW == 0),
        _ => Err(Errno::INVAL.into()),
    };
    Ok(match call.number() {
        SYS_fchmod | SYS_fchown | SYS_fsetxattr | SYS_fremovexattr => (by_descriptor()?, 1),
        SYS_utimensat | SYS_futimesat if call.argument(1) == 0 => (by_descriptor()?, 2),
        SYS_fchmodat | SYS_futimesat => (by_path(call.int(0), 1, 0)?, 2),
        SYS_fchmodat2 | SYS_utimensat => (by_path(call.int(0), 1, call.int(3))?, 2),
        SYS_fchownat => (by_path(call.int(0), 1, call.int(4))?, 2),
        SYS_lchown | SYS_lsetxattr | SYS_lremovexattr => {
            (by_path(AT_FDCWD, 0, AT_SYMLINK_NOFOLLOW)?, 1)
        }
        _ => (by_path(AT_FDCWD, 0, 0)?, 1),
    })
}

fn copy_change(call: &Call, first: usize) -> io::Result<Change> {
    let id = |index| {
        Some(call.int(index))
            .filter(|&id| id != -1)
            .map(c_int::cast_unsigned)
    };
    Ok(match call.number() {
        SYS_chmod | SYS_fchmod | SYS_fchmodat | SYS_fchmodat2 => {
            Change::Mode(Mode::from_bits_truncate(call.int(first).cast_unsigned()))
        }
        SYS_chown | SYS_lchown | SYS_fchown | SYS_fchownat => Change::Owner(
            id(first).map(Uid::from_raw),
            id(first + 1).map(Gid::from_raw),
        ),
        SYS_utime | SYS_utimes | SYS_futimesat | SYS_utimensat => {
            Change::Times(copy_times(call, first)?)
        }
        SYS_setxattr | SYS_lsetxattr | SYS_fsetxattr => {
            let size = usize::try_from(call.argument(3))
                .ok()
                .filter(|&size| size <= XATTR_SIZE_MAX)
                .ok_or(Errno::TOOBIG)?;
            let flags = XattrFlags::from_bits_retain(call.int(4).cast_unsigned());
            Change::SetAttribute {
                name: call.text(1)?,
                value: call.bytes(2, size)?,
                flags,
            }
        }
        SYS_removexattr | SYS_lremovexattr | SYS_fremovexattr => Change::RemoveAttribute {
            name: call.text(1)?,
        },
        SYS_truncate => Change::Size(call.argument(1)),
        _ => return Err(Errno::NOSYS.into()),
    })
}

fn copy_times(call: &Call, index: usize) -> io::Result<Timestamps> {
    let words = |count: usize| -> io::Result<Vec<i64>> {
        Ok(call
            .bytes(index, count * 8)?
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(i64::from_ne_bytes)
            .collect())
    };
    let (words, nanoseconds_per_unit) = match call.number() {
        _ if call.argument(index) == 0 => (vec![0, UTIME_NOW, 0, UTIME_NOW], 1),
        SYS_utime => (
            words(2)?
                .into_iter()
                .flat_map(|seconds| [seconds, 0])
                .collect(),
            1,
        ),
        SYS_utimensat => (words(4)?, 1),
        _ => (words(4)?, 1000),
    };
    let time = |at: usize| Timespec {
        tv_sec: words[at],
        tv_nsec: words[at + 1].saturating_mul(nanoseconds_per_unit),
    };
    Ok(Timestamps {
        last_access: time(0),
        last_modification: time(2),
    })
}

fn apply(object: BorrowedFd, change: Change) -> io::Result<()> {
    let path = || handle_path(object);
    match change {
        Change::Mode(mode) => fs::chmod(path(), mode)?,
        Change::Owner(user, group) => fs::chownat(object, "", user, group, AtFlags::EMPTY_PATH)?,
        Change::Times(times) => fs::utimensat(object, "", &times, AtFlags::EMPTY_PATH)?,
        Change::SetAttribute { name, value, flags } => fs::setxattr(path(), name, &value, flags)?,
        Change::RemoveAttribute { name } => fs::removexattr(path(), name)?,
        // Not blocking, since it may be a FIFO.
        Change::Size(size) => File::from(fs::open(
            path(),
            fs::OFlags::WRONLY | fs::OFlags::NONBLOCK,
            Mode::empty(),
        )?)
        .set_len(size)?,
    }
    Ok(())
}
