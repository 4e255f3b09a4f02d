//! A stream to which several threads write whole lines.

use std::{
    io::Write,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use crate::sys::blocking::BlockingFd;

/// The most that one write hands over, so that a slow reader can be told from one that has stopped.
const CHUNK_BYTES: usize = 256 << 10;

pub struct Outlet {
    stream: Mutex<Option<BlockingFd>>,
    chunks_written: AtomicUsize,
}

impl Outlet {
    pub fn new(stream: Option<BlockingFd>) -> Self {
        Self {
            stream: Mutex::new(stream),
            chunks_written: AtomicUsize::new(0),
        }
    }

    /// Blocks while the reader does not read. Gives false once the reader has gone.
    pub fn send(&self, lines: &str) -> bool {
        let mut stream = self.stream.lock().unwrap_or_else(PoisonError::into_inner);
        for chunk in lines.as_bytes().chunks(CHUNK_BYTES) {
            if let Some(open) = stream.as_mut()
                && open.write_all(chunk).is_err()
            {
                *stream = None;
            }
            self.chunks_written.fetch_add(1, Relaxed);
        }
        stream.is_some()
    }

    pub fn close(&self) {
        self.stream
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take();
    }

    /// A count that rises while the reader reads.
    pub fn progress(&self) -> usize {
        self.chunks_written.load(Relaxed)
    }
}
