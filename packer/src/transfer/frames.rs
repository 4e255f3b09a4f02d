//! Zstandard on all cores.
//!
//! Each [`FRAME_BYTES`] of input becomes a frame of its own. So the output does not depend on the number of
//! threads, any decoder reads it, and this one decodes several frames at once.

use std::{
    collections::VecDeque,
    io::{self, BufRead, Cursor, Read, Write},
    sync::mpsc::{self, Receiver},
};

use zstd::{
    bulk::{Compressor, Decompressor},
    zstd_safe::{compress_bound, find_frame_compressed_size, get_frame_content_size},
};

// A change to either changes the digest of every archive and layer.
const FRAME_BYTES: usize = 4 << 20;
const LEVEL: i32 = 6;

/// Jobs that run in parallel and give their results in order.
#[derive(Default)]
struct Jobs(VecDeque<Receiver<io::Result<Vec<u8>>>>);

impl Jobs {
    /// Enough to keep the cores busy, and few enough to bound memory.
    fn is_full(&self) -> bool {
        self.0.len() >= 2 * rayon::current_num_threads().min(16)
    }

    fn start(&mut self, job: impl FnOnce() -> io::Result<Vec<u8>> + Send + 'static) {
        let (sender, receiver) = mpsc::channel();
        // Nobody waits for the result once an earlier job has failed.
        rayon::spawn(move || {
            let _ = sender.send(job());
        });
        self.0.push_back(receiver);
    }

    /// Waits for the result of the oldest job, if there is one.
    fn oldest(&mut self) -> io::Result<Option<Vec<u8>>> {
        let Some(receiver) = self.0.pop_front() else {
            return Ok(None);
        };
        let output = receiver.recv().expect("a job does not panic")?;
        Ok(Some(output))
    }
}

pub struct Encoder<W> {
    output: W,
    pending: Vec<u8>,
    jobs: Jobs,
}

impl<W: Write> Encoder<W> {
    pub fn new(output: W) -> Self {
        Self {
            output,
            pending: Vec::new(),
            jobs: Jobs::default(),
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.end_frame();
        while let Some(frame) = self.jobs.oldest()? {
            self.output.write_all(&frame)?;
        }
        self.output.flush()
    }

    fn end_frame(&mut self) {
        let input = std::mem::replace(&mut self.pending, Vec::with_capacity(FRAME_BYTES));
        self.jobs.start(move || {
            let mut compressor = Compressor::new(LEVEL)?;
            compressor.include_checksum(true)?;
            compressor.compress(&input)
        });
    }
}

impl<W: Write> Write for Encoder<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.pending.len() == FRAME_BYTES {
            if self.jobs.is_full()
                && let Some(frame) = self.jobs.oldest()?
            {
                self.output.write_all(&frame)?;
            }
            self.end_frame();
        }
        let taken = bytes.len().min(FRAME_BYTES - self.pending.len());
        self.pending.extend_from_slice(&bytes[..taken]);
        Ok(taken)
    }

    /// This does nothing, since a frame that ended early would change the output.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Reads any Zstandard stream: in parallel as far as its frames are small, and the rest on one core.
pub struct Decoder<'a> {
    /// `None` once the small frames have ended.
    input: Option<Box<dyn Read + 'a>>,
    /// From its position on: input that is read, and given to no job yet.
    ahead: Cursor<Vec<u8>>,
    jobs: Jobs,
    current: Cursor<Vec<u8>>,
    rest: Box<dyn Read + 'a>,
}

impl<'a> Decoder<'a> {
    pub fn new(input: impl Read + 'a) -> Self {
        let input = Box::new(input);
        let rest = Box::new(io::empty());
        Self {
            input: Some(input),
            ahead: Cursor::default(),
            jobs: Jobs::default(),
            current: Cursor::default(),
            rest,
        }
    }

    fn start_jobs(&mut self) -> io::Result<()> {
        while !self.jobs.is_full()
            && let Some(mut input) = self.input.take()
        {
            if let Some((frame, size)) = self.small_frame(&mut input)? {
                // The buffer that was just read out serves again, since fresh memory costs a third of the decoding.
                let mut decoded = std::mem::take(&mut self.current).into_inner();
                decoded.clear();
                decoded.reserve_exact(size);
                self.jobs.start(move || {
                    Decompressor::new()?.decompress_to_buffer(&frame, &mut decoded)?;
                    Ok(decoded)
                });
                self.input = Some(input);
            } else if !self.ahead.fill_buf()?.is_empty() {
                let remaining = std::mem::take(&mut self.ahead).chain(input);
                self.rest = Box::new(zstd::Decoder::new(remaining)?);
            }
        }
        Ok(())
    }

    /// The next frame and its decoded size, if it says that this is at most [`FRAME_BYTES`].
    fn small_frame(&mut self, input: &mut impl Read) -> io::Result<Option<(Vec<u8>, usize)>> {
        loop {
            let ahead = self.ahead.fill_buf()?;
            if let Ok(length) = find_frame_compressed_size(ahead) {
                let Ok(Some(size)) = get_frame_content_size(ahead) else {
                    return Ok(None);
                };
                let size = usize::try_from(size).unwrap_or(usize::MAX);
                if size > FRAME_BYTES {
                    return Ok(None);
                }
                let frame = ahead[..length].to_vec();
                self.ahead.consume(length);
                return Ok(Some((frame, size)));
            }
            let unused = ahead.len();
            self.ahead.set_position(0);
            let buffer = self.ahead.get_mut();
            buffer.drain(..buffer.len() - unused);
            if unused > compress_bound(FRAME_BYTES)
                || input.take(FRAME_BYTES as u64 / 8).read_to_end(buffer)? == 0
            {
                return Ok(None);
            }
        }
    }
}

impl Read for Decoder<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.fill_buf()?.is_empty() {
            self.start_jobs()?;
            let Some(decoded) = self.jobs.oldest()? else {
                return self.rest.read(buffer);
            };
            self.current = Cursor::new(decoded);
        }
        self.current.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(stream: &[u8]) -> io::Result<Vec<u8>> {
        let mut decoded = Vec::new();
        Decoder::new(stream)
            .read_to_end(&mut decoded)
            .map(|_| decoded)
    }

    #[test]
    fn small_and_large_frames_mix_and_a_cut_is_noticed() {
        for size in [0, 1, FRAME_BYTES, 5 * FRAME_BYTES + 1] {
            let bytes = &b"seven b".repeat(size / 7 + 1)[..size];
            let mut stream = Vec::new();
            let mut encoder = Encoder::new(&mut stream);
            encoder
                .write_all(bytes)
                .and_then(|()| encoder.finish())
                .unwrap();
            assert!(zstd::decode_all(&stream[..]).unwrap() == bytes);
            assert!(decode(&stream[..stream.len() - 1]).is_err());

            let mixed = [&stream[..], &zstd::encode_all(bytes, 1).unwrap(), &stream].concat();
            assert!(decode(&mixed).unwrap() == bytes.repeat(3));
        }
    }
}
