//! The one verifier: a single parallel pass over a pack's contents.
//!
//! Each worker reads a run of bytes into its own buffer, hashes that buffer, and writes that same buffer to the
//! copy. So a store that changes underneath can only cause a refusal.

use std::{
    fs::File,
    io,
    os::{fd::BorrowedFd, unix::fs::FileExt},
    path::Path,
    sync::Mutex,
};

use rayon::prelude::*;

use crate::{
    Closure, FileEntry, PackError,
    hash::{Hint, STRIDE, Stretch, hint_count},
    stored::reading,
    tree::Tree,
};

/// Files in one run, so that a run of tiny files takes about as long as a run of bytes.
const RUN_FILES: usize = 128;
/// Two strides of a large file, which are hashed in turns.
const RUN_BYTES: u64 = 2 * STRIDE;

pub(crate) struct Source<'a> {
    pub contents: &'a File,
    pub path: &'a Path,
    /// As many as the closure's files need.
    pub hints: &'a [Hint],
}

/// A whole small file, or one stride of a large one.
struct Piece<'a> {
    file: &'a FileEntry,
    /// The hints of the whole file.
    hints: &'a [Hint],
    index: usize,
    /// Where the piece starts in the contents.
    position: u64,
    length: usize,
}

impl Piece<'_> {
    fn offset(&self) -> u64 {
        self.index as u64 * STRIDE
    }

    fn stretch<'b>(&self, bytes: &'b [u8]) -> Stretch<'b> {
        Stretch::new(
            self.index.checked_sub(1).map(|before| &self.hints[before]),
            self.offset(),
            bytes,
        )
    }

    fn matches(&self, stretch: Stretch) -> bool {
        match self.hints.get(self.index) {
            Some(next) => stretch.into_hint() == *next,
            None => stretch.into_digest() == self.file.sha256,
        }
    }
}

/// A worker's own buffer, and its view of the copy.
type Worker<'a> = (Vec<u8>, Option<Tree<'a>>);

pub(crate) fn pass(
    closure: &Closure,
    source: &Source,
    copy: Option<BorrowedFd>,
) -> Result<(), PackError> {
    let pieces = pieces(closure, source.hints);
    let worker = || (Vec::new(), copy.map(Tree::new));
    match runs(&pieces).as_slice() {
        // Done sooner than threads start.
        [only] => check_run(source, &mut worker(), only),
        runs => {
            // Any run can be stolen, so the cores finish together. Each thread still keeps one buffer.
            let workers: Vec<_> = (0..rayon::current_num_threads())
                .map(|_| Mutex::new(worker()))
                .collect();
            runs.par_iter().with_max_len(1).try_for_each(|run| {
                let own = &workers[rayon::current_thread_index().unwrap_or_default()];
                check_run(source, &mut own.lock().expect("no holder panics"), run)
            })
        }
    }
}

fn check_run<'a>(
    source: &Source,
    (buffer, tree): &mut Worker<'a>,
    run: &[Piece<'a>],
) -> Result<(), PackError> {
    let buffer = room_in(buffer, run[0].position, length_of(run));
    source
        .contents
        .read_exact_at(buffer, run[0].position)
        .map_err(|cause| match cause.kind() {
            io::ErrorKind::UnexpectedEof => {
                PackError::Damaged("its contents shrank while they were read".into())
            }
            _ => reading(source.path)(cause),
        })?;
    let bytes_of = |pieces: &[Piece]| {
        &buffer[small(pieces[0].position - run[0].position)..][..length_of(pieces)]
    };
    let mut stretches: Vec<_> = run
        .chunks(1)
        .map(|piece| piece[0].stretch(bytes_of(piece)))
        .collect();
    Stretch::hash_all(&mut stretches);
    for (piece, stretch) in run.iter().zip(stretches) {
        if !piece.matches(stretch) {
            return Err(PackError::Damaged(format!(
                "{} does not match its digest",
                piece.file.path
            )));
        }
    }
    let Some(tree) = tree else { return Ok(()) };
    let mut of_each_file = run.chunk_by(|_, next| next.index > 0);
    of_each_file
        .try_for_each(|pieces| tree.write(pieces[0].file, pieces[0].offset(), bytes_of(pieces)))
}

/// `length` bytes of `buffer` that start half a page from `position`, on a cache line. AMD's Zen 3 copies at a third of
/// its speed when the destination lies a few bytes further into its page than the source, as a plain allocation often does.
fn room_in(buffer: &mut Vec<u8>, position: u64, length: usize) -> &mut [u8] {
    const PAGE: usize = 4096;
    buffer.resize(buffer.len().max(length + PAGE), 0);
    let wanted = (small(position) + PAGE / 2).next_multiple_of(64);
    let start = wanted.wrapping_sub(buffer.as_ptr().addr()) % PAGE;
    &mut buffer[start..][..length]
}

fn length_of(pieces: &[Piece]) -> usize {
    pieces.iter().map(|piece| piece.length).sum()
}

fn small(number: u64) -> usize {
    number.try_into().expect("the closure's limits bound it")
}

fn pieces<'a>(closure: &'a Closure, mut all_hints: &'a [Hint]) -> Vec<Piece<'a>> {
    let mut pieces = Vec::with_capacity(closure.entries().len() + all_hints.len());
    let mut position = 0;
    for file in closure.files() {
        let hints = all_hints
            .split_off(..small(hint_count(file.size)))
            .expect("the hints were counted");
        for index in 0..=hints.len() {
            let length = STRIDE.min(file.size - index as u64 * STRIDE);
            pieces.push(Piece {
                file,
                hints,
                index,
                position,
                length: small(length),
            });
            position += length;
        }
    }
    pieces
}

/// Groups neighbouring pieces into runs.
fn runs<'a>(mut pieces: &'a [Piece<'a>]) -> Vec<&'a [Piece<'a>]> {
    let mut runs = Vec::new();
    while let Some(first) = pieces.first() {
        let fits =
            |piece: &&Piece| piece.position + piece.length as u64 - first.position <= RUN_BYTES;
        runs.extend(pieces.split_off(..pieces.iter().take(RUN_FILES).take_while(fits).count()));
    }
    runs
}
