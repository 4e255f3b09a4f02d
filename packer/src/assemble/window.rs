//! A range of a file that reads like a file of its own.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    os::unix::fs::FileExt,
};

use anyhow::{Result, ensure};

/// A run of a file's bytes, read without moving the file's own position.
#[derive(Clone)]
pub struct Window<'a> {
    file: &'a File,
    start: u64,
    pub size: u64,
    position: u64,
}

impl<'a> Window<'a> {
    pub fn new(file: &'a File, start: u64, size: u64) -> Self {
        Self {
            file,
            start,
            size,
            position: 0,
        }
    }

    pub fn whole(file: &'a File) -> io::Result<Self> {
        Ok(Self::new(file, 0, file.metadata()?.len()))
    }

    /// The `length` bytes at `offset`. Without a length, all the bytes from there on.
    pub fn part(&self, offset: u64, length: Option<u64>) -> Result<Self> {
        let rest = self.size.saturating_sub(offset);
        let length = length.unwrap_or(rest);
        ensure!(
            offset <= self.size && length <= rest,
            "the range ends past the {} bytes that there are",
            self.size
        );
        Ok(Self::new(self.file, self.start + offset, length))
    }

    /// The first `limit` bytes, or all if there are fewer.
    pub fn first(&self, limit: u64) -> Result<Vec<u8>> {
        let mut bytes = vec![0; usize::try_from(self.size.min(limit))?];
        self.file.read_exact_at(&mut bytes, self.start)?;
        Ok(bytes)
    }
}

impl Read for Window<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let position = self.position.min(self.size);
        let left = usize::try_from(self.size - position).unwrap_or(usize::MAX);
        let room = buffer.len().min(left);
        let length = self
            .file
            .read_at(&mut buffer[..room], self.start + position)?;
        self.position += length as u64;
        Ok(length)
    }
}

impl Seek for Window<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(distance) => self.size.checked_add_signed(distance),
            SeekFrom::Current(distance) => self.position.checked_add_signed(distance),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
