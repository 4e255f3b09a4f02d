//! Lines on their way to a reader that may be slow.

use std::{
    collections::VecDeque,
    io::Write,
    mem,
    os::fd::{AsFd, BorrowedFd},
    sync::{Arc, Condvar, Mutex, MutexGuard},
    thread,
    time::Duration,
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    fs::{FileType, fstat},
    io::ioctl_fionread,
};

use crate::sys::blocking::BlockingFd;

/// How long a flush waits for the reader.
const FLUSH_LIMIT: Duration = Duration::from_millis(500);
/// How often that wait is repeated while the destination has room, since the delay is then this machine's.
const MAX_FLUSH_ROUNDS: usize = 60;
const MINOR_FLUSH_LIMIT: Duration = Duration::from_millis(250);
const MAX_MINOR_LINES: usize = 4096;
/// Minor lines fill only half of a pipe of the usual size.
const MAX_MINOR_PIPE_BYTES: u64 = 32 << 10;
/// No call waits for a pipe to be half empty, so the writer looks again after this long.
const ROOM_INTERVAL: Duration = Duration::from_millis(10);

/// Writes lines from a thread of its own, which starts with the first line.
///
/// A minor line gives way: it is written only while no other line waits and the reader keeps up.
pub struct Queue<T> {
    shared: Arc<Shared<T>>,
    has_writer: Mutex<bool>,
}

struct Shared<T> {
    destination: T,
    lines: Mutex<Lines>,
    changed: Condvar,
}

#[derive(Default)]
struct Lines {
    ordinary: VecDeque<String>,
    minor: VecDeque<String>,
    dropped_minor: usize,
    is_writing: bool,
}

impl<T: AsFd + Send + Sync + 'static> Queue<T> {
    pub fn new(destination: T) -> Self {
        let shared = Arc::new(Shared {
            destination,
            lines: Mutex::default(),
            changed: Condvar::new(),
        });
        Self {
            shared,
            has_writer: Mutex::new(false),
        }
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.shared.destination.as_fd()
    }

    /// How many lines wait, not counting minor ones.
    pub fn waiting(&self) -> usize {
        self.shared.lock().ordinary.len()
    }

    pub fn send(&self, line: String) {
        self.shared.lock().ordinary.push_back(line);
        self.wake_writer();
    }

    pub fn send_minor(&self, line: String) {
        let mut lines = self.shared.lock();
        if lines.minor.len() == MAX_MINOR_LINES {
            lines.dropped_minor += 1;
            return;
        }
        lines.minor.push_back(line);
        drop(lines);
        self.wake_writer();
    }

    /// Waits a moment for the minor lines, and drops those that are left. Gives how many were ever dropped.
    pub fn finish_minor(&self) -> usize {
        let mut lines = self.wait_while(MINOR_FLUSH_LIMIT, |lines| !lines.minor.is_empty());
        lines.dropped_minor + mem::take(&mut lines.minor).len()
    }

    pub fn flush(&self) {
        let is_busy = |lines: &mut Lines| lines.is_writing || !lines.ordinary.is_empty();
        for _ in 0..MAX_FLUSH_ROUNDS {
            if self.waiting() > 0 {
                self.wake_writer();
            }
            let is_late = is_busy(&mut self.wait_while(FLUSH_LIMIT, is_busy));
            if !is_late || write_state(self.descriptor()).is_empty() {
                return;
            }
        }
    }

    fn wait_while(
        &self,
        limit: Duration,
        condition: impl FnMut(&mut Lines) -> bool,
    ) -> MutexGuard<'_, Lines> {
        let lines = self.shared.lock();
        let waited = self
            .shared
            .changed
            .wait_timeout_while(lines, limit, condition);
        waited.expect("no holder panics").0
    }

    fn wake_writer(&self) {
        let mut has_writer = self.has_writer.lock().expect("no holder panics");
        if !*has_writer {
            let shared = self.shared.clone();
            // While the process table is full, the lines wait for the next try.
            *has_writer = thread::Builder::new()
                .spawn(move || shared.write_forever())
                .is_ok();
        }
        self.shared.changed.notify_all();
    }
}

impl<T: AsFd> Shared<T> {
    fn lock(&self) -> MutexGuard<'_, Lines> {
        self.lines.lock().expect("no holder panics")
    }

    fn write_forever(&self) {
        loop {
            let line = self.next_line();
            // A reader that has gone is no reason to end the agent: that is what `--owner-fd` is for.
            let _ = BlockingFd(&self.destination).write_all(line.as_bytes());
            self.lock().is_writing = false;
            self.changed.notify_all();
        }
    }

    fn next_line(&self) -> String {
        let mut lines = self.lock();
        loop {
            let mut next = lines.ordinary.pop_front();
            if next.is_none() && !lines.minor.is_empty() && has_room(self.destination.as_fd()) {
                next = lines.minor.pop_front();
            }
            if let Some(line) = next {
                lines.is_writing = true;
                return line;
            }
            lines = if lines.minor.is_empty() {
                self.changed.wait(lines).expect("no holder panics")
            } else {
                let waited = self.changed.wait_timeout(lines, ROOM_INTERVAL);
                waited.expect("no holder panics").0
            };
        }
    }
}

/// Empty if a write would have to wait for the reader.
fn write_state(destination: BorrowedFd) -> PollFlags {
    let mut state = [PollFd::new(&destination, PollFlags::OUT)];
    let _ = poll(&mut state, Some(&Timespec::default()));
    state[0].revents()
}

/// Whether a minor line would leave room for others in the kernel's buffer.
fn has_room(destination: BorrowedFd) -> bool {
    // A socket counts as writable only while much of its buffer is free.
    let state = write_state(destination);
    if state.is_empty() {
        return false;
    }
    let reader_has_gone = state.intersects(PollFlags::ERR | PollFlags::HUP);
    let is_pipe =
        fstat(destination).is_ok_and(|status| FileType::from_raw_mode(status.st_mode).is_fifo());
    if reader_has_gone || !is_pipe {
        return true;
    }
    ioctl_fionread(destination).unwrap_or_default() < MAX_MINOR_PIPE_BYTES
}

// A new pipe of macOS may hold too little for the test.
#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::io;

    use super::*;

    #[test]
    fn past_4096_waiting_minor_lines_further_ones_are_dropped_and_counted() {
        let (_reader, mut writer) = io::pipe().unwrap();
        // A pipe that holds this much takes no minor line.
        writer.write_all(&[0; 32 << 10]).unwrap();
        let queue = Queue::new(writer);
        for _ in 0..5000 {
            queue.send_minor("request\n".into());
        }
        assert_eq!(queue.shared.lock().minor.len(), 4096);
        assert_eq!(queue.finish_minor(), 5000);
    }
}
