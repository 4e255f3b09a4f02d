//! A writer that hashes what passes through it.

use std::io::{self, Write};

use acpack_format::hash::FileHasher;

/// Writes the same bytes to a hasher and to an output.
pub struct Tee<'a, W> {
    hasher: &'a mut FileHasher,
    output: W,
}

impl<'a, W> Tee<'a, W> {
    pub fn new(hasher: &'a mut FileHasher, output: W) -> Self {
        Self { hasher, output }
    }
}

impl<W: Write> Write for Tee<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.hasher.update(bytes);
        self.output.write_all(bytes)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}
