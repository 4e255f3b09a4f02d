//! The ACP gate: it sits on the agent's stdio, so that the agent cannot have the client act for it.
//!
//! `frames` cuts lines, `scan` and `message` read them strictly, `connection` decides, and `pumps` acts.

mod conditions;
mod configuration;
pub mod connection;
mod fault;
pub mod frames;
mod handshake;
mod json;
pub mod message;
mod methods;
mod outlet;
#[cfg(test)]
mod properties;
mod pumps;
mod refusing;
pub mod scan;

use std::{
    io::{self, PipeReader, PipeWriter},
    path::PathBuf,
    sync::{
        Arc, Once,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc::{self, Receiver, RecvTimeoutError, SyncSender},
    },
    thread,
    time::{Duration, Instant},
};

use acpack_format::Profile;
pub use configuration::check_configuration;
use connection::Connection;
pub use connection::READY;
use outlet::Outlet;
use pumps::{Answer, Peer, Pumps};
pub use refusing::answer_refusal;
use rustix::{
    event::{PollFd, PollFlags, poll},
    io::Errno,
};

use crate::{
    notice::Notify,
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
/// How long a client has to send its first request, so that there is one to carry the reason for an early end.
const FIRST_REQUEST: Duration = Duration::from_millis(500);
/// How long to wait for further requests that were sent together with it.
const NEXT_REQUEST: Duration = Duration::from_millis(20);
/// At the end, a client may pause this long in reading, and take this long in all.
const LAST_PAUSE: Duration = Duration::from_millis(700);
const LAST_WORDS: Duration = Duration::from_secs(10);

/// Makes a host and port reachable from inside, and returns once they are.
pub type Reach = Box<dyn Fn(&str, u16) -> Result<(), Refusal> + Send + Sync>;

pub struct Settings {
    /// Canonical.
    pub workspace: PathBuf,
    /// All that the agent can read, canonical too.
    pub granted: Vec<PathBuf>,
    pub profile: Profile,
    /// The fresh folder that the profile's sentinel variable names.
    pub sentinel_folder: PathBuf,
    pub notify: Notify,
    /// Called for each HTTP MCP server that the client names, with the host in its normal form.
    pub reach: Reach,
    /// Called once, when the client's input has ended or its output is closed.
    pub on_end: Box<dyn Fn() + Send + Sync>,
}

pub struct Gate {
    pumps: Arc<Pumps>,
    /// Disconnects when all the agent's output has been handled.
    agent_drained: Receiver<()>,
    /// Dropped when the agent is known to be dead.
    agent_alive: Option<SyncSender<()>>,
}

impl Gate {
    /// Starts carrying messages between this process's stdin and stdout and the agent's pipes.
    pub fn start(settings: Settings, to_agent: PipeWriter, from_agent: PipeReader) -> Self {
        let (client_answers, for_client) = mpsc::sync_channel(QUEUED_ANSWERS);
        let (agent_answers, for_agent) = mpsc::sync_channel(QUEUED_ANSWERS);
        let (draining, agent_drained) = mpsc::sync_channel(0);
        let (agent_alive, agent_dead) = mpsc::sync_channel(0);
        let pumps = Arc::new(Pumps {
            connection: Connection::new(settings.profile.extensions.clone()).into(),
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
        gate.spawn(|pumps| {
            if let Ok(input) = BlockingFd::copy_of(io::stdin()) {
                pumps.carry_from_client(input);
            }
            pumps.agent.outlet.close();
            pumps.end();
        });
        gate.spawn(move |pumps| {
            pumps.carry_from_agent(BlockingFd(from_agent.into()));
            if agent_dead.recv_timeout(STATUS_GRACE) == Err(RecvTimeoutError::Timeout) {
                let why = Code::AgentExited
                    .because("the agent closed its output; see its stderr, and start it again");
                let answers = pumps.connection().end(why.into());
                pumps.client.answers.send(Answer::Lines(answers)).ok();
            }
            drop(draining);
        });
        gate.spawn(move |pumps| write_answers(for_client, &pumps.client.outlet));
        gate.spawn(move |pumps| write_answers(for_agent, &pumps.agent.outlet));
        // An agent that does not read keeps the first pump from ever reaching the end of input.
        gate.spawn(|pumps| {
            if await_hangup() {
                thread::sleep(HANGUP_GRACE);
                pumps.end();
            }
        });
        gate
    }

    fn spawn(&self, work: impl FnOnce(&Pumps) + Send + 'static) {
        let pumps = Arc::clone(&self.pumps);
        thread::spawn(move || work(&pumps));
    }

    /// Once the agent's tree is dead: passes on what it had written, and answers pending requests with `why`.
    pub fn finish(mut self, why: &Refusal) {
        let started = Instant::now();
        self.agent_alive = None;
        if !self.while_client_reads(&self.agent_drained, started) {
            return;
        }
        let is_silent =
            || !self.pumps.heard_client.load(Relaxed) && !self.pumps.ended.is_completed();
        while is_silent() && started.elapsed() < FIRST_REQUEST {
            thread::sleep(NEXT_REQUEST);
        }
        let answers = self.pumps.connection().end(why.clone().into());
        let (mark, written) = mpsc::sync_channel(0);
        self.spawn(move |pumps| {
            for answer in [Answer::Lines(answers), Answer::Mark(mark)] {
                pumps.client.answers.send(answer).ok();
            }
        });
        self.while_client_reads(&written, started);
    }

    /// Waits for `done` to disconnect, and tells whether it did.
    fn while_client_reads(&self, done: &Receiver<()>, started: Instant) -> bool {
        loop {
            let before = self.pumps.client.outlet.progress();
            if done.recv_timeout(LAST_PAUSE) != Err(RecvTimeoutError::Timeout) {
                return true;
            }
            if self.pumps.client.outlet.progress() == before || started.elapsed() > LAST_WORDS {
                return false;
            }
        }
    }
}

fn write_answers(answers: Receiver<Answer>, outlet: &Outlet) {
    for answer in answers {
        if let Answer::Lines(lines) = answer {
            outlet.send(&lines);
        }
    }
}

/// Waits until the client has closed our stdin or stdout, however much is still unread. False if that cannot be told.
fn await_hangup() -> bool {
    let (input, output) = (io::stdin(), io::stdout());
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
