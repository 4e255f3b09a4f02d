//! The agent's `.git` files that lead into a repository which it could still take away.
//!
//! A link in that repository's place would lead git to any other, in this launch or a later one. So such a file is
//! emptied before its repository goes. `git worktree repair` fills it again.

use std::{
    fs::File,
    io,
    os::{
        fd::{AsFd, BorrowedFd},
        unix::fs::{FileExt, MetadataExt},
    },
    path::{Path, PathBuf},
    sync::Mutex,
};

use rustix::{fs::OFlags, io::Errno};

use super::entry::reopen;
use crate::git::guard::as_marker;

/// Each pointer holds a descriptor.
const MAX_POINTERS: usize = 512;

#[derive(Default)]
pub struct Pointers(Mutex<Vec<Pointer>>);

struct Pointer {
    /// A handle on the file, wherever it has been moved.
    handle: File,
    text: Vec<u8>,
    repository: PathBuf,
}

impl Pointer {
    /// Git rewrites the `.git` file of a submodule that it has cloned.
    fn open_if_unchanged(&self) -> io::Result<Option<File>> {
        let status = self.handle.metadata()?;
        if status.nlink() == 0 || status.len() != self.text.len() as u64 {
            return Ok(None);
        }
        let file = reopen(self.handle.as_fd(), OFlags::RDWR)?;
        let mut text = vec![0; self.text.len()];
        file.read_exact_at(&mut text, 0)?;
        Ok((text == self.text).then_some(file))
    }
}

impl Pointers {
    /// `handle` is that of the file which is about to hold `text`.
    pub fn add(&self, handle: BorrowedFd, text: &[u8], repository: PathBuf) -> io::Result<()> {
        let mut pointers = self.0.lock().expect("no holder panics");
        if pointers.len() == MAX_POINTERS {
            pointers.retain(|pointer| !matches!(pointer.open_if_unchanged(), Ok(None)));
        }
        if pointers.len() == MAX_POINTERS {
            return Err(Errno::MFILE.into());
        }
        let handle = reopen(handle, OFlags::PATH)?;
        pointers.push(Pointer {
            handle,
            text: text.into(),
            repository,
        });
        Ok(())
    }

    /// Empties each file whose repository would stop being one, or stop being there, if `path` were taken away.
    pub fn release(&self, path: &Path) -> io::Result<()> {
        let mut pointers = self.0.lock().expect("no holder panics");
        let is_marker = || path.file_name().and_then(as_marker).is_some();
        let is_affected = |pointer: &Pointer| {
            pointer.repository.starts_with(path)
                || (path.parent() == Some(&pointer.repository) && is_marker())
        };
        for pointer in pointers.iter().filter(|pointer| is_affected(pointer)) {
            if let Some(file) = pointer.open_if_unchanged()? {
                file.set_len(0)?;
            }
        }
        pointers.retain(|pointer| !is_affected(pointer));
        Ok(())
    }
}
