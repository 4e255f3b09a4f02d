//! What the launcher reports: JSON Lines on `--events-fd` for a supervisor, and text on stderr for people.
//!
//! A reader that stops reading costs it notices, never the launcher's memory or its ability to stop.

mod exit;
mod queue;
mod receipt;

use std::{
    collections::HashSet,
    fmt,
    fs::File,
    os::fd::BorrowedFd,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
};

use acpack_format::printable;
use serde_json::{Value, json};

use self::queue::Queue;
pub use self::{
    exit::{Cause, Exit},
    receipt::{Phases, Receipt},
};
use crate::notice::{Area, Notice, Notify};

const VERSION: u32 = 1;
/// Notices that may wait for a slow reader, and distinct ones shown to people.
const MAX_WAITING: usize = 1024;
const MAX_NOTICE_CHARS: usize = 1024;

pub struct Events {
    supervisor: Option<Queue<File>>,
    people: Queue<BorrowedFd<'static>>,
    /// The notices that people have seen. Gone after the exit, which nothing follows.
    shown: Mutex<Option<HashSet<String>>>,
    dropped: AtomicUsize,
}

impl Events {
    pub fn new(descriptor: Option<File>) -> Self {
        let (supervisor, people) = (
            descriptor.map(Queue::new),
            Queue::new(rustix::stdio::stderr()),
        );
        Self {
            supervisor,
            people,
            shown: Mutex::new(Some(HashSet::new())),
            dropped: AtomicUsize::new(0),
        }
    }

    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.supervisor.as_ref().map(Queue::descriptor)
    }

    pub fn notifier(self: &Arc<Self>) -> Notify {
        let events = self.clone();
        Arc::new(move |notice| events.notice(notice))
    }

    pub fn receipt(&self, receipt: &Receipt) {
        self.send(|| json!(receipt));
    }

    pub fn notice(&self, mut notice: Notice) {
        // The audit's findings are bounded by the workspace, and the user must hear of each.
        let vital = matches!(
            notice,
            Notice::Denial {
                area: Area::Git,
                ..
            }
        );
        let (verb, subject, reason) = match &mut notice {
            Notice::Denial {
                subject, reason, ..
            } => (if vital { "set aside" } else { "denied" }, subject, reason),
            Notice::UpstreamFailure { host, reason } => ("cannot reach", host, reason),
        };
        for text in [&mut *subject, &mut *reason] {
            text.truncate(
                text.char_indices()
                    .nth(MAX_NOTICE_CHARS)
                    .map_or(text.len(), |(end, _)| end),
            );
        }
        let line = for_people(&format_args!("{verb} {subject}: {reason}"));
        let mut shown = self.shown.lock().expect("no holder panics");
        let Some(shown) = shown.as_mut() else { return };
        if vital || (shown.len() < MAX_WAITING && shown.insert(line.clone())) {
            self.people.send(line);
        }
        if vital
            || self
                .supervisor
                .as_ref()
                .is_none_or(|queue| queue.waiting() < MAX_WAITING)
        {
            self.send(|| json!(notice));
        } else {
            self.dropped.fetch_add(1, Ordering::Relaxed);
        }
    }

    pub fn exit(&self, exit: &Exit) {
        if let Some(refusal) = &exit.refusal {
            self.people.send(for_people(refusal));
        }
        self.shown.lock().expect("no holder panics").take();
        self.send(|| {
            let mut event = json!(exit);
            event["dropped_events"] = self.dropped.load(Ordering::Relaxed).into();
            event
        });
        self.people.flush();
        self.supervisor.iter().for_each(Queue::flush);
    }

    fn send(&self, event: impl FnOnce() -> Value) {
        if let Some(queue) = &self.supervisor {
            let mut event = event();
            event["v"] = VERSION.into();
            queue.send(format!("{event}\n"));
        }
    }
}

/// One line for stderr.
pub fn for_people(text: &impl fmt::Display) -> String {
    format!("launcher: {}\n", printable(&text.to_string()))
}
