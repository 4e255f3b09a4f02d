//! What the launcher reports: JSON Lines on `--events-fd` for a runner, and text on stderr for people.
//!
//! A reader that stops reading costs it notices, never the launcher's memory or its ability to stop.

mod exit;
mod line;
mod queue;
mod receipt;
mod traffic;

use std::{
    collections::HashSet,
    fmt,
    fs::File,
    os::fd::BorrowedFd,
    sync::{Arc, Mutex},
};

use acpack_format::printable;
use serde_json::{Value, json};

use self::queue::Queue;
pub use self::{
    exit::{Cause, Exit, status_after_signal},
    receipt::{Phases, Receipt},
    traffic::{Meter, Traffic},
};
use crate::notice::{Notice, Notify};

/// Notices that may wait for a slow reader, and distinct ones shown to people.
const MAX_WAITING: usize = 1024;

pub struct Events {
    runner: Option<Arc<Queue<File>>>,
    traffic: Option<Arc<Traffic>>,
    people: Queue<BorrowedFd<'static>>,
    notices: Mutex<Notices>,
}

#[derive(Default)]
struct Notices {
    /// The lines that people have seen, and need not see again.
    shown: HashSet<String>,
    /// How many were not sent to the runner, because it was too slow.
    dropped: usize,
    /// The lines for people that wait for the exit, if they have to.
    held: Option<String>,
    /// Nothing follows the exit.
    has_exited: bool,
}

impl Events {
    pub fn new(descriptor: Option<File>) -> Self {
        let runner = descriptor.map(Queue::new).map(Arc::new);
        Self {
            traffic: runner.clone().map(Traffic::new).map(Arc::new),
            runner,
            people: Queue::new(rustix::stdio::stderr()),
            notices: Mutex::default(),
        }
    }

    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.runner.as_deref().map(Queue::descriptor)
    }

    pub fn traffic(&self) -> Option<Arc<Traffic>> {
        self.traffic.clone()
    }

    pub fn notifier(self: &Arc<Self>) -> Notify {
        let events = self.clone();
        Arc::new(move |notice| events.notice(notice))
    }

    pub fn receipt(&self, receipt: &Receipt) {
        self.send_to_runner(|| json!(receipt));
    }

    pub fn notice(&self, notice: Notice) {
        let notice = notice.shortened();
        let line = for_people(&notice);
        let mut notices = self.notices.lock().expect("no holder panics");
        if notices.has_exited {
            return;
        }
        if notices.shown.len() < MAX_WAITING && notices.shown.insert(line.clone()) {
            match &mut notices.held {
                Some(held) => held.push_str(&line),
                None => self.people.send(line),
            }
        }
        let runner_lags = self
            .runner
            .as_ref()
            .is_some_and(|queue| queue.waiting() >= MAX_WAITING);
        if runner_lags {
            notices.dropped += 1;
        } else {
            self.send_to_runner(|| json!(notice));
        }
    }

    /// Shows people further notices only at the exit, since they would garble the agent's terminal interface.
    pub fn hold_until_exit(&self) {
        self.people.flush();
        self.notices.lock().expect("no holder panics").held = Some(String::new());
    }

    pub fn exit(&self, exit: &Exit) {
        let held = self.notices.lock().expect("no holder panics").held.take();
        if let Some(lines) = held {
            self.people.send(lines);
        }
        if let Some(refusal) = &exit.refusal {
            self.people.send(for_people(refusal));
        }
        let dropped = {
            let mut notices = self.notices.lock().expect("no holder panics");
            notices.has_exited = true;
            notices.dropped
        };
        if let (Some(runner), Some(traffic)) = (&self.runner, &self.traffic) {
            let mut event = json!(exit);
            let totals = traffic.finish();
            // The totals of a launcher that was killed are lost with it.
            if exit.cause != Cause::LauncherLost {
                event["hosts"] = json!(totals);
            }
            event["dropped_events"] = (dropped + runner.finish_minor()).into();
            runner.send(line::for_runner(event));
        }
        self.people.flush();
        if let Some(runner) = &self.runner {
            runner.flush();
        }
    }

    /// Makes the event only if there is a runner to read it.
    fn send_to_runner(&self, make_event: impl FnOnce() -> Value) {
        if let Some(runner) = &self.runner {
            runner.send(line::for_runner(make_event()));
        }
    }
}

/// One line for stderr.
pub fn for_people(text: &impl fmt::Display) -> String {
    format!("launcher: {}\n", printable(&text.to_string()))
}
