//! The threads that answer supervised calls.
//!
//! One thread is quickest, since the kernel then hands one core back and forth between it and the caller. But a call
//! can be slow, as opening a FIFO or removing a huge file is. So a watchdog adds a thread whenever all are held up,
//! and each added thread leaves once it is no longer needed.

use std::{
    os::fd::BorrowedFd,
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    thread::{self, Scope, Thread},
    time::Duration,
};

use super::call::Call;

/// A call that takes longer than this is slow.
const WATCH_INTERVAL: Duration = Duration::from_millis(1);
/// Past this many slow calls at once, further calls wait.
const MAX_ADDED_THREADS: usize = 512;
const STACK_BYTES: usize = 512 << 10;

#[derive(Default)]
pub struct Workers {
    /// The threads that are waiting for a call.
    idle: AtomicUsize,
    added: AtomicUsize,
    calls_received: AtomicUsize,
    watchdog: OnceLock<Thread>,
}

impl Workers {
    /// Has `answer` called for each call, for as long as there is a process to make them.
    pub fn serve<'scope>(
        &'scope self,
        scope: &'scope Scope<'scope, '_>,
        listener: BorrowedFd<'scope>,
        answer: impl Fn(Call<'scope>) + Copy + Send + 'scope,
    ) {
        self.idle.fetch_add(1, SeqCst);
        while let Some(call) = self.receive(listener) {
            // Most short launches make no call, and need no watchdog. If it cannot start, the next call tries again.
            if self.watchdog.get().is_none()
                && let Ok(watchdog) =
                    builder().spawn_scoped(scope, move || self.watch(scope, listener, answer))
            {
                self.watchdog.get_or_init(|| watchdog.thread().clone());
            }
            answer(call);
            self.idle.fetch_add(1, SeqCst);
        }
    }

    /// The thread counts as idle until this returns.
    fn receive<'a>(&self, listener: BorrowedFd<'a>) -> Option<Call<'a>> {
        let call = Call::next(listener)?;
        self.idle.fetch_sub(1, SeqCst);
        self.calls_received.fetch_add(1, SeqCst);
        if let Some(watchdog) = self.watchdog.get() {
            watchdog.unpark();
        }
        Some(call)
    }

    fn watch<'scope>(
        &'scope self,
        scope: &'scope Scope<'scope, '_>,
        listener: BorrowedFd<'scope>,
        answer: impl Fn(Call<'scope>) + Copy + Send + 'scope,
    ) {
        loop {
            let received = self.calls_received.load(SeqCst);
            thread::sleep(WATCH_INTERVAL);
            if self.calls_received.load(SeqCst) != received {
                continue;
            }
            if self.idle.load(SeqCst) > 0 {
                thread::park();
            } else if self.added.load(SeqCst) < MAX_ADDED_THREADS {
                self.added.fetch_add(1, SeqCst);
                self.idle.fetch_add(1, SeqCst);
                if builder()
                    .spawn_scoped(scope, move || self.help_out(listener, answer))
                    .is_err()
                {
                    self.added.fetch_sub(1, SeqCst);
                    self.idle.fetch_sub(1, SeqCst);
                }
            }
        }
    }

    fn help_out<'a>(&self, listener: BorrowedFd<'a>, answer: impl Fn(Call<'a>)) {
        while let Some(call) = self.receive(listener) {
            answer(call);
            if self.idle.load(SeqCst) > 0 {
                break;
            }
            self.idle.fetch_add(1, SeqCst);
        }
        self.added.fetch_sub(1, SeqCst);
    }
}

fn builder() -> thread::Builder {
    thread::Builder::new().stack_size(STACK_BYTES)
}
