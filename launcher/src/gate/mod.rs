//! The ACP gate: it sits on the agent's stdio, so that the agent cannot have the client act for it.
//!
//! `frames` cuts lines, `scan` and `message` read them strictly, `connection` decides, and `pumps` acts.

mod asking;
mod authentication;
mod client_calls;
mod conditions;
mod configuration;
pub mod connection;
mod early_updates;
mod fault;
pub mod frames;
mod handshake;
mod json;
mod lookup;
mod mcp_servers;
pub mod message;
mod methods;
mod outlet;
mod pending;
#[cfg(test)]
mod properties;
mod pumps;
mod questions;
mod refusing;
mod response;
pub mod scan;
mod sessions;
mod settings;
mod subagents;

use std::{
    io::{self, PipeReader, PipeWriter},
    sync::{
        Arc, Mutex, Once,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc::{self, Receiver, RecvTimeoutError, SyncSender, TrySendError},
    },
    thread,
    time::{Duration, Instant},
};

use rustix::{
    event::{PollFd, PollFlags, poll},
    io::Errno,
};

pub use self::{
    client_calls::READY, configuration::check_configuration, refusing::answer_refusal,
    settings::Settings,
};
use self::{
    connection::Connection,
    outlet::Outlet,
    pumps::{Answer, Peer, Pumps},
    refusing::{FIRST_REQUEST_TIMEOUT, NEXT_REQUEST_TIMEOUT},
};
use crate::{
    question::Ask,
    refusal::{Code, Refusal},
    sys::PEER_CLOSED,
    sys::blocking::BlockingFd,
};

/// How many of the gate's own answers wait for a peer before the gate stops reading from it.
const QUEUED_ANSWERS: usize = 4096;
/// How long the agent has to take what the client wrote before it hung up.
const HANGUP_GRACE: Duration = Duration::from_millis(400);
/// An agent's output closes as it exits. This is how long pending requests then wait for its status.
const STATUS_GRACE: Duration = Duration::from_secs(3);
/// Once the agent is dead, the gate gives up on a client that reads nothing for this long.
const FINAL_STALL_TIMEOUT: Duration = Duration::from_millis(700);
/// Once the agent is dead, the client has this long in all to read what is left.
const FINAL_FLUSH_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Gate {
    pumps: Arc<Pumps>,
    /// Disconnects when all the agent's output has been handled.
    agent_drained: Receiver<()>,
    /// Dropped when the agent is known to be dead.
    agent_alive: Option<SyncSender<()>>,
}

impl Gate {
    /// Starts carrying messages between this process's stdin and stdout and the agent's pipes.
    pub fn start(
        settings: Settings,
        to_agent: PipeWriter,
        from_agent: PipeReader,
    ) -> io::Result<Self> {
        let (client_answers, for_client) = mpsc::sync_channel(QUEUED_ANSWERS);
        let (agent_answers, for_agent) = mpsc::sync_channel(QUEUED_ANSWERS);
        let (drained_signal, agent_drained) = mpsc::sync_channel(0);
        let (agent_alive, agent_dead) = mpsc::sync_channel(0);
        let pumps = Arc::new(Pumps {
            connection: Connection::new(settings.profile.extensions.clone()).into(),
            questions: Mutex::default(),
            settings,
            client: Peer {
                outlet: Outlet::new(BlockingFd::copy_of(io::stdout()).ok()),
                answers: client_answers,
            },
            agent: Peer {
                outlet: Outlet::new(Some(BlockingFd(to_agent.into()))),
                answers: agent_answers,
            },
            heard_client: AtomicBool::new(false),
            ended: Once::new(),
        });
        let gate = Self {
            pumps,
            agent_drained,
            agent_alive: Some(agent_alive),
        };
        gate.spawn(move |pumps| {
            pumps.carry_from_agent(BlockingFd(from_agent.into()));
            if agent_dead.recv_timeout(STATUS_GRACE) == Err(RecvTimeoutError::Timeout) {
                let why = Code::AgentExited
                    .because("the agent closed its output; see its stderr, and start it again");
                let answers = pumps.connection().end(why.into());
                pumps.client.answer(answers);
            }
            drop(drained_signal);
        })?;
        gate.spawn(move |pumps| write_answers(for_client, &pumps.client.outlet))?;
        gate.spawn(move |pumps| write_answers(for_agent, &pumps.agent.outlet))?;
        // An agent that does not read keeps the client's pump from ever reaching the end of input.
        gate.spawn(|pumps| {
            if await_hangup() {
                thread::sleep(HANGUP_GRACE);
                pumps.end();
            }
        })?;
        // This comes last, so that the client's first request is still unread if the launch is refused for want of a thread.
        gate.spawn(|pumps| {
            if let Ok(input) = BlockingFd::copy_of(io::stdin()) {
                pumps.carry_from_client(input);
            }
            // The launch hears of the end before the agent does, whose exit would otherwise count as the cause.
            pumps.end();
            pumps.agent.outlet.close();
        })?;
        Ok(gate)
    }

    /// The way to ask the client about a host.
    pub fn asker(&self) -> Ask {
        let pumps = Arc::clone(&self.pumps);
        Arc::new(move |destination| {
            let pumps = Arc::clone(&pumps);
            Box::pin(async move { asking::ask(&pumps, destination).await })
        })
    }

    fn spawn(&self, work: impl FnOnce(&Pumps) + Send + 'static) -> io::Result<()> {
        let pumps = Arc::clone(&self.pumps);
        thread::Builder::new().spawn(move || work(&pumps))?;
        Ok(())
    }

    /// Once the agent's tree is dead: passes on what it had written, and answers pending requests with `why`.
    pub fn finish(mut self, why: &Refusal) {
        let started = Instant::now();
        self.agent_alive = None;
        if !self.wait_while_client_reads(&self.agent_drained, started) {
            return;
        }
        // A client that has sent nothing yet has no request whose answer could carry `why`.
        let is_silent =
            || !self.pumps.heard_client.load(Relaxed) && !self.pumps.ended.is_completed();
        while is_silent() && started.elapsed() < FIRST_REQUEST_TIMEOUT {
            thread::sleep(NEXT_REQUEST_TIMEOUT);
        }
        let answers = self.pumps.connection().end(why.clone().into());
        let (written_signal, written) = mpsc::sync_channel(0);
        if self.queue_for_client(Answer::Lines(answers), started)
            && self.queue_for_client(Answer::Flushed(written_signal), started)
        {
            self.wait_while_client_reads(&written, started);
        }
    }

    /// Says that [`Self::finish`] will follow with the reason, however long the clean-up before it takes.
    pub fn expect_finish(&mut self) {
        self.agent_alive = None;
    }

    /// Waits for room in the queue, as long as the client keeps reading. Tells whether `answer` was queued.
    fn queue_for_client(&self, mut answer: Answer, started: Instant) -> bool {
        let client = &self.pumps.client;
        loop {
            let before = client.outlet.progress();
            match client.answers.try_send(answer) {
                Err(TrySendError::Full(unsent)) => answer = unsent,
                outcome => return outcome.is_ok(),
            }
            thread::sleep(FINAL_STALL_TIMEOUT);
            if self.client_has_stalled(before, started) {
                return false;
            }
        }
    }

    /// Waits for `done` to disconnect, as long as the client keeps reading. Tells whether it did disconnect.
    fn wait_while_client_reads(&self, done: &Receiver<()>, started: Instant) -> bool {
        loop {
            let before = self.pumps.client.outlet.progress();
            if done.recv_timeout(FINAL_STALL_TIMEOUT) != Err(RecvTimeoutError::Timeout) {
                return true;
            }
            if self.client_has_stalled(before, started) {
                return false;
            }
        }
    }

    fn client_has_stalled(&self, progress_before: usize, started: Instant) -> bool {
        self.pumps.client.outlet.progress() == progress_before
            || started.elapsed() > FINAL_FLUSH_TIMEOUT
    }
}

fn write_answers(answers: Receiver<Answer>, outlet: &Outlet) {
    for answer in answers {
        match answer {
            Answer::Lines(lines) => {
                outlet.send(&lines);
            }
            Answer::Flushed(signal) => drop(signal),
        }
    }
}

/// Waits until the client has closed our stdin or stdout, however much is still unread.
///
/// Gives false if the system cannot tell.
fn await_hangup() -> bool {
    let input = io::stdin();
    let output = io::stdout();
    let mut both = [
        PollFd::new(&input, PEER_CLOSED),
        PollFd::new(&output, PollFlags::HUP),
    ];
    loop {
        match poll(&mut both, None) {
            Err(Errno::INTR) => {}
            ready => return ready.is_ok(),
        }
    }
}
