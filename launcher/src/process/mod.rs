//! The processes between the launcher and the agent.
//!
//! ```text
//! launcher          holds the credentials; runs admission, the proxy and the gate
//! └ guardian        in a session of its own; outlives the launcher to end the tree, audit git and clean up
//!   └ supervisor    inside the namespaces; decides the calls that seccomp passes to it; ends what the agent leaves
//!     └ agent       confined, then held until admission has succeeded
//! ```
//!
//! Each is forked from a process that has no thread yet. They talk over [`channel`]s that the agent never holds.

mod agent;
mod channel;
mod guardian;
pub mod running;
pub mod stdio;
mod supervisor;

use std::{
    ffi::OsString,
    net::{SocketAddr, TcpStream},
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    sync::Arc,
};

use nix::sys::signal::{SigSet, Signal};
use rustix::process::{Pid, WaitOptions, waitpid};
use serde::{Deserialize, Serialize};

use crate::{
    admission::Admitted,
    events::Events,
    notice::{Area, Notice},
    policy::Policy,
    process::stdio::{Ends, Wiring},
    refusal::{Code, OrRefuse, Refusal},
    sys,
};
use channel::Channel;

/// What to execute.
#[derive(Serialize, Deserialize)]
pub struct Invocation {
    pub argv: Vec<OsString>,
    pub environment: Vec<(String, OsString)>,
}

/// From the launcher to the supervisor, once the agent runs.
#[derive(Serialize, Deserialize)]
enum Order {
    Signal(i32),
    /// Lets the agent reach this address on the host's loopback.
    Open(SocketAddr),
    /// The last connection has arrived.
    Taken,
}

/// From the supervisor to the launcher, once the agent runs.
#[derive(Serialize, Deserialize)]
pub enum Report {
    /// With a connection to the proxy's port.
    ProxyCaller,
    /// With a connection meant for this address on the host's loopback.
    LoopbackCaller(SocketAddr),
    Opened(bool),
    Notice(Notice),
    Ended {
        status: u8,
        leftover: usize,
    },
}

/// The signals that the launcher passes on. Its children keep them blocked, so only SIGKILL ends those.
pub fn handled_signals() -> SigSet {
    [
        Signal::SIGTERM,
        Signal::SIGINT,
        Signal::SIGHUP,
        Signal::SIGQUIT,
        Signal::SIGWINCH,
    ]
    .into_iter()
    .collect()
}

/// A sandbox that is fully set up, with a confined process waiting in it.
pub struct Ready<'a> {
    /// The first of the policies whose whole set-up succeeded.
    pub policy: &'a Policy,
    /// The snapshot's folder, empty and writable.
    pub snapshot: OwnedFd,
    pub stdio: Ends,
    pub proxy_address: SocketAddr,
}

/// The launcher's hold on the other processes. Dropping it ends them, and waits until they have cleaned up.
pub struct Enclosure {
    guardian: Arc<Channel>,
    guardian_pid: Pid,
    supervisor: Arc<Supervisor>,
}

impl Enclosure {
    /// Starts the set-up. The caller must not have started a thread. The guardian keeps the `held` locks until it is done.
    pub fn begin(
        policies: &[Policy],
        wiring: Wiring,
        held: &[BorrowedFd],
        events: &Events,
    ) -> Result<Self, Refusal> {
        let fork_guardian = || -> std::io::Result<Self> {
            // Ignoring SIGCHLD would hide how children end, and free their ids early.
            sys::heed([Signal::SIGCHLD])?;
            handled_signals().thread_block()?;
            let ((guardian, to_launcher), (supervisor, from_supervisor)) =
                (Channel::pair()?, Channel::pair()?);
            let mut keep = vec![to_launcher.as_fd(), from_supervisor.as_fd()];
            keep.extend(held.iter().copied().chain(events.descriptor()));
            let guardian_pid = sys::fork(&keep, || {
                guardian::main(policies, wiring, &to_launcher, &from_supervisor, events)
            })?;
            Ok(Self {
                guardian: Arc::new(guardian),
                guardian_pid,
                supervisor: Arc::new(Supervisor(supervisor)),
            })
        };
        fork_guardian().or_refuse(Code::Internal, "start the guardian")
    }

    /// Waits for the set-up, which was begun with these policies.
    pub fn ready<'a>(&self, policies: &'a [Policy]) -> Result<Ready<'a>, Refusal> {
        let ((chosen, proxy_address), descriptors): ((usize, _), _) =
            self.guardian.outcome("the guardian")?;
        let mut descriptors = descriptors.into_iter();
        let snapshot = descriptors
            .next()
            .ok_or_else(|| Code::Internal.because("too many files are open"))?;
        Ok(Ready {
            policy: &policies[chosen],
            snapshot,
            stdio: Ends(descriptors.collect()),
            proxy_address,
        })
    }

    /// Has the guardian note the state of git, which it audits against at the end.
    pub fn begin_survey(&self) -> Result<(), Refusal> {
        self.guardian
            .send(&(), &[])
            .or_refuse(Code::Internal, "reach the guardian")
    }

    pub fn await_survey(&self) -> Result<(), Refusal> {
        self.guardian.outcome("the guardian").map(|((), _)| ())
    }

    /// Executes the invocation in the sandbox. Taking [`Admitted`] is what keeps unverified bytes from running.
    pub fn start(&self, _: Admitted, invocation: &Invocation) -> Result<Arc<Supervisor>, Refusal> {
        self.supervisor
            .0
            .send(invocation, &[])
            .or_refuse(Code::Internal, "reach the supervisor")?;
        self.supervisor
            .0
            .outcome("the supervisor")
            .map(|((), _)| self.supervisor.clone())
    }

    /// Gives a function that returns when the guardian has finished or died.
    pub fn guardians_end(&self) -> impl FnOnce() + use<> {
        let guardian = self.guardian.clone();
        move || guardian.await_message()
    }

    /// Ends the tree, and reports the audit's findings once the guardian has cleaned up.
    pub fn finish(&mut self, events: &Events) {
        let lost = || {
            vec![Notice::denial(
                Area::Git,
                "nothing",
                "the guardian was killed, so git was not audited",
            )]
        };
        self.end()
            .unwrap_or_else(lost)
            .into_iter()
            .for_each(|notice| events.notice(notice));
    }

    fn end(&self) -> Option<Vec<Notice>> {
        // The guardian and the supervisor each end the tree on their own when their channel closes.
        self.supervisor.0.close();
        self.guardian.close();
        self.guardian.receive().ok().map(|(findings, _)| findings)
    }
}

impl Drop for Enclosure {
    fn drop(&mut self) {
        self.end();
        let _ = waitpid(Some(self.guardian_pid), WaitOptions::empty());
    }
}

/// The launcher's line to the supervisor. An order to one that is gone is lost, and [`Self::next_report`] says so.
pub struct Supervisor(Channel);

impl Supervisor {
    pub fn signal(&self, signal: Signal) {
        let _ = self.0.send(&Order::Signal(signal as i32), &[]);
    }

    pub fn open(&self, address: SocketAddr) {
        let _ = self.0.send(&Order::Open(address), &[]);
    }

    pub fn next_report(&self) -> Option<(Report, Option<TcpStream>)> {
        let (report, mut descriptors) = self.0.receive().ok()?;
        if matches!(report, Report::ProxyCaller | Report::LoopbackCaller(_)) {
            let _ = self.0.send(&Order::Taken, &[]);
        }
        Some((report, descriptors.pop().map(TcpStream::from)))
    }
}
