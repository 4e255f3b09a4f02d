//! The record of a supervised call that a signal may interrupt: what it asked for, and what became of its answer.

use std::{
    collections::BTreeMap,
    io,
    os::fd::{AsFd, OwnedFd},
    path::Path,
    sync::{Arc, Mutex, MutexGuard},
};

use libc::{c_int, c_long};
use rustix::{fs::stat, io::Errno};

use super::reply::{ERESTARTSYS, Reply};
use crate::sys::linux::is_call_waiting;

/// All that the supervisor has looked at to serve a call. A call that agrees in all of it asks for the same thing.
#[derive(Default)]
pub struct Request {
    pub number: c_long,
    /// The arguments that were used as values, by their index.
    pub values: BTreeMap<usize, u64>,
    /// The bytes that arguments point to, by their index.
    pub memory: BTreeMap<usize, Vec<u8>>,
    /// What the caller's descriptors and its working directory refer to.
    pub descriptors: BTreeMap<c_int, Option<Inode>>,
}

#[derive(PartialEq, Eq)]
pub struct Inode {
    device: u64,
    number: u64,
}

impl Inode {
    /// Nothing, if the descriptor with this link in `/proc` is closed.
    pub fn behind(link: &Path) -> Option<Self> {
        let status = stat(link).ok()?;
        Some(Self {
            device: status.st_dev,
            number: status.st_ino,
        })
    }
}

#[derive(Default)]
pub enum Progress {
    #[default]
    UnderWay,
    /// The caller has its answer.
    Answered,
    /// The call was carried out, and the caller was interrupted before it got this answer.
    Unanswered(io::Result<Reply>),
    /// The caller was interrupted before the call was carried out.
    Abandoned,
}

#[derive(Default)]
pub struct Record {
    pub request: Request,
    pub progress: Progress,
    /// The descriptors that this attempt has given the caller.
    pub installed: Vec<c_int>,
    /// Those that abandoned attempts gave it. The caller knows nothing of them, so this attempt takes their numbers.
    pub leftovers: Vec<c_int>,
    /// Whether a step that needed the caller has failed. An error then says nothing about the request.
    pub is_cut_short: bool,
}

pub struct Attempt {
    listener: Arc<OwnedFd>,
    id: u64,
    record: Mutex<Record>,
}

impl Attempt {
    pub fn new(listener: Arc<OwnedFd>, id: u64, record: Record) -> Self {
        Self {
            listener,
            id,
            record: Mutex::new(record),
        }
    }

    pub fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().expect("no holder panics")
    }

    /// Fails if the caller has been interrupted. It may then have changed whatever has just been read from it.
    pub fn require_waiting(&self) -> io::Result<()> {
        if is_call_waiting(self.listener.as_fd(), self.id) {
            return Ok(());
        }
        self.record().is_cut_short = true;
        Err(Errno::INTR.into())
    }
}

impl Record {
    /// `undelivered` is the answer, if the caller did not get it.
    pub fn finish(&mut self, undelivered: Option<io::Result<Reply>>) {
        self.progress = match undelivered {
            None => Progress::Answered,
            Some(Ok(Reply::Continue)) => Progress::Abandoned,
            Some(Err(_)) if self.is_cut_short => Progress::Abandoned,
            Some(Err(cause)) if cause.raw_os_error() == Some(ERESTARTSYS) => Progress::Abandoned,
            Some(reply) => Progress::Unanswered(reply),
        };
    }
}
