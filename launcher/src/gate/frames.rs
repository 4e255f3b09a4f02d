//! Cuts a stream into lines, in bounded memory and without copying them.

use std::io::{ErrorKind, Read};

/// The longest frame, without its line feed.
pub const MAX_FRAME_BYTES: usize = 64 << 20;
const RESTING_BYTES: usize = 64 << 10;

#[derive(Debug, PartialEq, Eq)]
pub enum Frame<'a> {
    /// It ends with a line feed.
    Line(&'a [u8]),
    /// The beginning of a line that is too long. The rest is skipped as it arrives.
    Oversized(&'a [u8]),
}

pub struct Frames<R> {
    source: R,
    limit: usize,
    buffer: Vec<u8>,
    /// `buffer[start..end]` is unread, and `buffer[start..searched]` has no line feed.
    start: usize,
    searched: usize,
    end: usize,
    skipping: bool,
}

impl<R: Read> Frames<R> {
    pub fn new(source: R, limit: usize) -> Self {
        Self {
            source,
            limit,
            buffer: Vec::new(),
            start: 0,
            searched: 0,
            end: 0,
            skipping: false,
        }
    }

    /// Gives `None` at the end of the stream, or when it fails.
    pub fn next_frame(&mut self) -> Option<Frame<'_>> {
        loop {
            let feed = memchr::memchr(b'\n', &self.buffer[self.searched..self.end])
                .map(|at| self.searched + at);
            let oversized = feed.unwrap_or(self.end) - self.start > self.limit;
            self.searched = feed.map_or(self.end, |at| at + 1);
            if self.skipping {
                (self.start, self.skipping) = (self.searched, feed.is_none());
                if feed.is_some() {
                    continue;
                }
            } else if oversized || feed.is_some() {
                let line = &self.buffer[self.start..self.searched];
                (self.start, self.skipping) = (self.searched, feed.is_none());
                return Some(if oversized {
                    Frame::Oversized(line)
                } else {
                    Frame::Line(line)
                });
            }
            self.fill()?;
        }
    }

    fn fill(&mut self) -> Option<()> {
        self.compact();
        if self.end == self.buffer.len() {
            self.buffer.resize(self.end + RESTING_BYTES, 0);
        }
        match self.source.read(&mut self.buffer[self.end..]) {
            Ok(count @ 1..) => self.end += count,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            // The last line needs no line feed.
            Ok(0) if self.end > 0 => {
                self.buffer[self.end] = b'\n';
                self.end += 1;
            }
            _ => return None,
        }
        Some(())
    }

    fn compact(&mut self) {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.searched, self.end, self.start) =
                (self.searched - self.start, self.end - self.start, 0);
        }
    }

    /// Gives back the room that a large frame took, once `is_quiet` says that no more is coming for now.
    pub fn rest(&mut self, is_quiet: impl FnOnce(&R) -> bool) {
        if self.buffer.len() > RESTING_BYTES && self.start == self.end && is_quiet(&self.source) {
            self.compact();
            self.buffer.truncate(RESTING_BYTES);
            self.buffer.shrink_to_fit();
        }
    }
}
