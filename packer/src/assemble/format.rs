//! What kind of file a source is, by its first bytes.

use std::io::{self, BufReader, Read};

use anyhow::{Context, Result, bail, ensure};

use super::{budget::MAX_EXPANDED_BYTES, window::Window};

pub const BUFFER_BYTES: usize = 128 << 10;
const TAR_BLOCK: usize = 512;

#[derive(Clone, Copy)]
pub enum Format {
    Tar(Option<Compression>),
    Zip,
    /// Compressed, with no archive inside.
    OneFile(Compression),
    Plain,
}

#[derive(Clone, Copy)]
pub enum Compression {
    Gzip,
    Zstd,
    Bzip2,
}

impl Format {
    pub fn of(bytes: &Window) -> Result<Self> {
        let compression = match bytes.first(262)?.as_slice() {
            head if head.get(257..) == Some(b"ustar") => return Ok(Self::Tar(None)),
            [b'P', b'K', 3 | 5, ..] => return Ok(Self::Zip),
            [0x1f, 0x8b, ..] => Compression::Gzip,
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Compression::Zstd,
            [b'B', b'Z', b'h', ..] => Compression::Bzip2,
            [0xfd, b'7', b'z', b'X', b'Z', ..] => {
                bail!("xz is not supported; use the gzip, zstd, bzip2 or zip form of this archive")
            }
            _ => return Ok(Self::Plain),
        };
        let head = compression.head(bytes)?;
        if is_tar(&head) {
            Ok(Self::Tar(Some(compression)))
        } else {
            Ok(Self::OneFile(compression))
        }
    }
}

impl Compression {
    pub fn decoder<'a>(self, bytes: Window<'a>) -> Result<Box<dyn Read + 'a>> {
        let input = BufReader::with_capacity(BUFFER_BYTES, bytes);
        Ok(match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(input)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(input)?),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(input)),
        })
    }

    /// The start of what `bytes` expand to.
    pub fn head(self, bytes: &Window) -> Result<Vec<u8>> {
        let mut head = Vec::new();
        self.decoder(bytes.clone())?
            .take(TAR_BLOCK as u64)
            .read_to_end(&mut head)
            .context("it is damaged")?;
        Ok(head)
    }

    /// No format states the expanded size reliably, so the bytes are expanded and counted.
    pub fn expanded_size(self, bytes: &Window) -> Result<u64> {
        let decoder = self.decoder(bytes.clone())?.take(MAX_EXPANDED_BYTES + 1);
        let mut input = BufReader::with_capacity(BUFFER_BYTES, decoder);
        let size = io::copy(&mut input, &mut io::sink()).context("it is damaged")?;
        ensure!(
            size <= MAX_EXPANDED_BYTES,
            "it expands past the limit of {MAX_EXPANDED_BYTES} bytes"
        );
        Ok(size)
    }
}

/// The oldest form of tar has no magic number, but each has a checksum in octal.
fn is_tar(head: &[u8]) -> bool {
    head.len() == TAR_BLOCK && tar::Header::from_byte_slice(head).cksum().is_ok()
}
