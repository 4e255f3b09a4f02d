//! Lines on their way to a reader that may be slow.

use std::{
    io::Write,
    os::fd::{AsFd, BorrowedFd},
    sync::{
        Arc, Condvar, Mutex, OnceLock,
        mpsc::{self, Sender},
    },
    thread,
    time::Duration,
};

use crate::sys::blocking::BlockingFd;

const FLUSH_LIMIT: Duration = Duration::from_millis(500);

/// Writes lines from a thread of its own, which starts with the first line.
pub struct Queue<T> {
    shared: Arc<Shared<T>>,
    sender: OnceLock<Sender<String>>,
}

struct Shared<T> {
    destination: T,
    waiting: Mutex<usize>,
    written: Condvar,
}

impl<T: AsFd + Send + Sync + 'static> Queue<T> {
    pub fn new(destination: T) -> Self {
        let shared = Arc::new(Shared {
            destination,
            waiting: Mutex::new(0),
            written: Condvar::new(),
        });
        Self {
            shared,
            sender: OnceLock::new(),
        }
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.shared.destination.as_fd()
    }

    pub fn waiting(&self) -> usize {
        *self.shared.waiting.lock().expect("no holder panics")
    }

    pub fn send(&self, line: String) {
        *self.shared.waiting.lock().expect("no holder panics") += 1;
        let sender = self.sender.get_or_init(|| self.start_writer());
        let _ = sender.send(line);
    }

    fn start_writer(&self) -> Sender<String> {
        let (sender, lines) = mpsc::channel::<String>();
        let shared = self.shared.clone();
        thread::spawn(move || {
            for line in lines {
                // A reader that has gone is no reason to end the agent: that is what `--owner-fd` is for.
                let _ = BlockingFd(&shared.destination).write_all(line.as_bytes());
                *shared.waiting.lock().expect("no holder panics") -= 1;
                shared.written.notify_all();
            }
        });
        sender
    }

    pub fn flush(&self) {
        let waiting = self.shared.waiting.lock().expect("no holder panics");
        drop(
            self.shared
                .written
                .wait_timeout_while(waiting, FLUSH_LIMIT, |waiting| *waiting > 0),
        );
    }
}
