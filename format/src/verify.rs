//! The one verifier: a single parallel pass over a pack's contents, in the store or in a copy.
//!
//! Each worker reads a run of bytes into its own buffer, hashes that buffer, and writes that same buffer to the
//! copy. So a store that changes underneath can only cause a refusal.

use std::{
    fs::File,
    io,
    os::{fd::BorrowedFd, unix::fs::FileExt},
    path::Path,
    slice,
    sync::Mutex,
};

use rayon::prelude::*;

use crate::{
    closure::{Closure, FileEntry},
    error::{PackError, reading},
    hash::{Hint, STRIDE, Stretch, hint_count},
    inspect,
    tree::Tree,
};

/// Files in one run, so that a run of tiny files takes about as long as a run of bytes.
const RUN_FILES: usize = 128;
/// Two strides of a large file, which are hashed in turns.
const RUN_BYTES: u64 = 2 * STRIDE;

/// Where a pass reads the bytes.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    /// The store's file that holds them end to end.
    Contents { file: &'a File, path: &'a Path },
    /// The folder of an earlier copy.
    Tree(BorrowedFd<'a>),
}

/// A whole small file, or one stride of a large one.
struct Piece<'a> {
    file: &'a FileEntry,
    /// The hints of the whole file.
    hints: &'a [Hint],
    /// Which stride of its file the piece is.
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
        let hint_before = self.hints[..self.index].last();
        Stretch::new(hint_before, self.offset(), bytes)
    }

    fn matches(&self, stretch: Stretch) -> bool {
        match self.hints.get(self.index) {
            Some(next) => stretch.into_hint() == *next,
            None => stretch.into_digest() == self.file.sha256,
        }
    }
}

/// One worker's view of the source.
enum Reader<'a> {
    Contents { file: &'a File, path: &'a Path },
    Tree(Tree<'a>),
}

impl<'a> Reader<'a> {
    fn new(source: Source<'a>) -> Self {
        match source {
            Source::Contents { file, path } => Self::Contents { file, path },
            Source::Tree(root) => Self::Tree(Tree::existing(root)),
        }
    }

    fn fill(&mut self, mut buffer: &mut [u8], run: &[Piece<'a>]) -> Result<(), PackError> {
        match self {
            Self::Contents { file, path } => {
                let read = file.read_exact_at(buffer, run[0].position);
                read.map_err(|cause| match cause.kind() {
                    io::ErrorKind::UnexpectedEof => {
                        PackError::Damaged("its contents shrank while they were read".into())
                    }
                    _ => reading(path)(cause),
                })
            }
            Self::Tree(tree) => {
                for pieces in by_file(run) {
                    let (room, rest) = buffer.split_at_mut(length_of(pieces));
                    inspect::read(tree, pieces[0].file, pieces[0].offset(), room)?;
                    buffer = rest;
                }
                Ok(())
            }
        }
    }
}

/// A worker's own buffer, and its views of the source and of the copy.
struct Worker<'a> {
    buffer: Vec<u8>,
    reader: Reader<'a>,
    tree: Option<Tree<'a>>,
}

/// There are as many `hints` as the closure's files need.
pub(crate) fn pass(
    closure: &Closure,
    hints: &[Hint],
    source: Source,
    copy: Option<BorrowedFd>,
) -> Result<(), PackError> {
    if let Source::Tree(root) = source {
        inspect::check_shape(closure, root)?;
    }
    let pieces = pieces(closure, hints);
    let runs = runs(&pieces);
    let new_worker = || Worker {
        buffer: Vec::new(),
        reader: Reader::new(source),
        tree: copy.map(Tree::new),
    };
    if let [only] = runs[..] {
        // One run is checked in less time than threads take to start.
        return check_run(&mut new_worker(), only);
    }
    // Any run can be stolen, so the cores finish together. Each thread still keeps one buffer.
    let workers: Vec<_> = (0..rayon::current_num_threads())
        .map(|_| Mutex::new(new_worker()))
        .collect();
    runs.par_iter().with_max_len(1).try_for_each(|run| {
        let thread = rayon::current_thread_index().unwrap_or_default();
        let mut worker = workers[thread].lock().expect("no holder panics");
        check_run(&mut worker, run)
    })
}

fn check_run<'a>(worker: &mut Worker<'a>, run: &[Piece<'a>]) -> Result<(), PackError> {
    let run_start = run[0].position;
    let buffer = aligned_room(&mut worker.buffer, run_start, length_of(run));
    worker.reader.fill(buffer, run)?;
    let bytes_of = |pieces: &[Piece]| {
        let start = to_usize(pieces[0].position - run_start);
        &buffer[start..][..length_of(pieces)]
    };
    let mut stretches: Vec<_> = run
        .iter()
        .map(|piece| piece.stretch(bytes_of(slice::from_ref(piece))))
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
    if let Some(tree) = &mut worker.tree {
        for pieces in by_file(run) {
            tree.write(pieces[0].file, pieces[0].offset(), bytes_of(pieces))?;
        }
    }
    Ok(())
}

/// Groups the neighbouring pieces of each file, which are read or written in one call.
fn by_file<'a, 'b>(run: &'b [Piece<'a>]) -> impl Iterator<Item = &'b [Piece<'a>]> {
    run.chunk_by(|_, next| next.index > 0)
}

/// `length` bytes of `buffer` that start half a page from `position`, on a cache line. AMD's Zen 3 copies at a third of
/// its speed when the destination lies a few bytes further into its page than the source, as a plain allocation often does.
fn aligned_room(buffer: &mut Vec<u8>, position: u64, length: usize) -> &mut [u8] {
    const PAGE: usize = 4096;
    buffer.resize(buffer.len().max(length + PAGE), 0);
    let wanted = (to_usize(position) + PAGE / 2).next_multiple_of(64);
    let start = wanted.wrapping_sub(buffer.as_ptr().addr()) % PAGE;
    &mut buffer[start..][..length]
}

fn length_of(pieces: &[Piece]) -> usize {
    pieces.iter().map(|piece| piece.length).sum()
}

fn to_usize(number: u64) -> usize {
    number.try_into().expect("the closure's limits bound it")
}

fn pieces<'a>(closure: &'a Closure, mut all_hints: &'a [Hint]) -> Vec<Piece<'a>> {
    let mut pieces = Vec::with_capacity(closure.entries().len() + all_hints.len());
    let mut position = 0;
    for file in closure.files() {
        let hints = all_hints
            .split_off(..to_usize(hint_count(file.size)))
            .expect("the hints were counted");
        for index in 0..=hints.len() {
            let length = STRIDE.min(file.size - index as u64 * STRIDE);
            pieces.push(Piece {
                file,
                hints,
                index,
                position,
                length: to_usize(length),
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
        let count = pieces.iter().take(RUN_FILES).take_while(fits).count();
        let (run, rest) = pieces.split_at(count);
        runs.push(run);
        pieces = rest;
    }
    runs
}
