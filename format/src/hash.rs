//! SHA-256 that can be checked on many cores.
//!
//! The state of the hash after each whole [`STRIDE`] of a file, but for the file's end, is kept as a hint.
//! A checker resumes from one hint and must arrive at the next; the first starts from the standard state and
//! the last must arrive at the pinned digest. A wrong hint therefore breaks the chain, and needs no trust.

use std::{io, slice};

use sha2::{
    Digest as _, Sha256, block_api::compress256, digest::common::hazmat::SerializableState,
};

use crate::digest::Digest;

pub const STRIDE: u64 = 1 << 20;
const BLOCK: usize = 64;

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
        Hashed {
            sha256: Digest(self.state.finalize().into()),
            size: self.size,
            hints: self.hints,
        }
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

fn hint_of(state: &Sha256) -> Hint {
    *state
        .serialize()
        .first_chunk()
        .expect("a serialised hash starts with its words")
}

/// The hashing of one stretch of a file, which starts on a stride.
pub(crate) struct Stretch<'a> {
    words: [u32; 8],
    /// What is still to be hashed.
    blocks: &'a [[u8; BLOCK]],
    tail: &'a [u8],
    /// The whole blocks from the file's start to the stretch's end.
    block_count: u64,
}

impl<'a> Stretch<'a> {
    /// `bytes` lie at `offset` in their file, and `hint` was taken there. The file's start has none.
    pub fn new(hint: Option<&Hint>, offset: u64, bytes: &'a [u8]) -> Self {
        let hint = match hint {
            Some(hint) => *hint,
            None => hint_of(&Sha256::new()),
        };
        let (blocks, tail) = bytes.as_chunks();
        let words = std::array::from_fn(|index| u32::from_le_bytes(hint.as_chunks().0[index]));
        Self {
            words,
            blocks,
            tail,
            block_count: offset / BLOCK as u64 + blocks.len() as u64,
        }
    }

    /// Hashes two stretches at a time, block by block in turn. Each block waits on the one before it in its own
    /// stretch, so a core with SHA instructions overlaps the two, and is half as fast again.
    pub fn hash_all(stretches: &mut [Self]) {
        let Some((mut longer, rest)) = stretches.split_first_mut() else {
            return;
        };
        for other in rest {
            while let ([one, ones @ ..], [another, others @ ..]) = (longer.blocks, other.blocks) {
                compress256(&mut longer.words, slice::from_ref(one));
                compress256(&mut other.words, slice::from_ref(another));
                longer.blocks = ones;
                other.blocks = others;
            }
            if longer.blocks.is_empty() {
                longer = other;
            }
        }
        longer.hash_rest();
    }

    fn hash_rest(&mut self) {
        compress256(&mut self.words, std::mem::take(&mut self.blocks));
    }

    /// The hint at the end of a stretch that is a whole stride.
    pub fn into_hint(mut self) -> Hint {
        self.hash_rest();
        *self
            .words
            .map(u32::to_le_bytes)
            .as_flattened()
            .first_chunk()
            .expect("eight words fill a hint")
    }

    /// The digest of a file that ends with this stretch.
    pub fn into_digest(self) -> Digest {
        let mut serialized = Sha256::new().serialize();
        let tail = self.tail;
        // A serialised hash starts with its eight words, and then its count of blocks.
        serialized[32..40].copy_from_slice(&self.block_count.to_le_bytes());
        serialized[..32].copy_from_slice(&self.into_hint());
        let state =
            Sha256::deserialize(&serialized).expect("any words and block count make a state");
        Digest(state.chain_update(tail).finalize().into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Stored packs hold hints, so their layout must outlive any release of `sha2`.
    #[test]
    fn a_hint_is_the_state_words_little_endian() {
        assert_eq!(
            const_hex::encode(&hint_of(&Sha256::new())[..8]),
            "67e6096a85ae67bb"
        );
    }

    #[test]
    fn resuming_from_the_last_hint_gives_the_plain_digest() {
        for size in [(1 << 20) + 1, 2 << 20, (2 << 20) + 77] {
            let bytes: Vec<u8> = (0..=250).cycle().take(size).collect();
            let mut hasher = FileHasher::default();
            for chunk in bytes.chunks(300_007) {
                hasher.update(chunk);
            }
            let hashed = hasher.finish();
            assert_eq!(
                (hashed.sha256, hashed.hints.len() as u64),
                (Digest::of(&bytes), hint_count(hashed.size))
            );

            let offset = hashed.hints.len() << 20;
            assert_eq!(
                Stretch::new(None, 0, &bytes[..1 << 20]).into_hint(),
                hashed.hints[0]
            );
            assert_eq!(
                Stretch::new(hashed.hints.last(), offset as u64, &bytes[offset..]).into_digest(),
                hashed.sha256
            );
        }
    }

    #[test]
    fn hashing_in_turns_gives_each_its_plain_digest() {
        let mut random = fastrand::Rng::with_seed(1);
        for count in (0..300).map(|round| round % 7) {
            let files: Vec<Vec<u8>> = (0..count)
                .map(|_| (0..random.usize(..400)).map(|_| random.u8(..)).collect())
                .collect();
            let mut stretches: Vec<_> = files
                .iter()
                .map(|file| Stretch::new(None, 0, file))
                .collect();
            Stretch::hash_all(&mut stretches);
            assert!(
                stretches
                    .into_iter()
                    .map(Stretch::into_digest)
                    .eq(files.iter().map(|file| Digest::of(file)))
            );
        }
    }
}
