//! A name in a folder, and what it leads to, held by handles.

use std::{
    ffi::OsString,
    fs, io,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    path::{Path, PathBuf},
};

use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, Statx, StatxFlags, open, statx};

use crate::{
    git::guard::{Disk, Kind},
    sandbox::linux::mediator::lookup::{Found, handle_path, location},
};

/// Tells one file from every other, also from a later one that gets its inode's number.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Identity {
    device: (u32, u32),
    inode: u64,
    born: (i64, u32),
}

#[derive(Clone, Copy)]
pub struct Status {
    pub identity: Identity,
    pub file_type: FileType,
    pub mode: Mode,
    pub links: u32,
}

impl Status {
    pub fn of(handle: BorrowedFd) -> io::Result<Self> {
        // A FUSE file system may otherwise give a count of links from before the last one was made.
        let flags = AtFlags::EMPTY_PATH | AtFlags::STATX_FORCE_SYNC;
        Self::at(handle, "".as_ref(), flags)
    }

    /// It follows no final link.
    pub fn of_path(path: &Path) -> io::Result<Self> {
        Self::at(CWD, path, AtFlags::SYMLINK_NOFOLLOW)
    }

    fn at(folder: BorrowedFd, path: &Path, flags: AtFlags) -> io::Result<Self> {
        // Asking for less than everything spares some file systems a journey to their server.
        let wanted = StatxFlags::TYPE
            | StatxFlags::MODE
            | StatxFlags::NLINK
            | StatxFlags::INO
            | StatxFlags::BTIME;
        let status: Statx = statx(folder, path, flags, wanted)?;
        Ok(Self {
            identity: Identity {
                device: (status.stx_dev_major, status.stx_dev_minor),
                inode: status.stx_ino,
                born: (status.stx_btime.tv_sec, status.stx_btime.tv_nsec),
            },
            file_type: FileType::from_raw_mode(status.stx_mode.into()),
            mode: Mode::from_raw_mode(status.stx_mode.into()),
            links: status.stx_nlink,
        })
    }

    pub fn kind(&self) -> Kind {
        kind_of(self.file_type)
    }
}

pub fn kind_of(file_type: FileType) -> Kind {
    match file_type {
        FileType::RegularFile => Kind::File,
        FileType::Directory => Kind::Folder,
        FileType::Symlink => Kind::Link,
        _ => Kind::Special,
    }
}

pub struct Object {
    pub handle: OwnedFd,
    pub status: Status,
}

impl Object {
    pub fn new(handle: OwnedFd) -> io::Result<Self> {
        let status = Status::of(handle.as_fd())?;
        Ok(Self { handle, status })
    }
}

pub struct Entry {
    pub folder: OwnedFd,
    /// With the caller's final slash, so that the kernel applies its own rules for one.
    pub name: OsString,
    pub has_final_slash: bool,
    /// Absolute, and through no link.
    pub path: PathBuf,
    pub object: Option<Object>,
}

impl Entry {
    /// Nothing for `.` and `..`, on which every change fails.
    pub fn new(found: Found) -> io::Result<Option<Self>> {
        let Found {
            folder,
            mut name,
            has_final_slash,
            object,
            has_jumped,
        } = found;
        if name == "." || name == ".." {
            return Ok(None);
        }
        let path = match &object {
            Some(object) if has_jumped => location(object.as_fd())?,
            _ => location(folder.as_fd())?.join(&name),
        };
        if has_final_slash {
            name.push("/");
        }
        let object = object.map(Object::new).transpose()?;
        Ok(Some(Self {
            folder,
            name,
            has_final_slash,
            path,
            object,
        }))
    }
}

/// Opens the file behind a handle. It does not block, since a lease that the agent holds would hold up every turn.
pub fn reopen(handle: BorrowedFd, flags: OFlags) -> io::Result<fs::File> {
    let flags = flags | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(open(handle_path(handle), flags, Mode::empty())?.into())
}

/// The file system as it is now.
pub struct RealDisk;

impl Disk for RealDisk {
    fn has(&self, path: &Path) -> io::Result<bool> {
        match fs::symlink_metadata(path) {
            Ok(_) => Ok(true),
            Err(cause)
                if matches!(
                    cause.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                ) =>
            {
                Ok(false)
            }
            Err(cause) => Err(cause),
        }
    }
}
