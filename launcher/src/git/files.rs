//! Reading files that may be anything: links, pipes, or very large.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io::Read,
    os::unix::{
        ffi::OsStrExt,
        fs::{MetadataExt, OpenOptionsExt},
    },
    path::{Component, Path, PathBuf},
};

pub const MAX_FILE_BYTES: u64 = 8 << 20;

/// What is at a path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Item {
    File {
        bytes: Vec<u8>,
        mode: u32,
    },
    Link(PathBuf),
    Folder,
    /// Too large, unreadable or not a file. Any change to it changes these numbers.
    Opaque {
        inode: u64,
        changed: (i64, i64),
    },
}

impl Item {
    pub fn at(path: &Path) -> Option<Self> {
        Some(Self::of(path, &fs::symlink_metadata(path).ok()?))
    }

    /// `status` is that of `path` itself, not of what a link leads to.
    pub fn of(path: &Path, status: &fs::Metadata) -> Self {
        let known = if status.is_dir() {
            Some(Self::Folder)
        } else if status.is_symlink() {
            fs::read_link(path).ok().map(Self::Link)
        } else {
            read(path).map(|bytes| Self::File {
                bytes,
                mode: status.mode() & 0o777,
            })
        };
        known.unwrap_or_else(|| Self::unread(status))
    }

    pub fn unread(status: &fs::Metadata) -> Self {
        Self::Opaque {
            inode: status.ino(),
            changed: (status.ctime(), status.ctime_nsec()),
        }
    }

    pub fn bytes(&self) -> Option<&[u8]> {
        if let Self::File { bytes, .. } = self {
            Some(bytes)
        } else {
            None
        }
    }
}

/// The content of a regular file of a sane size. It never waits for a writer.
pub fn read(path: &Path) -> Option<Vec<u8>> {
    fs::metadata(path)
        .ok()
        .filter(|status| status.is_file() && status.len() <= MAX_FILE_BYTES)?;
    let file = File::options()
        .read(true)
        .custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY)
        .open(path)
        .ok()?;
    let mut bytes = Vec::new();
    file.take(MAX_FILE_BYTES)
        .read_to_end(&mut bytes)
        .ok()
        .map(|_| bytes)
}

pub fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// `base/relative`, if no link lies on the way. A link such as `/proc/self/cwd` leads elsewhere for each reader.
pub fn without_links(base: &Path, relative: &Path) -> Option<PathBuf> {
    let mut path = base.to_owned();
    for component in relative.components() {
        step(&mut path, component);
        if path.is_symlink() {
            return None;
        }
    }
    Some(path)
}

/// Moves a path that has no link in it by one component.
pub fn step(path: &mut PathBuf, component: Component) {
    match component {
        Component::CurDir => {}
        Component::ParentDir => drop(path.pop()),
        _ => path.push(component),
    }
}
