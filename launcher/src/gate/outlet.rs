//! Where several threads write whole lines.

use std::{
    io::Write,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use crate::sys::blocking::BlockingFd;

/// The most that one write hands over, so that a slow reader can be told from one that has stopped.
const STRIDE_BYTES: usize = 256 << 10;

pub struct Outlet {
    stream: Mutex<Option<BlockingFd>>,
    strides: AtomicUsize,
}

impl Outlet {
    pub fn new(stream: Option<BlockingFd>) -> Self {
        Self {
            stream: Mutex::new(stream),
            strides: AtomicUsize::new(0),
        }
    }

    /// Blocks while the reader does not read. False once it has gone.
    pub fn send(&self, lines: &str) -> bool {
        let mut stream = self.stream.lock().unwrap_or_else(PoisonError::into_inner);
        for stride in lines.as_bytes().chunks(STRIDE_BYTES) {
            stream.take_if(|stream| stream.write_all(stride).is_err());
            self.strides.fetch_add(1, Relaxed);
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
        self.strides.load(Relaxed)
    }
}
