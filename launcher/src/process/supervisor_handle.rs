//! The launcher's side of its channel to the supervisor.

use std::{
    io,
    net::{SocketAddr, TcpListener},
};

use rustix::process::Signal;

use super::{
    channel::Channel,
    descriptor::Descriptor,
    invocation::Invocation,
    protocol::{SupervisorOrder, SupervisorReport},
    stdio::Wiring,
};
use crate::{
    admission::Verified,
    policy::SandboxPolicy,
    refusal::{Code, OrRefuse, Refusal},
};

/// An order to a supervisor that has gone is lost, and [`Self::next_report`] says so.
pub struct Supervisor(Channel<SupervisorOrder, SupervisorReport>);

impl Supervisor {
    pub fn new(channel: Channel<SupervisorOrder, SupervisorReport>) -> Self {
        Self(channel)
    }

    /// Returns at once. [`Self::await_step`] gives the result.
    pub fn confine(&self, policy: &SandboxPolicy, wiring: Wiring) {
        let policy = Box::new(policy.clone());
        self.0.post(&SupervisorOrder::Confine { policy, wiring });
    }

    /// The report that ends a step of the set-up.
    pub fn await_step(&self) -> Result<SupervisorReport, Refusal> {
        match self
            .0
            .receive()
            .or_refuse(Code::Internal, "hear from the supervisor")?
        {
            SupervisorReport::Failed(refusal) => Err(refusal),
            report => Ok(report),
        }
    }

    /// Executes the invocation in the sandbox. Taking [`Verified`] is what keeps unverified bytes from running.
    pub fn start(&self, _: Verified, invocation: Invocation) -> Result<(), Refusal> {
        let order = SupervisorOrder::Start(invocation);
        self.0
            .send(&order)
            .or_refuse(Code::Internal, "reach the supervisor")?;
        self.await_step().map(drop)
    }

    pub fn signal(&self, signal: Signal) {
        self.0.post(&SupervisorOrder::Signal {
            number: signal.as_raw(),
        });
    }

    pub fn open_loopback(&self, address: SocketAddr) {
        self.0.post(&SupervisorOrder::OpenLoopback(address));
    }

    pub fn publish(&self, listener: TcpListener, port: u16) {
        let listener = Descriptor::new(listener);
        self.0.post(&SupervisorOrder::Publish { listener, port });
    }

    pub fn give_verdict(&self, question: u64, is_admitted: bool) {
        self.0.post(&SupervisorOrder::Verdict {
            question,
            is_admitted,
        });
    }

    pub fn pause(&self) {
        self.0.post(&SupervisorOrder::Pause);
    }

    pub fn resume(&self) {
        self.0.post(&SupervisorOrder::Resume);
    }

    /// Has the supervisor end the tree, which matters if the guardian is no longer there to do it.
    pub fn dismiss(&self) {
        self.0.close();
    }

    /// The next report while the agent runs, or nothing once the supervisor has gone.
    pub fn next_report(&self) -> Option<SupervisorReport> {
        loop {
            match self.0.receive() {
                Ok(
                    report @ (SupervisorReport::ProxyConnection { .. }
                    | SupervisorReport::LoopbackConnection { .. }
                    | SupervisorReport::DirectConnection { .. }
                    | SupervisorReport::PublishedConnection { .. }),
                ) => {
                    self.0.post(&SupervisorOrder::ConnectionTaken);
                    return Some(report);
                }
                Ok(report) => return Some(report),
                // A connection was lost on its way, for want of a free descriptor.
                Err(cause) if cause.kind() == io::ErrorKind::InvalidData => {
                    self.0.post(&SupervisorOrder::ConnectionTaken);
                }
                Err(_) => return None,
            }
        }
    }
}
