//! Lets the launches of one pack take turns at verifying its shared snapshot, and tells each what the last turn found.
//!
//! One file holds the latest pass: its random id from before it reads anything, and its result once it has succeeded.
//! A launch notes the id when it begins. A result under any other id is therefore that of a pass which began later,
//! and nothing that was in the file beforehand is ever believed. The file also names the launch that began last.

use std::{
    fs::{File, TryLockError},
    io,
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::Path,
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};

use crate::random;

/// A pass's id, in hexadecimal, starts the file. Its result follows as JSON, with spaces up to `RECORD_BYTES`.
const ID_BYTES: usize = 16;
const RECORD_BYTES: usize = 256;
/// Where the id of the launch that began last stands.
const ARRIVAL_OFFSET: u64 = RECORD_BYTES as u64;
/// A burst of launches is over once none has begun for this long.
const BURST_GAP: Duration = Duration::from_millis(20);
/// A pass waits no longer for the end of a burst than two passes take on a small machine.
const BURST_LIMIT: Duration = Duration::from_millis(250);

/// What a pass that succeeded has verified.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Totals {
    pub files: usize,
    pub bytes: u64,
}

/// A launch's place among those that need a pass. Dropping it ends its turn.
pub struct Passes {
    file: File,
    /// The id of this launch's own pass, should it make one.
    own_id: String,
    /// The id that the file had when this launch began.
    earlier_id: [u8; ID_BYTES],
    /// Set once a thread waits for the lock.
    locking: Option<Receiver<io::Result<()>>>,
}

impl Passes {
    pub fn join(path: &Path) -> io::Result<Self> {
        let file = File::options()
            .read(true)
            .write(true)
            .create(true)
            .mode(0o600)
            .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
            .open(path)?;
        let record = read_record(&file)?;
        let own_id = random::hex::<{ ID_BYTES / 2 }>().map_err(io::Error::other)?;
        file.write_all_at(own_id.as_bytes(), ARRIVAL_OFFSET)?;
        Ok(Self {
            file,
            own_id,
            earlier_id: *record.first_chunk().expect("a record starts with an id"),
            locking: None,
        })
    }

    pub fn own_id(&self) -> &str {
        &self.own_id
    }

    /// Begins this launch's turn if no other launch has one. Call it before [`Self::await_turn`], if at all.
    pub fn try_turn(&self) -> bool {
        self.file.try_lock().is_ok()
    }

    /// Whether this launch's turn has come within `limit`. If not, it stays in the queue.
    pub fn await_turn(&mut self, limit: Duration) -> io::Result<bool> {
        let locking = match &self.locking {
            Some(locking) => locking,
            None => match self.file.try_lock() {
                Ok(()) => return Ok(true),
                Err(TryLockError::WouldBlock) => self.locking.insert(lock_later(&self.file)?),
                Err(TryLockError::Error(error)) => return Err(error),
            },
        };
        match locking.recv_timeout(limit) {
            Ok(locked) => locked.map(|()| true),
            Err(RecvTimeoutError::Timeout) => Ok(false),
            Err(gone) => Err(io::Error::other(gone)),
        }
    }

    /// The id and result of a pass that began after this launch did, and succeeded. Call it only in a turn.
    pub fn later_success(&self) -> io::Result<Option<(String, Totals)>> {
        let record = read_record(&self.file)?;
        let (id, result) = record.split_at(ID_BYTES);
        if id == self.earlier_id {
            return Ok(None);
        }
        let Ok(totals) = serde_json::from_slice(result) else {
            return Ok(None);
        };
        Ok(Some((String::from_utf8_lossy(id).into_owned(), totals)))
    }

    /// Waits while further launches keep beginning, so that one pass can count for them all. A launch after which no
    /// other has begun does not wait.
    pub fn await_end_of_burst(&self) -> io::Result<()> {
        let deadline = Instant::now() + BURST_LIMIT;
        let mut seen = self.own_id.as_bytes().to_owned();
        while Instant::now() < deadline {
            let mut latest = vec![0; ID_BYTES];
            self.file.read_at(&mut latest, ARRIVAL_OFFSET)?;
            if latest == seen {
                break;
            }
            seen = latest;
            thread::sleep(BURST_GAP);
        }
        Ok(())
    }

    /// Call it only in a turn, and before the pass reads anything.
    pub fn announce(&self) -> io::Result<()> {
        // The old result goes first, so that it never stands under the new id.
        let blank = [b' '; RECORD_BYTES - ID_BYTES];
        self.file.write_all_at(&blank, ID_BYTES as u64)?;
        self.file.write_all_at(self.own_id.as_bytes(), 0)
    }

    /// Gives the result of the pass that was announced in this turn.
    pub fn report(&self, totals: Totals) -> io::Result<()> {
        self.file
            .write_all_at(&serde_json::to_vec(&totals)?, ID_BYTES as u64)
    }
}

/// What the file lacks reads as zeros.
fn read_record(file: &File) -> io::Result<[u8; RECORD_BYTES]> {
    let mut record = [0; RECORD_BYTES];
    file.read_at(&mut record, 0)?;
    Ok(record)
}

/// Waits for the lock on a thread, since `flock` has no time limit. If the launch has given up its own descriptor by
/// then, the lock is released as soon as it is taken.
fn lock_later(file: &File) -> io::Result<Receiver<io::Result<()>>> {
    let file = file.try_clone()?;
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        let locked = loop {
            match file.lock() {
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                locked => break locked,
            }
        };
        drop(file);
        let _ = sender.send(locked);
    })?;
    Ok(receiver)
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOTALS: Totals = Totals { files: 3, bytes: 7 };

    #[test]
    fn only_a_finished_pass_that_began_later_counts() {
        let folder = tempfile::tempdir().unwrap();
        let join = || Passes::join(&folder.path().join("passes")).unwrap();
        let counted = |passes: &Passes| passes.later_success().unwrap().map(|(id, _)| id);
        let before = join();
        let verifier = join();
        let first = verifier.own_id().to_owned();
        verifier.announce().unwrap();
        let during = join();
        assert_eq!(counted(&before), None);

        verifier.report(TOTALS).unwrap();
        let after = join();
        assert_eq!(counted(&before), Some(first));
        assert_eq!(counted(&during), None);
        assert_eq!(counted(&after), None);

        // A pass that fails or is killed takes the earlier result away too.
        let verifier = join();
        let second = verifier.own_id().to_owned();
        verifier.announce().unwrap();
        assert_eq!(counted(&before), None);
        assert_eq!(counted(&after), None);
        verifier.report(TOTALS).unwrap();
        assert_eq!(counted(&during), Some(second));
    }

    #[test]
    fn a_launch_that_has_left_the_queue_keeps_no_turn() {
        let folder = tempfile::tempdir().unwrap();
        let join = || Passes::join(&folder.path().join("passes")).unwrap();
        let short = Duration::from_millis(20);
        let mut first = join();
        let mut impatient = join();
        let mut last = join();
        assert!(first.await_turn(short).unwrap());
        assert!(!impatient.await_turn(short).unwrap());
        assert!(!last.await_turn(short).unwrap());
        drop(impatient);
        drop(first);
        assert!(last.await_turn(Duration::from_secs(60)).unwrap());
    }

    #[test]
    fn a_wait_for_a_turn_ends_at_its_limit_and_can_be_taken_up_again() {
        let folder = tempfile::tempdir().unwrap();
        let join = || Passes::join(&folder.path().join("passes")).unwrap();
        let limit = Duration::from_millis(200);
        let mut suspended = join();
        let mut waiting = join();
        assert!(suspended.await_turn(limit).unwrap());

        let started = Instant::now();
        assert!(!waiting.await_turn(limit).unwrap());
        assert!((limit..Duration::from_secs(30)).contains(&started.elapsed()));
        drop(suspended);
        assert!(waiting.await_turn(Duration::from_secs(60)).unwrap());
    }
}
