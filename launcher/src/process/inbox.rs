//! What the launcher's threads tell its main thread, which decides when the launch ends.

use std::{
    fs::File,
    io,
    sync::mpsc::{self, Receiver, Sender},
    thread,
    time::Duration,
};

use rustix::process::Signal;

use super::stdio;
use crate::{
    events::Cause,
    policy::Breach,
    refusal::{Code, OrRefuse, Refusal},
    sandbox,
    sys::signals,
};

/// The signals that the launcher acts on. Every thread keeps them blocked, and one waits for them.
pub const HANDLED_SIGNALS: [Signal; 6] = [
    Signal::TERM,
    Signal::INT,
    Signal::HUP,
    Signal::QUIT,
    Signal::WINCH,
    Signal::TSTP,
];

pub enum Update {
    Stop(StopRequest),
    TerminalResized,
    /// The user has pressed Ctrl-Z.
    Suspend,
    /// The agent's terminal interface has stopped itself.
    AgentStopped,
    InputEnded,
    TimedOut(Breach),
    GuardianGone,
    SupervisorGone,
    AgentEnded {
        status: u8,
        leftover_processes: usize,
    },
    OutputDrained,
}

/// The caller wants the launch to end.
pub struct StopRequest {
    pub cause: Cause,
    /// What the agent is sent.
    pub signal: Signal,
}

pub struct Inbox {
    sender: Sender<Update>,
    receiver: Receiver<Update>,
}

impl Inbox {
    /// Starts to listen for signals, and for the end of the owner's descriptor.
    pub fn open(owner: Option<File>) -> Result<Self, Refusal> {
        let (sender, receiver) = mpsc::channel();
        let inbox = Self { sender, receiver };
        let post = inbox.poster();
        spawn(move || {
            sandbox::wake_promptly();
            while let Ok(signal) = signals::wait_for(&HANDLED_SIGNALS) {
                post(match signal {
                    Signal::WINCH => Update::TerminalResized,
                    Signal::TSTP => Update::Suspend,
                    signal => Update::Stop(StopRequest {
                        cause: Cause::Signal,
                        signal,
                    }),
                });
            }
        })?;
        if let Some(owner) = owner {
            inbox.post_result_of(move || {
                sandbox::wake_promptly();
                stdio::pump(owner, io::sink());
                Update::Stop(StopRequest {
                    cause: Cause::OwnerGone,
                    signal: Signal::TERM,
                })
            })?;
        }
        Ok(inbox)
    }

    /// A function by which another thread posts updates.
    pub(super) fn poster(&self) -> impl Fn(Update) + Send + Sync + use<> {
        let sender = self.sender.clone();
        move |update| {
            // The main thread has stopped listening only if the launch is over.
            let _ = sender.send(update);
        }
    }

    /// Runs `work` on a thread of its own, and posts what it gives.
    pub(super) fn post_result_of(
        &self,
        work: impl FnOnce() -> Update + Send + 'static,
    ) -> Result<(), Refusal> {
        let post = self.poster();
        spawn(move || post(work()))
    }

    /// The next update, or nothing once `limit` has passed.
    pub(super) fn next(&self, limit: Duration) -> Option<Update> {
        self.receiver.recv_timeout(limit).ok()
    }

    /// A request to stop that has already come.
    pub fn early_stop(&self) -> Option<StopRequest> {
        self.receiver.try_iter().find_map(|update| match update {
            Update::Stop(request) => Some(request),
            _ => None,
        })
    }
}

fn spawn(work: impl FnOnce() + Send + 'static) -> Result<(), Refusal> {
    thread::Builder::new()
        .spawn(work)
        .or_refuse(Code::Internal, "start a thread")?;
    Ok(())
}
