//! Carries frames between the client and the agent, as the connection decides.

use std::{
    io::{self, Write},
    sync::{
        Mutex, MutexGuard, Once, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc::SyncSender,
    },
    time::Duration,
};

use acpack_format::printable;
use serde_json::json;

use super::{
    client_calls::{PROMPT, READY},
    conditions::Conditions,
    connection::Connection,
    fault::Fault,
    frames::{Frame, Frames, MAX_FRAME_BYTES},
    message::{Kind, Message, Rejected},
    outlet::Outlet,
    questions::{Questions, read_answer},
    response::{Id, Part, response},
    settings::Settings,
};
use crate::{
    notice::{Area, Notice},
    question::Withheld,
    sys::blocking::BlockingFd,
};

/// A large buffer is kept this long for the next large frame.
const IDLE_TIMEOUT: Duration = Duration::from_millis(200);
const MAX_STRAY_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Client,
    Agent,
}

impl Side {
    fn other(self) -> Self {
        match self {
            Self::Client => Self::Agent,
            Self::Agent => Self::Client,
        }
    }
}

/// One end of the connection.
pub struct Peer {
    pub outlet: Outlet,
    /// The gate's own answers. A thread writes them, since a peer may not read until its own write is through.
    pub answers: SyncSender<Answer>,
}

impl Peer {
    /// Queues lines of the gate's own for this peer.
    pub fn answer(&self, lines: String) {
        self.answers.send(Answer::Lines(lines)).ok();
    }
}

pub enum Answer {
    Lines(String),
    /// The writer drops this sender once all that was queued before it is written.
    Flushed(SyncSender<()>),
}

pub struct Pumps {
    pub settings: Settings,
    pub connection: Mutex<Connection>,
    pub questions: Mutex<Questions>,
    pub client: Peer,
    pub agent: Peer,
    pub heard_client: AtomicBool,
    pub ended: Once,
}

impl Pumps {
    pub fn carry_from_client(&self, input: BlockingFd) {
        let mut conditions = Conditions::new(&self.settings);
        each_frame(input, |frame| {
            match Message::read(frame, &mut String::new()) {
                Ok(message) => self.client_message(&message, &mut conditions),
                Err(Rejected { kind, fault, .. }) => self.refuse(Side::Client, &kind, "", &fault),
            }
            self.heard_client.store(true, Relaxed);
        });
    }

    fn client_message(&self, message: &Message, conditions: &mut Conditions) {
        // The answer to a question of the gate's own stops here, even if it comes too late.
        if let Kind::Response(id) = &message.kind
            && id.is_own()
        {
            return self.questions().settle(id, read_answer(message));
        }
        if message.method == PROMPT {
            self.questions().note_prompt();
        }
        let decision = self.connection().client_sent(message);
        let (line, condition) = match decision {
            Ok(decision) => decision,
            Err(fault) => return self.refuse(Side::Client, &message.kind, &message.method, &fault),
        };
        let outcome = conditions.meet(condition, message);
        if let Ok(changed) = &outcome
            && message.method != READY
        {
            // If the agent has gone, the request stays pending until the cause is known.
            self.agent.outlet.send(changed.as_deref().unwrap_or(&line));
            return;
        }

        // The message stops here, so the gate answers it, unless the agent's end has done so meanwhile.
        if let Kind::Request(id) = &message.kind
            && !self.connection().abandon_client_request(id)
        {
            return;
        }
        if let Err(fault) = outcome {
            self.refuse(Side::Client, &message.kind, &message.method, &fault);
        } else if let Kind::Request(id) = &message.kind {
            self.client.answer(response(id, Part::Result, json!({})));
        }
    }

    pub fn carry_from_agent(&self, output: BlockingFd) {
        each_frame(output, |frame| {
            match Message::read(frame, &mut String::new()) {
                Ok(message) => self.agent_message(&message),
                Err(rejected) => match frame {
                    Frame::Line(line) if rejected.stray => show_stray(line),
                    _ => self.refuse(Side::Agent, &rejected.kind, "", &rejected.fault),
                },
            }
        });
    }

    fn agent_message(&self, message: &Message) {
        let decision = self.connection().agent_sent(message);
        let delivery = match decision {
            Ok(delivery) => delivery,
            Err(fault) => return self.refuse(Side::Agent, &message.kind, &message.method, &fault),
        };
        if delivery.dropped > 0 {
            self.report(
                Side::Agent,
                "session/update",
                "its session is not open on this connection",
            );
        }
        let client = &self.client.outlet;
        let is_delivered = client.send(&delivery.early) && client.send(&delivery.line);
        if !is_delivered {
            self.end();
        }
    }

    /// Drops a frame, and sees that nobody is left waiting for it.
    fn refuse(&self, sender: Side, kind: &Kind, method: &str, fault: &Fault) {
        let what = if method.is_empty() { "a frame" } else { method };
        self.report(sender, what, &fault.message);
        match kind {
            Kind::Notification => {}
            Kind::Request(id) => self.peer(sender).answer(fault.answer(id)),
            Kind::Unknown => self.peer(sender).answer(fault.answer(&Id::Null)),
            Kind::Response(id) => self.refuse_response(sender, id, fault),
        }
    }

    /// Gives an error to the side that still waits for the response which `sender` sent.
    fn refuse_response(&self, sender: Side, id: &Id, fault: &Fault) {
        let was_pending = match sender {
            Side::Client if id.is_own() => {
                return self.questions().settle(id, Err(Withheld::Denied));
            }
            Side::Client => self.connection().abandon_agent_request(id),
            Side::Agent => self.connection().abandon_client_request(id),
        };
        if was_pending {
            let fault = Fault::internal(format_args!("the answer was refused: {}", fault.message));
            self.peer(sender.other()).answer(fault.answer(id));
        }
    }

    fn peer(&self, side: Side) -> &Peer {
        match side {
            Side::Client => &self.client,
            Side::Agent => &self.agent,
        }
    }

    fn report(&self, sender: Side, what: &str, reason: &str) {
        let sender = match sender {
            Side::Client => "client",
            Side::Agent => "agent",
        };
        (self.settings.notify)(Notice::denial(
            Area::Acp,
            format_args!("{what} from the {sender}"),
            reason,
        ));
    }

    pub fn end(&self) {
        self.ended.call_once(&self.settings.on_end);
    }

    pub fn questions(&self) -> MutexGuard<'_, Questions> {
        self.questions
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    pub fn connection(&self) -> MutexGuard<'_, Connection> {
        self.connection
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

/// Calls `handle` for each frame that is not blank, until the stream ends.
pub fn each_frame(stream: BlockingFd, mut handle: impl FnMut(&Frame)) {
    let mut frames = Frames::new(stream, MAX_FRAME_BYTES);
    while let Some(frame) = frames.next_frame() {
        if !matches!(frame, Frame::Line(line) if line.trim_ascii().is_empty()) {
            handle(&frame);
        }
        frames.shrink_if_idle(|stream| stream.stays_silent_for(IDLE_TIMEOUT));
    }
}

/// Passes a line of the agent's that is not protocol to stderr.
fn show_stray(line: &[u8]) {
    let shown = line[..line.len().min(MAX_STRAY_BYTES)].trim_ascii_end();
    let text = printable(&String::from_utf8_lossy(shown)) + "\n";
    // A copy of the descriptor needs no lock on stderr. If the reader stalled, that lock would block the launcher's exit.
    if let Ok(mut stderr) = BlockingFd::copy_of(io::stderr()) {
        stderr.write_all(text.as_bytes()).ok();
    }
}
