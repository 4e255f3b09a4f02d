//! SHA-256 that can be checked on many cores.
//!
//! The state of the hash after each whole [`STRIDE`] of a file, but for the file's end, is kept as a hint.
//! A checker resumes from one hint and must arrive at the next; the first starts from the standard state and
//! the last must arrive at the pinned digest. A wrong hint therefore breaks the chain, and needs no trust.

use std::io;

use sha2::{Digest as _, Sha256, digest::common::hazmat::SerializableState};

use crate::Digest;

pub const STRIDE: u64 = 1 << 20;
const BLOCK: u64 = 64;

/// The eight words of the hash's state, each little-endian.
pub type Hint = [u8; 32];

/// How many hints a file of this size has.
pub fn hint_count(size: u64) -> u64 {
    size.saturating_sub(1) / STRIDE
}

/// Hashes a file and collects its hints.
#[derive(Default, Clone)]
pub struct FileHasher {
    state: Sha256,
    size: u64,
    hints: Vec<Hint>,
}

/// All that a pack records of a file's content.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hashed {
    pub sha256: Digest,
    pub size: u64,
    pub hints: Vec<Hint>,
}

impl FileHasher {
    pub fn update(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let into_stride = self.size % STRIDE;
            if into_stride == 0 && self.size > 0 {
                self.hints.push(hint_of(&self.state));
            }
            let room = usize::try_from(STRIDE - into_stride).expect("a stride fits in memory");
            let (now, later) = bytes.split_at(room.min(bytes.len()));
            self.state.update(now);
            self.size += now.len() as u64;
            bytes = later;
        }
    }

    pub fn finish(self) -> Hashed {
        Hashed { sha256: Digest(self.state.finalize().into()), size: self.size, hints: self.hints }
    }
}

impl io::Write for FileHasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) fn hint_of(state: &Sha256) -> Hint {
    *state.serialize().first_chunk().expect("a serialised hash starts with its words")
}

/// The hash as it stood `offset` bytes into a file, where `hint` was taken.
pub(crate) fn resume(hint: &Hint, offset: u64) -> Sha256 {
    let mut serialized = Sha256::new().serialize();
    serialized[..32].copy_from_slice(hint);
    serialized[32..40].copy_from_slice(&(offset / BLOCK).to_le_bytes());
    Sha256::deserialize(&serialized).expect("any words and block count make a state")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Stored packs hold hints, so their layout must outlive any release of `sha2`.
    #[test]
    fn a_hint_is_the_state_words_little_endian() {
        assert_eq!(const_hex::encode(&hint_of(&Sha256::new())[..8]), "67e6096a85ae67bb");
    }

    #[test]
    fn resuming_from_the_last_hint_gives_the_plain_digest() {
        for size in [(1 << 20) + 1, 2 << 20, (2 << 20) + 77] {
            let bytes: Vec<u8> = (0..=250).cycle().take(size).collect();
            let mut hasher = FileHasher::default();
            bytes.chunks(300_007).for_each(|chunk| hasher.update(chunk));
            let hashed = hasher.finish();
            assert_eq!((hashed.sha256, hashed.hints.len() as u64), (Digest::of(&bytes), hint_count(hashed.size)));

            let offset = hashed.hints.len() << 20;
            let rest = resume(hashed.hints.last().unwrap(), offset as u64).chain_update(&bytes[offset..]);
            assert_eq!(Digest(rest.finalize().into()), hashed.sha256);
        }
    }
}
