//! Cuts a stream into lines, in bounded memory and without copying them.

use std::io::{ErrorKind, Read};

/// The longest frame, without its line feed.
pub const MAX_FRAME_BYTES: usize = 64 << 20;
/// The size that the buffer starts with, grows by, and shrinks back to.
const IDLE_BUFFER_BYTES: usize = 64 << 10;

#[derive(Debug, PartialEq, Eq)]
pub enum Frame<'a> {
    /// A whole line, with its line feed.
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
    /// The unread bytes up to the next line feed belong to an oversized line.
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
            let unsearched = &self.buffer[self.searched..self.end];
            let line_feed = memchr::memchr(b'\n', unsearched).map(|at| self.searched + at);
            let is_complete = line_feed.is_some();
            let is_oversized = line_feed.unwrap_or(self.end) - self.start > self.limit;
            self.searched = line_feed.map_or(self.end, |at| at + 1);

            if self.skipping {
                self.start = self.searched;
                if is_complete {
                    self.skipping = false;
                    continue;
                }
            } else if is_complete || is_oversized {
                let line = &self.buffer[self.start..self.searched];
                self.start = self.searched;
                self.skipping = !is_complete;
                if is_oversized {
                    return Some(Frame::Oversized(line));
                }
                return Some(Frame::Line(line));
            }
            if !self.fill() {
                return None;
            }
        }
    }

    /// Reads more of the stream. Gives false once it has ended or failed.
    fn fill(&mut self) -> bool {
        self.compact();
        if self.end == self.buffer.len() {
            self.buffer.resize(self.end + IDLE_BUFFER_BYTES, 0);
        }
        match self.source.read(&mut self.buffer[self.end..]) {
            Ok(count @ 1..) => self.end += count,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            // The last line needs no line feed.
            Ok(0) if self.end > 0 => {
                self.buffer[self.end] = b'\n';
                self.end += 1;
            }
            _ => return false,
        }
        true
    }

    fn compact(&mut self) {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            self.searched -= self.start;
            self.end -= self.start;
            self.start = 0;
        }
    }

    /// Gives back the room that a large frame took, once `is_quiet` says that no more is coming for now.
    pub fn shrink_if_idle(&mut self, is_quiet: impl FnOnce(&R) -> bool) {
        if self.buffer.len() > IDLE_BUFFER_BYTES && self.start == self.end && is_quiet(&self.source)
        {
            self.compact();
            self.buffer.truncate(IDLE_BUFFER_BYTES);
            self.buffer.shrink_to_fit();
        }
    }
}
