//! Finding what a path names for the caller of a supervised call.
//!
//! The kernel does the work while the path has no link in it. Links are followed here, one at a time, because
//! `/proc/self` would otherwise lead to the supervisor, under any of its spellings. Whatever a path leads to, it is
//! the resulting handle that gets checked and used.

use std::{
    ffi::{OsStr, OsString},
    io,
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd},
        unix::ffi::{OsStrExt, OsStringExt},
    },
    path::{Path, PathBuf},
    sync::LazyLock,
};

use libc::c_int;
use rustix::{
    fs::{
        CWD, FileType, Mode, OFlags, PROC_SUPER_MAGIC, ResolveFlags, fstat, fstatfs, open, openat,
        openat2, readlinkat,
    },
    io::Errno,
    path::DecInt,
};

use super::caller::Caller;

/// The kernel's own limit.
const MAX_LINKS: usize = 40;
const PROC_ROOT_INODE: u64 = 1;
const HANDLE: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);

/// What to do when the last name of a path is a symbolic link.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LastLink {
    Follow,
    NoFollow,
}

/// The last step of a path.
pub struct Found {
    pub folder: OwnedFd,
    /// Without any final slash. It is `.` for a path that is only slashes.
    pub name: OsString,
    pub has_final_slash: bool,
    /// What the name leads to, if anything.
    pub object: Option<OwnedFd>,
    /// Whether the name is a descriptor's in `/proc`, so that the object lies somewhere else than in the folder.
    pub has_jumped: bool,
}

/// A handle on what one of the caller's descriptors refers to.
pub fn open_descriptor(caller: &Caller, number: c_int) -> io::Result<OwnedFd> {
    let opened = open(caller.descriptor_path(number), HANDLE, Mode::empty());
    caller.require_waiting()?;
    match opened {
        Err(Errno::NOENT) => Err(Errno::BADF.into()),
        opened => Ok(opened?),
    }
}

/// A relative `path` begins at the caller's descriptor `start`.
pub fn find(caller: &Caller, start: c_int, path: &Path, last_link: LastLink) -> io::Result<Found> {
    let start = open_start(caller, start, path)?;
    Lookup::new(caller).find(start, path.as_os_str().as_bytes(), last_link)
}

/// An absolute path needs no start.
fn open_start(caller: &Caller, start: c_int, path: &Path) -> io::Result<Option<OwnedFd>> {
    if path.as_os_str().is_empty() {
        Err(Errno::NOENT.into())
    } else if path.is_absolute() {
        Ok(None)
    } else {
        open_descriptor(caller, start).map(Some)
    }
}

/// Gives nothing if there is a link to follow on the way.
fn open_without_links(
    start: Option<&OwnedFd>,
    path: &[u8],
    flags: OFlags,
) -> io::Result<Option<OwnedFd>> {
    let base = start.map_or(CWD, AsFd::as_fd);
    match openat2(base, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
        Err(Errno::LOOP) => Ok(None),
        opened => Ok(Some(opened?)),
    }
}

/// A handle on what `path` names, which must exist.
pub fn resolve(
    caller: &Caller,
    start: c_int,
    path: &Path,
    mut last_link: LastLink,
) -> io::Result<OwnedFd> {
    let start = open_start(caller, start, path)?;
    let path = path.as_os_str().as_bytes();
    if path.ends_with(b"/") {
        last_link = LastLink::Follow;
    }
    let flags = match last_link {
        LastLink::Follow => HANDLE,
        LastLink::NoFollow => HANDLE | OFlags::NOFOLLOW,
    };
    if let Some(object) = open_without_links(start.as_ref(), path, flags)? {
        return Ok(object);
    }
    let found = Lookup::new(caller).find(start, path, last_link)?;
    let object = found.object.ok_or(Errno::NOENT)?;
    if found.has_final_slash && !FileType::from_raw_mode(fstat(&object)?.st_mode).is_dir() {
        return Err(Errno::NOTDIR.into());
    }
    Ok(object)
}

struct Lookup<'a> {
    caller: &'a Caller,
    links_left: usize,
}

impl<'a> Lookup<'a> {
    fn new(caller: &'a Caller) -> Self {
        Self {
            caller,
            links_left: MAX_LINKS,
        }
    }

    fn find(
        &mut self,
        start: Option<OwnedFd>,
        path: &[u8],
        last_link: LastLink,
    ) -> io::Result<Found> {
        let end = path
            .iter()
            .rposition(|&byte| byte != b'/')
            .map_or(0, |last| last + 1);
        let name_start = path[..end]
            .iter()
            .rposition(|&byte| byte == b'/')
            .map_or(0, |slash| slash + 1);
        let (way, name): (&[u8], &[u8]) = if end == 0 {
            (b"/", b".")
        } else {
            (&path[..name_start], &path[name_start..end])
        };
        let folder = self.open_folder(start, way)?;
        let mut found = self.step(folder, OsStr::from_bytes(name), last_link)?;
        found.has_final_slash |= end < path.len();
        Ok(found)
    }

    fn open_folder(&mut self, start: Option<OwnedFd>, way: &[u8]) -> io::Result<OwnedFd> {
        if way.is_empty() {
            return start.ok_or_else(|| Errno::NOENT.into());
        }
        if let Some(folder) = open_without_links(start.as_ref(), way, HANDLE)? {
            return Ok(folder);
        }
        let mut folder = match start {
            Some(start) if !way.starts_with(b"/") => start,
            _ => open("/", HANDLE, Mode::empty())?,
        };
        for name in way
            .split(|&byte| byte == b'/')
            .filter(|name| !name.is_empty())
        {
            let found = self.step(folder, OsStr::from_bytes(name), LastLink::Follow)?;
            folder = found.object.ok_or(Errno::NOENT)?;
        }
        Ok(folder)
    }

    fn step(&mut self, folder: OwnedFd, name: &OsStr, last_link: LastLink) -> io::Result<Found> {
        let mut found = Found {
            folder,
            name: name.to_owned(),
            has_final_slash: false,
            object: None,
            has_jumped: false,
        };
        let object = match openat(
            &found.folder,
            name,
            HANDLE | OFlags::NOFOLLOW,
            Mode::empty(),
        ) {
            Err(Errno::NOENT) => return Ok(found),
            opened => opened?,
        };
        if last_link == LastLink::NoFollow
            || !FileType::from_raw_mode(fstat(&object)?.st_mode).is_symlink()
        {
            found.object = Some(object);
            return Ok(found);
        }

        self.links_left = self.links_left.checked_sub(1).ok_or(Errno::LOOP)?;
        let is_in_proc = fstatfs(&found.folder)?.f_type == PROC_SUPER_MAGIC;
        if is_in_proc && fstat(&found.folder)?.st_ino != PROC_ROOT_INODE {
            // Such a link leads to an open file, whatever its text says.
            self.note_descriptor(name);
            let object = openat(&found.folder, name, HANDLE, Mode::empty());
            self.caller.require_waiting()?;
            found.object = Some(object?);
            found.has_jumped = true;
            return Ok(found);
        }
        let target = if is_in_proc && (name == "self" || name == "thread-self") {
            self.caller.thread.to_string().into_bytes()
        } else {
            readlinkat(&object, "", Vec::new())?.into_bytes()
        };
        self.find(Some(found.folder), &target, last_link)
    }

    /// A path such as `/proc/self/fd/3` asks for something else once that descriptor has changed.
    fn note_descriptor(&self, link_name: &OsStr) {
        if link_name == "cwd" {
            self.caller.note_use_of(libc::AT_FDCWD);
        } else if let Ok(number) = link_name.to_string_lossy().parse() {
            self.caller.note_use_of(number);
        }
    }
}

/// A path by which calls that take no descriptor reach the object of a handle, with no new look-up.
pub fn handle_path(handle: BorrowedFd) -> PathBuf {
    format!("/proc/self/fd/{}", handle.as_raw_fd()).into()
}

/// Where the object of a handle is now.
pub fn location(handle: BorrowedFd) -> io::Result<PathBuf> {
    // Held open, since every supervised call comes here.
    static OWN_DESCRIPTORS: LazyLock<rustix::io::Result<OwnedFd>> =
        LazyLock::new(|| open("/proc/self/fd", HANDLE, Mode::empty()));
    let descriptors = OWN_DESCRIPTORS.as_ref().map_err(|cause| *cause)?;
    let link = readlinkat(descriptors, DecInt::from_fd(handle), Vec::new())?;
    Ok(OsString::from_vec(link.into_bytes()).into())
}
