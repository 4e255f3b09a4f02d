//! Carrying out each call once, on a kernel that lacks `SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV`.
//!
//! There, any signal takes a thread out of its supervised call, also when the supervisor has already acted. The kernel
//! then restarts the call, or the program repeats it after EINTR, and it arrives as a new one. So an answer that could
//! not be delivered is kept, and if the thread's next call asks for the same thing, it gets that answer.

use std::{
    collections::HashMap,
    io, mem,
    os::fd::OwnedFd,
    sync::{Arc, Mutex, MutexGuard},
    thread,
    time::Duration,
};

use rustix::process::Pid;

use super::{
    attempt::{Attempt, Progress, Record},
    call::{Call, Reply},
};
use crate::host::proc_files::status_field;

const SHORTEST_PAUSE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(5);
const SWEEP_INTERVAL: Duration = Duration::from_millis(250);
/// A thread that has run for five seconds without repeating its call has given it up.
const MAX_SWEEPS: u32 = 20;

/// A signal handler runs with more signals blocked, so its own calls do not count as the thread's next one.
#[derive(PartialEq, Eq, Hash)]
struct Origin {
    thread: Pid,
    blocked_signals: Option<String>,
}

struct LastCall {
    attempt: Arc<Attempt>,
    /// How many sweeps have found it waiting to be repeated.
    sweeps: u32,
}

/// What to do with a call that has arrived.
enum Step {
    CarryOut,
    AnswerWith(io::Result<Reply>),
    /// An earlier attempt at it is still under way.
    Wait,
    /// It has been interrupted too.
    Skip,
}

pub struct Restarts {
    listener: Arc<OwnedFd>,
    last_calls: Mutex<HashMap<Origin, LastCall>>,
}

impl Restarts {
    pub fn new(listener: Arc<OwnedFd>) -> Self {
        Self {
            listener,
            last_calls: Mutex::default(),
        }
    }

    /// Answers `call`, by means of `carry_out` unless an earlier attempt has done that.
    pub fn answer<'a>(
        &self,
        mut call: Call<'a>,
        carry_out: impl FnOnce(&Call<'a>) -> io::Result<Reply>,
    ) {
        let mut pause = SHORTEST_PAUSE;
        loop {
            match self.register(&mut call) {
                Step::CarryOut => return call.answer(carry_out(&call)),
                Step::AnswerWith(reply) => return call.answer(reply),
                Step::Wait => thread::sleep(pause),
                Step::Skip => return,
            }
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    /// Makes `call` its thread's last one, unless it must wait or be skipped.
    fn register(&self, call: &mut Call) -> Step {
        let origin = Origin {
            thread: call.caller.thread,
            blocked_signals: status_field(call.caller.thread, "SigBlk"),
        };
        let mut last_calls = self.last_calls();
        let last = last_calls.get(&origin).map(|last| last.attempt.clone());
        let mut repeated = None;
        if let Some(last) = &last {
            let record = last.record();
            if may_repeat(call, &record) {
                repeated = Some(record);
            }
        }
        // While this call waits, all that was read above is its own, and the thread can have made no later one.
        if !call.is_waiting() {
            return Step::Skip;
        }

        let mut record = Record::default();
        let mut step = Step::CarryOut;
        if let Some(mut earlier) = repeated {
            if matches!(earlier.progress, Progress::UnderWay) {
                return Step::Wait;
            }
            let mut earlier = mem::take(&mut *earlier);
            record.request = earlier.request;
            if let Progress::Unanswered(reply) = earlier.progress {
                step = Step::AnswerWith(reply);
            } else {
                record.leftovers = earlier.installed;
                record.leftovers.append(&mut earlier.leftovers);
            }
        }
        record.request.number = call.number();
        let attempt = Arc::new(Attempt::new(self.listener.clone(), call.id(), record));
        call.caller.attempt = Some(Arc::downgrade(&attempt));
        last_calls.insert(origin, LastCall { attempt, sweeps: 0 });
        step
    }

    /// Drops the answers that nobody comes back for. They may hold a file open.
    pub fn sweep_for_ever(&self) {
        loop {
            thread::sleep(SWEEP_INTERVAL);
            self.last_calls()
                .retain(|origin, last| last.outlasts_sweep(origin.thread));
        }
    }

    /// The agent's whole tree must be dead.
    pub fn finish(&self) {
        self.last_calls().clear();
    }

    fn last_calls(&self) -> MutexGuard<'_, HashMap<Origin, LastCall>> {
        self.last_calls.lock().expect("no holder panics")
    }
}

fn may_repeat(call: &Call, earlier: &Record) -> bool {
    let request = &earlier.request;
    match earlier.progress {
        Progress::Answered => false,
        // Its descriptors are compared once it is over, since it may be replacing one right now.
        Progress::UnderWay => call.has_arguments_of(request),
        Progress::Unanswered(_) | Progress::Abandoned => {
            call.has_arguments_of(request) && call.caller.has_descriptors_of(request)
        }
    }
}

impl LastCall {
    fn outlasts_sweep(&mut self, thread: Pid) -> bool {
        match self.attempt.record().progress {
            Progress::UnderWay => return true,
            Progress::Answered => return false,
            Progress::Unanswered(_) | Progress::Abandoned => {}
        }
        match status_field(thread, "State").and_then(|state| state.chars().next()) {
            None | Some('Z') => false,
            // A stopped thread repeats its call when it continues, however late that is.
            Some('T' | 't') => true,
            Some(_) => {
                self.sweeps += 1;
                self.sweeps <= MAX_SWEEPS
            }
        }
    }
}
