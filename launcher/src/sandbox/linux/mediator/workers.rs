//! The threads that answer supervised calls.
//!
//! One thread is quickest, since the kernel then hands one core back and forth between it and the caller. But a call
//! can be slow, as opening a FIFO or removing a huge file is. So a watchdog adds a thread whenever all are held up,
//! and a thread that has been replaced leaves once its call is answered.

use std::{
    os::fd::BorrowedFd,
    sync::{
        OnceLock,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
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
    /// Whether a thread is waiting for a call. No more than one does, since the kernel would wake them all for each.
    has_receiver: AtomicBool,
    added: AtomicUsize,
    calls_received: AtomicUsize,
    watchdog: OnceLock<Thread>,
}

impl Workers {
    /// Has `answer` called for each call, for as long as there is a process to make them. It may return sooner, once
    /// another thread of `scope` has taken over.
    pub fn serve<'scope>(
        &'scope self,
        scope: &'scope Scope<'scope, '_>,
        listener: BorrowedFd<'scope>,
        answer: impl Fn(Call<'scope>) + Copy + Send + 'scope,
    ) {
        self.has_receiver.store(true, SeqCst);
        self.work(listener, |call| {
            // Most short launches make no call, and need no watchdog. If it cannot start, the next call tries again.
            if self.watchdog.get().is_none()
                && let Ok(watchdog) =
                    builder().spawn_scoped(scope, move || self.watch(scope, listener, answer))
            {
                self.watchdog.get_or_init(|| watchdog.thread().clone());
            }
            answer(call);
        });
    }

    /// The thread begins as the receiver, and leaves if another has become that while it was answering.
    fn work<'a>(&self, listener: BorrowedFd<'a>, answer: impl Fn(Call<'a>)) {
        while let Some(call) = Call::next(listener) {
            self.has_receiver.store(false, SeqCst);
            self.calls_received.fetch_add(1, SeqCst);
            if let Some(watchdog) = self.watchdog.get() {
                watchdog.unpark();
            }
            answer(call);
            if !self.claim_receiving() {
                return;
            }
        }
    }

    /// Tells whether the place of the receiver was free.
    fn claim_receiving(&self) -> bool {
        !self.has_receiver.swap(true, SeqCst)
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
            if self.has_receiver.load(SeqCst) {
                thread::park();
            } else if self.added.load(SeqCst) < MAX_ADDED_THREADS {
                self.added.fetch_add(1, SeqCst);
                // The new thread makes the claim itself, so that no other leaves for one that fails to start.
                let started = builder().spawn_scoped(scope, move || {
                    if self.claim_receiving() {
                        self.work(listener, answer);
                    }
                    self.added.fetch_sub(1, SeqCst);
                });
                if started.is_err() {
                    self.added.fetch_sub(1, SeqCst);
                }
            }
        }
    }
}

fn builder() -> thread::Builder {
    thread::Builder::new().stack_size(STACK_BYTES)
}
