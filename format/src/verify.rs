//! The one verifier: a single parallel pass over a pack's contents.
//!
//! Each worker reads a run of bytes into its own buffer, hashes that buffer, and writes that same buffer to the
//! copy. So a store that changes underneath can only cause a refusal.

use std::{
    fs::File,
    io,
    os::{fd::BorrowedFd, unix::fs::FileExt},
    path::Path,
};

use rayon::prelude::*;
use sha2::{Digest as _, Sha256};

use crate::{
    Closure, FileEntry, PackError,
    hash::{Hint, STRIDE, hint_count, hint_of, resume},
    stored::reading,
    tree::Tree,
};

/// Files in one run, so that a run of tiny files takes about as long as a run of bytes.
const RUN_FILES: usize = 128;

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

    fn matches(&self, bytes: &[u8]) -> bool {
        let start = self.index.checked_sub(1).map_or_else(Sha256::new, |at| resume(&self.hints[at], self.offset()));
        let state = start.chain_update(bytes);
        match self.hints.get(self.index) {
            Some(next) => hint_of(&state) == *next,
            None => state.finalize() == self.file.sha256.0,
        }
    }
}

/// A worker's own buffer, and its view of the copy.
type Worker<'a> = (Vec<u8>, Option<Tree<'a>>);

pub(crate) fn pass(closure: &Closure, source: &Source, copy: Option<BorrowedFd>) -> Result<(), PackError> {
    let pieces = pieces(closure, source.hints);
    let worker = || (Vec::new(), copy.map(Tree::new));
    match runs(&pieces).as_slice() {
        // Done sooner than threads start.
        [only] => check_run(source, &mut worker(), only),
        runs => runs.par_iter().try_for_each_init(worker, |worker, run| check_run(source, worker, run)),
    }
}

fn check_run<'a>(source: &Source, (buffer, tree): &mut Worker<'a>, run: &[Piece<'a>]) -> Result<(), PackError> {
    let length = run.iter().map(|piece| piece.length).sum();
    buffer.resize(buffer.len().max(length), 0);
    source.contents.read_exact_at(&mut buffer[..length], run[0].position).map_err(|cause| match cause.kind() {
        io::ErrorKind::UnexpectedEof => PackError::Damaged("its contents shrank while they were read".into()),
        _ => reading(source.path)(cause),
    })?;
    let mut rest = buffer.as_slice();
    for piece in run {
        let bytes = rest.split_off(..piece.length).expect("the buffer holds the whole run");
        if !piece.matches(bytes) {
            return Err(PackError::Damaged(format!("{} does not match its digest", piece.file.path)));
        }
        if let Some(tree) = tree {
            tree.write(piece.file, piece.offset(), bytes)?;
        }
    }
    Ok(())
}

fn pieces<'a>(closure: &'a Closure, mut all_hints: &'a [Hint]) -> Vec<Piece<'a>> {
    let small = |number: u64| usize::try_from(number).expect("the closure's limits bound it");
    let mut pieces = Vec::with_capacity(closure.entries().len() + all_hints.len());
    let mut position = 0;
    for file in closure.files() {
        let hints = all_hints.split_off(..small(hint_count(file.size))).expect("the hints were counted");
        for index in 0..=hints.len() {
            let length = STRIDE.min(file.size - index as u64 * STRIDE);
            pieces.push(Piece { file, hints, index, position, length: small(length) });
            position += length;
        }
    }
    pieces
}

/// Groups neighbouring pieces into runs of at most a stride.
fn runs<'a>(mut pieces: &'a [Piece<'a>]) -> Vec<&'a [Piece<'a>]> {
    let mut runs = Vec::new();
    while let Some(first) = pieces.first() {
        let fits = |piece: &&Piece| piece.position + piece.length as u64 - first.position <= STRIDE;
        runs.extend(pieces.split_off(..pieces.iter().take(RUN_FILES).take_while(fits).count()));
    }
    runs
}
