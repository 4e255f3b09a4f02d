//! Reaches and writes a closure's files beneath a folder, by descriptor.

use std::{
    fs::File,
    io,
    os::{
        fd::{AsFd, BorrowedFd, OwnedFd},
        unix::fs::FileExt,
    },
};

use nix::{
    errno::Errno,
    fcntl::{OFlag, openat},
    sys::stat::{Mode, mkdirat},
    unistd::symlinkat,
};

use crate::{
    closure::{FileEntry, Link},
    error::{PackError, writing},
};

const OPEN: OFlag = OFlag::O_NOFOLLOW.union(OFlag::O_CLOEXEC);
const EXECUTABLE: Mode = Mode::from_bits_truncate(0o755);
const PLAIN: Mode = Mode::from_bits_truncate(0o644);

/// One worker's view of the tree. It keeps the folders of its last file open, since the next is usually beside it.
pub(crate) struct Tree<'a> {
    root: BorrowedFd<'a>,
    open: Vec<OpenFolder<'a>>,
    creates_folders: bool,
}

struct OpenFolder<'a> {
    name: &'a str,
    descriptor: OwnedFd,
}

impl<'a> Tree<'a> {
    pub fn new(root: BorrowedFd<'a>) -> Self {
        Self {
            root,
            open: Vec::new(),
            creates_folders: true,
        }
    }

    /// A view of a tree that is only to be read.
    pub fn existing(root: BorrowedFd<'a>) -> Self {
        Self {
            creates_folders: false,
            ..Self::new(root)
        }
    }

    /// Writes all of a small file, or a part of a large one whose other parts other workers write.
    pub fn write(
        &mut self,
        file: &'a FileEntry,
        offset: u64,
        bytes: &[u8],
    ) -> Result<(), PackError> {
        self.write_file(file, offset, bytes)
            .map_err(writing(file.path.as_ref()))
    }

    fn write_file(&mut self, file: &'a FileEntry, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let (folder, name) = file.path.split();
        let mut flags = OPEN | OFlag::O_WRONLY | OFlag::O_CREAT;
        flags.set(OFlag::O_EXCL, bytes.len() as u64 == file.size);
        let mode = if file.executable { EXECUTABLE } else { PLAIN };
        let opened = openat(self.enter(folder)?, name, flags, mode)?;
        File::from(opened).write_all_at(bytes, offset)
    }

    pub fn link(&mut self, link: &'a Link) -> Result<(), PackError> {
        let (folder, name) = link.path.split();
        let path = link.path.as_ref();
        let folder = self.enter(folder).map_err(writing(path))?;
        symlinkat(link.target.as_str(), folder, name).map_err(|errno| writing(path)(errno.into()))
    }

    /// Opens `folder`, through no link. In a new tree, it creates the folders that are missing.
    pub fn enter(&mut self, folder: &'a str) -> io::Result<BorrowedFd<'_>> {
        let names = folder.split_terminator('/');
        let shared = names
            .clone()
            .zip(&self.open)
            .take_while(|(name, open)| *name == open.name)
            .count();
        self.open.truncate(shared);
        for name in names.skip(shared) {
            if self.creates_folders {
                match mkdirat(self.current(), name, EXECUTABLE) {
                    Ok(()) | Err(Errno::EEXIST) => {}
                    Err(error) => return Err(error.into()),
                }
            }
            let descriptor = openat(
                self.current(),
                name,
                OPEN | OFlag::O_DIRECTORY,
                Mode::empty(),
            )?;
            self.open.push(OpenFolder { name, descriptor });
        }
        Ok(self.current())
    }

    fn current(&self) -> BorrowedFd<'_> {
        self.open
            .last()
            .map_or(self.root, |folder| folder.descriptor.as_fd())
    }
}
