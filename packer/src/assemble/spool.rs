//! The spool: one nameless file that holds every unpacked file's bytes, in whatever order they came.
//!
//! No path from an archive ever reaches the file system, and memory does not grow with the files' sizes.

use std::{
    fs::File,
    io::Read,
    os::unix::fs::FileExt,
    sync::atomic::{AtomicU64, AtomicUsize, Ordering},
};

use acpack_format::{
    Digest,
    closure::{MAX_ENTRIES, MAX_TOTAL_BYTES},
    hash::{FileHasher, Hashed},
};
use anyhow::{Context, Result, ensure};

use super::window::Window;
use crate::fetch::Cache;

const CHUNK_BYTES: u64 = 256 << 10;
const HEAD_BYTES: u64 = 2048;
/// The largest file that is changed, and so held in memory.
const MAX_READ_BYTES: u64 = 256 << 20;

/// A file's content.
#[derive(Debug, Clone)]
pub struct Blob {
    pub hashed: Hashed,
    pub executable: bool,
    /// Its place in the spool. A file that is only declared has none.
    offset: Option<u64>,
}

impl Blob {
    pub fn declared(sha256: Digest, size: u64, executable: bool) -> Self {
        Self {
            hashed: Hashed {
                sha256,
                size,
                hints: Vec::new(),
            },
            executable,
            offset: None,
        }
    }
}

pub struct Spool {
    file: File,
    end: AtomicU64,
    entries: AtomicUsize,
}

impl Spool {
    pub fn new(cache: &Cache) -> Result<Self> {
        // A cache that is mounted read-only still serves an offline build.
        let file = match cache.scratch() {
            Ok(scratch) => tempfile::tempfile_in(scratch.path()),
            Err(_) => tempfile::tempfile(),
        };
        Ok(Self {
            file: file.context("cannot create a temporary file")?,
            end: 0.into(),
            entries: 0.into(),
        })
    }

    /// Counts a file or a link as it is found. Sources that are each within the limit could together fill memory.
    pub fn count_entry(&self) -> Result<()> {
        let earlier = self.entries.fetch_add(1, Ordering::Relaxed);
        ensure!(
            earlier < MAX_ENTRIES,
            "the pack is over the limit of {MAX_ENTRIES} files"
        );
        Ok(())
    }

    /// Takes `size` bytes from `reader`, which must have exactly those.
    pub fn add(&self, reader: &mut dyn Read, size: u64, executable: bool) -> Result<Blob> {
        let offset = self
            .end
            .fetch_add(size.min(MAX_TOTAL_BYTES), Ordering::Relaxed);
        ensure!(
            offset.saturating_add(size) <= MAX_TOTAL_BYTES,
            "the files are over the limit of {MAX_TOTAL_BYTES} bytes"
        );
        let mut hasher = FileHasher::default();
        let mut buffer = vec![0; usize::try_from(size.min(CHUNK_BYTES))?];
        for done in (0..size).step_by(usize::try_from(CHUNK_BYTES)?) {
            let chunk = &mut buffer[..usize::try_from((size - done).min(CHUNK_BYTES))?];
            reader
                .read_exact(chunk)
                .with_context(|| format!("cannot read its {size} bytes"))?;
            hasher.update(chunk);
            self.file
                .write_all_at(chunk, offset + done)
                .context("cannot write to the cache's file system")?;
        }
        ensure!(
            reader.read(&mut [0])? == 0,
            "it is longer than its stated {size} bytes"
        );
        Ok(Blob {
            hashed: hasher.finish(),
            executable,
            offset: Some(offset),
        })
    }

    pub fn add_bytes(&self, mut bytes: &[u8], executable: bool) -> Result<Blob> {
        let size = bytes.len() as u64;
        self.add(&mut bytes, size, executable)
    }

    pub fn window(&self, blob: &Blob) -> Result<Window<'_>> {
        let start = blob
            .offset
            .context("its source only declares it; take it with `only` in place of `files`")?;
        Ok(Window::new(&self.file, start, blob.hashed.size))
    }

    pub fn read(&self, blob: &Blob) -> Result<Vec<u8>> {
        ensure!(
            blob.hashed.size <= MAX_READ_BYTES,
            "it is over the limit of {MAX_READ_BYTES} bytes for a change"
        );
        self.window(blob)?.first(blob.hashed.size)
    }

    /// Enough of the start to tell what kind of file it is, unless it is only declared.
    pub fn head(&self, blob: &Blob) -> Result<Option<Vec<u8>>> {
        if blob.offset.is_none() {
            return Ok(None);
        }
        Ok(Some(self.window(blob)?.first(HEAD_BYTES)?))
    }
}
