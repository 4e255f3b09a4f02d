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
    Settings,
    conditions::Conditions,
    connection::{Connection, READY},
    fault::Fault,
    frames::{Frame, Frames, MAX_FRAME_BYTES},
    message::{Id, Kind, Message, Rejected, response},
    outlet::Outlet,
};
use crate::{
    notice::{Area, Notice},
    sys::blocking::BlockingFd,
};

/// A large buffer is kept this long for the next large frame.
const IDLE: Duration = Duration::from_millis(200);
const MAX_STRAY_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Client,
    Agent,
}

/// One end of the connection.
pub struct Peer {
    pub outlet: Outlet,
    /// The gate's own answers. A thread writes them, since a peer may not read until its own write is through.
    pub answers: SyncSender<Answer>,
}

impl Peer {
    fn answer(&self, line: String) {
        self.answers.send(Answer::Lines(line)).ok();
    }
}

pub enum Answer {
    Lines(String),
    /// Dropped when all before it is written.
    Mark(#[expect(dead_code, reason = "only its drop matters")] SyncSender<()>),
}

pub struct Pumps {
    pub settings: Settings,
    pub connection: Mutex<Connection>,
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
        let decision = self.connection().client_sent(message);
        let (line, condition) = match decision {
            Ok(decision) => decision,
            Err(fault) => return self.refuse(Side::Client, &message.kind, &message.method, &fault),
        };
        match (conditions.meet(condition, message), &message.kind) {
            (Ok(changed), _) if message.method != READY => {
                // If the agent has gone, the request stays pending until the cause is known.
                self.agent.outlet.send(changed.as_deref().unwrap_or(&line));
            }
            // The agent's end has answered it meanwhile.
            (_, Kind::Request(id)) if !self.connection().abandon_client_request(id) => {}
            (Ok(_), Kind::Request(id)) => self.client.answer(response(id, "result", json!({}))),
            (Ok(_), _) => {}
            (Err(fault), kind) => self.refuse(Side::Client, kind, &message.method, &fault),
        }
    }

    pub fn carry_from_agent(&self, output: BlockingFd) {
        each_frame(output, |frame| {
            match (Message::read(frame, &mut String::new()), frame) {
                (Ok(message), _) => self.agent_message(&message),
                (Err(Rejected { stray: true, .. }), Frame::Line(line)) => show_stray(line),
                (Err(Rejected { kind, fault, .. }), _) => {
                    self.refuse(Side::Agent, &kind, "", &fault)
                }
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
        if !(self.client.outlet.send(&delivery.early) && self.client.outlet.send(&delivery.line)) {
            self.end();
        }
    }

    /// Drops a frame, and sees that nobody is left waiting for it.
    fn refuse(&self, sender: Side, kind: &Kind, method: &str, fault: &Fault) {
        self.report(
            sender,
            if method.is_empty() { "a frame" } else { method },
            &fault.message,
        );
        let (own, other) = if sender == Side::Client {
            (&self.client, &self.agent)
        } else {
            (&self.agent, &self.client)
        };
        let (peer, line) = match kind {
            Kind::Notification => return,
            Kind::Request(id) => (own, fault.answer(id)),
            Kind::Unknown => (own, fault.answer(&Id::Null)),
            Kind::Response(id) => {
                let was_pending = match sender {
                    Side::Client => self.connection().abandon_agent_request(id),
                    Side::Agent => self.connection().abandon_client_request(id),
                };
                if !was_pending {
                    return;
                }
                (
                    other,
                    Fault::internal(format_args!("the answer was refused: {}", fault.message))
                        .answer(id),
                )
            }
        };
        peer.answer(line);
    }

    fn report(&self, sender: Side, what: &str, reason: &str) {
        let sender = if sender == Side::Client {
            "client"
        } else {
            "agent"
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
        frames.rest(|stream| stream.stays_silent_for(IDLE));
    }
}

fn show_stray(line: &[u8]) {
    let text = String::from_utf8_lossy(line[..line.len().min(MAX_STRAY_BYTES)].trim_ascii_end());
    // Its own descriptor: a reader that stalls must not leave the lock on stderr held against the launcher's exit.
    BlockingFd::copy_of(io::stderr())
        .and_then(|mut stderr| stderr.write_all((printable(&text) + "\n").as_bytes()))
        .ok();
}
