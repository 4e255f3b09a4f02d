//! What the launcher reports: JSON Lines on `--events-fd` for a supervisor, and text on stderr for people.
//!
//! A reader that stops reading costs it notices, never the launcher's memory or its ability to stop.

use std::{
    collections::{BTreeMap, HashSet},
    fmt,
    fs::File,
    io::Write,
    os::fd::{AsFd, BorrowedFd},
    sync::{
        Arc, Condvar, Mutex, OnceLock,
        atomic::{AtomicUsize, Ordering},
        mpsc::{self, Sender},
    },
    thread,
    time::{Duration, Instant},
};

use acpack_format::{Digest, Name, Status, Target, printable, profile::Variable};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    admission::{Admitted, Pinned},
    launch::Purpose,
    notice::{Area, Notice, Notify},
    policy::{Guarantee, Mode, Policy},
    refusal::{EXIT_REFUSED, Refusal},
    session::SessionId,
    stdio::Patient,
};

const VERSION: u32 = 1;
/// Notices that may wait for a slow reader, and distinct ones shown to people.
const MAX_WAITING: usize = 1024;
const MAX_NOTICE_CHARS: usize = 1024;
const FLUSH_LIMIT: Duration = Duration::from_millis(500);

/// How long each step of a launch took, in milliseconds.
#[derive(Serialize)]
#[serde(transparent)]
pub struct Phases {
    #[serde(skip)]
    since: Instant,
    milliseconds: BTreeMap<&'static str, f64>,
}

impl Phases {
    pub fn start() -> Self {
        Self { since: Instant::now(), milliseconds: BTreeMap::new() }
    }

    pub fn finish(&mut self, phase: &'static str) {
        let taken = std::mem::replace(&mut self.since, Instant::now()).elapsed();
        self.milliseconds.insert(phase, (taken.as_secs_f64() * 1e5).round() / 100.0);
    }
}

/// What was verified and what is enforced. It is sent before the agent starts.
#[derive(Serialize)]
#[serde(tag = "event", rename = "receipt")]
pub struct Receipt<'a> {
    provider: &'a Name,
    version: &'a str,
    target: Target,
    status: Status,
    address: Digest,
    closure: Digest,
    profile: Digest,
    policy: Digest,
    files: usize,
    bytes: u64,
    #[serde(flatten)]
    mode: Mode,
    enforced: Vec<Guarantee>,
    not_enforced: Vec<Guarantee>,
    outside_guarantees: Vec<&'static str>,
    credentials: &'a [Variable],
    session: Option<&'a SessionId>,
    phases_ms: Phases,
}

impl<'a> Receipt<'a> {
    pub fn new(
        Pinned { pack, status }: &'a Pinned,
        policy: &'a Policy,
        admitted: &Admitted,
        purpose: Purpose,
        session: Option<&'a SessionId>,
        phases_ms: Phases,
    ) -> Self {
        // Only `run` has a client.
        let relevant = Guarantee::ALL.into_iter().filter(|&it| it != Guarantee::Client || purpose == Purpose::Acp);
        let (enforced, not_enforced) = relevant.partition(|guarantee| guarantee.mechanism(policy.mode).is_some());
        Self {
            provider: &pack.description.provider,
            version: &pack.description.version,
            target: pack.description.target,
            status: *status,
            address: pack.address,
            closure: pack.description.closure,
            profile: pack.description.profile,
            policy: policy.digest(),
            files: admitted.files,
            bytes: admitted.bytes,
            mode: policy.mode,
            enforced,
            not_enforced,
            outside_guarantees: policy.mode.outside_guarantees(),
            credentials: &policy.credentials,
            session,
            phases_ms,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    Exited,
    EndOfInput,
    Signal,
    OwnerGone,
    Refused,
    SupervisorLost,
    GuardianLost,
    LauncherLost,
}

/// The last event. It is sent only once the whole tree is dead.
#[derive(Serialize)]
#[serde(tag = "event", rename = "exit")]
pub struct Exit {
    pub status: u8,
    pub cause: Cause,
    leftover_processes: usize,
    #[serde(flatten)]
    refusal: Option<Refusal>,
}

impl Exit {
    pub fn new(status: u8, cause: Cause, leftover_processes: usize) -> Self {
        Self { status, cause, leftover_processes, refusal: None }
    }

    pub fn killed(cause: Cause) -> Self {
        Self::new(128 + nix::sys::signal::Signal::SIGKILL as u8, cause, 0)
    }

    pub fn refused(refusal: Refusal) -> Self {
        Self { refusal: Some(refusal), ..Self::new(EXIT_REFUSED, Cause::Refused, 0) }
    }
}

pub struct Events {
    supervisor: Option<Outlet<File>>,
    people: Outlet<BorrowedFd<'static>>,
    /// The notices that people have seen. Gone after the exit, which nothing follows.
    shown: Mutex<Option<HashSet<String>>>,
    dropped: AtomicUsize,
}

impl Events {
    pub fn new(descriptor: Option<File>) -> Self {
        let (supervisor, people) = (descriptor.map(Outlet::new), Outlet::new(rustix::stdio::stderr()));
        Self { supervisor, people, shown: Mutex::new(Some(HashSet::new())), dropped: AtomicUsize::new(0) }
    }

    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.supervisor.as_ref().map(|outlet| outlet.shared.destination.as_fd())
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
        let vital = matches!(notice, Notice::Denial { area: Area::Git, .. });
        let (verb, subject, reason) = match &mut notice {
            Notice::Denial { subject, reason, .. } => (if vital { "set aside" } else { "denied" }, subject, reason),
            Notice::UpstreamFailure { host, reason } => ("cannot reach", host, reason),
        };
        for text in [&mut *subject, &mut *reason] {
            text.truncate(text.char_indices().nth(MAX_NOTICE_CHARS).map_or(text.len(), |(end, _)| end));
        }
        let line = for_people(&format_args!("{verb} {subject}: {reason}"));
        let mut shown = self.shown.lock().expect("no holder panics");
        let Some(shown) = shown.as_mut() else { return };
        if vital || (shown.len() < MAX_WAITING && shown.insert(line.clone())) {
            self.people.send(line);
        }
        if vital || self.supervisor.as_ref().is_none_or(|outlet| outlet.waiting() < MAX_WAITING) {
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
        self.supervisor.iter().for_each(Outlet::flush);
    }

    fn send(&self, event: impl FnOnce() -> Value) {
        if let Some(outlet) = &self.supervisor {
            let mut event = event();
            event["v"] = VERSION.into();
            outlet.send(format!("{event}\n"));
        }
    }
}

/// One line for stderr.
pub fn for_people(text: &impl fmt::Display) -> String {
    format!("launcher: {}\n", printable(&text.to_string()))
}

/// Writes lines from a thread of its own, which starts with the first line.
struct Outlet<T> {
    shared: Arc<Shared<T>>,
    queue: OnceLock<Sender<String>>,
}

struct Shared<T> {
    destination: T,
    waiting: Mutex<usize>,
    written: Condvar,
}

impl<T: AsFd + Send + Sync + 'static> Outlet<T> {
    fn new(destination: T) -> Self {
        let shared = Arc::new(Shared { destination, waiting: Mutex::new(0), written: Condvar::new() });
        Self { shared, queue: OnceLock::new() }
    }

    fn waiting(&self) -> usize {
        *self.shared.waiting.lock().expect("no holder panics")
    }

    fn send(&self, line: String) {
        *self.shared.waiting.lock().expect("no holder panics") += 1;
        let queue = self.queue.get_or_init(|| {
            let ((queue, lines), shared) = (mpsc::channel::<String>(), self.shared.clone());
            thread::spawn(move || {
                for line in lines {
                    // A reader that has gone is no reason to end the agent: that is what `--owner-fd` is for.
                    let _ = Patient(&shared.destination).write_all(line.as_bytes());
                    *shared.waiting.lock().expect("no holder panics") -= 1;
                    shared.written.notify_all();
                }
            });
            queue
        });
        let _ = queue.send(line);
    }

    fn flush(&self) {
        let waiting = self.shared.waiting.lock().expect("no holder panics");
        drop(self.shared.written.wait_timeout_while(waiting, FLUSH_LIMIT, |waiting| *waiting > 0));
    }
}
