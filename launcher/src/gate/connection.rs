//! The gate's decisions: a state machine with no input or output of its own.

use std::{borrow::Cow, mem};

use super::{
    client_calls::{self, Awaited, Condition, awaited_sessions},
    early_updates::EarlyUpdates,
    fault::Fault,
    handshake,
    message::{Kind, Message, short_string},
    methods,
    pending::Pending,
    response::{Id, OWN_ID_PREFIX, Part},
    sessions::Sessions,
    subagents::Announcement,
};

/// The largest integer that JavaScript holds exactly.
const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;
/// What the client gets for a message of the agent.
#[derive(Debug, PartialEq, Eq)]
pub struct Delivery<'a> {
    /// Updates that were held back, to go first.
    pub early: String,
    /// How many held updates turned out to be for no session of this connection.
    pub dropped: usize,
    /// The line is empty if the message is held back.
    pub line: Cow<'a, str>,
}

#[derive(Default)]
pub struct Connection {
    extensions: Vec<String>,
    /// The client's unanswered requests.
    client_requests: Pending<Awaited>,
    /// The agent's unanswered requests. A permission request has the ids of the options that it offered.
    agent_requests: Pending<Option<Vec<String>>>,
    sessions: Sessions,
    /// Whether the client has said that it takes subagents.
    takes_subagents: bool,
    /// The session that the client prompted last.
    last_prompted: String,
    early: EarlyUpdates,
    /// Why there is no agent any more.
    ended: Option<Fault>,
}

impl Connection {
    pub fn new(extensions: Vec<String>) -> Self {
        Self {
            extensions,
            ..Self::default()
        }
    }

    /// Gives the line for the agent. If the condition fails, call [`Self::abandon_client_request`].
    pub fn client_sent<'a>(
        &mut self,
        message: &Message<'a>,
    ) -> Result<(Cow<'a, str>, Condition), Fault> {
        let mut line = Cow::Borrowed(message.line);
        if let Kind::Response(id) = &message.kind {
            let options = self.agent_requests.answered_by(id)?;
            if let Some(options) = options
                && message.part == Part::Result
            {
                methods::check_permission(message, options)?;
            }
            self.agent_requests.remove(id);
            return Ok((line, Condition::None));
        }
        if let Some(fault) = &self.ended {
            return Err(fault.clone());
        }
        if message.method == "initialize" {
            line = handshake::offer(message)?.into();
            self.takes_subagents = handshake::offers_subagents(message)?;
        }
        let (awaited, condition) =
            client_calls::check(message, &self.sessions, &self.client_requests)?;
        if let Awaited::Turn { session } = &awaited {
            self.last_prompted.clone_from(session);
        }
        if let Kind::Request(id) = &message.kind {
            self.register_client_request(id, awaited, message)?;
        }
        Ok((line, condition))
    }

    fn register_client_request(
        &mut self,
        id: &Id,
        awaited: Awaited,
        request: &Message,
    ) -> Result<(), Fault> {
        let Awaited::Reopening { session, .. } = &awaited else {
            return self.client_requests.register(id, awaited);
        };
        let session = session.clone();
        let cwd = client_calls::folder(request)?;
        self.client_requests.register(id, awaited)?;
        self.sessions.open(session, cwd);
        Ok(())
    }

    /// Checks a message of the agent, and gives what the client gets for it.
    pub fn agent_sent<'a>(&mut self, message: &Message<'a>) -> Result<Delivery<'a>, Fault> {
        if message.has_extra_members() {
            return Err(Fault::invalid_request(
                "the message has members that JSON-RPC does not define",
            ));
        }
        if let Kind::Response(id) = &message.kind {
            return self.agent_answered(id, message);
        }
        let options = methods::check(message, &self.extensions)?;
        let delivery = |line| Delivery {
            early: String::new(),
            dropped: 0,
            line,
        };
        let mut line = Cow::Borrowed(message.line);
        if !message.body.get("sessionId")?.is_null() {
            let session = short_string(&message.body, "sessionId")?;
            let mut announcement = None;
            if self.takes_subagents {
                announcement = Announcement::read(message)?;
            }
            if !self.sessions.owns(&session) && self.can_hold(message) {
                self.early.hold(&session, message.line, announcement);
                return Ok(delivery("".into()));
            }
            if let Some(changed) = self.sessions.admit(&session, announcement)? {
                line = changed.into();
            }
        }
        if let Kind::Request(id) = &message.kind {
            check_agents_id(id)?;
            self.agent_requests.register(id, options)?;
        }
        Ok(delivery(line))
    }

    /// Whether `message` may be for a session that is being created, and there is room to hold it back.
    fn can_hold(&self, message: &Message) -> bool {
        message.kind == Kind::Notification
            && self.early.has_room_for(message.line)
            && awaited_sessions(&self.client_requests) > 0
    }

    fn agent_answered<'a>(&mut self, id: &Id, answer: &Message<'a>) -> Result<Delivery<'a>, Fault> {
        let mut changed = None;
        match self.client_requests.answered_by(id)? {
            _ if answer.part == Part::Error => {
                changed = handshake::clean_error(answer)?;
                self.abandon_client_request(id);
            }
            Awaited::Handshake => changed = handshake::accept(answer)?,
            Awaited::NewSession { cwd } => {
                let session = short_string(&answer.body, "sessionId")?.into_owned();
                if self.sessions.owns(&session) {
                    return Err(Fault::invalid_params(
                        "the new session has the id of an open one",
                    ));
                }
                self.sessions.open(session, cwd.clone());
            }
            Awaited::Closing { session } => self.sessions.close(session),
            Awaited::Reopening { .. } | Awaited::Turn { .. } | Awaited::Other => {}
        }
        self.client_requests.remove(id);
        let (early, mut dropped) = self.early.release(&mut self.sessions);
        // What is still held can only be for a session that is being created.
        if awaited_sessions(&self.client_requests) == 0 {
            dropped += self.early.drop_all();
        }
        let line = changed.map_or(Cow::Borrowed(answer.line), Cow::Owned);
        Ok(Delivery {
            early,
            dropped,
            line,
        })
    }

    /// The session that the user most likely watches: one with a running turn, or the one prompted last, or any.
    pub fn current_session(&self) -> Option<&str> {
        let mut running = Vec::new();
        for awaited in self.client_requests.values() {
            if let Awaited::Turn { session } = awaited {
                running.push(session);
            }
        }
        running.sort_by_key(|&session| *session != self.last_prompted);
        let mut candidates = running
            .into_iter()
            .chain([&self.last_prompted])
            .chain(self.sessions.open_ids());
        let open = candidates.find(|&session| self.sessions.is_open(session))?;
        Some(open)
    }

    /// Forgets a request of the client that gets an error. Tells whether it was still unanswered.
    pub fn abandon_client_request(&mut self, id: &Id) -> bool {
        let Some(awaited) = self.client_requests.remove(id) else {
            return false;
        };
        if let Awaited::Reopening {
            session,
            former_cwd,
        } = awaited
        {
            if let Some(cwd) = former_cwd {
                self.sessions.open(session, cwd);
            } else {
                self.sessions.close(&session);
            }
        }
        true
    }

    /// Forgets a request of the agent that gets an error. Tells whether it was still unanswered.
    pub fn abandon_agent_request(&mut self, id: &Id) -> bool {
        self.agent_requests.remove(id).is_some()
    }

    /// Has all later requests of the client fail, and gives the answers to those that wait.
    pub fn end(&mut self, fault: Fault) -> String {
        let answers = mem::take(&mut self.client_requests)
            .into_ids()
            .map(|id| fault.answer(&id))
            .collect();
        self.ended = Some(fault);
        answers
    }
}

fn check_agents_id(id: &Id) -> Result<(), Fault> {
    match id {
        // JavaScript would round the number, and answer some other request.
        Id::Integer(number) if number.unsigned_abs() > MAX_SAFE_INTEGER => Err(
            Fault::invalid_request("id is too large for every client to read exactly"),
        ),
        Id::Null => Err(Fault::invalid_request("a request's id cannot be null")),
        _ if id.is_own() => Err(Fault::invalid_request(format_args!(
            "an id that starts with {OWN_ID_PREFIX} is reserved for the gate"
        ))),
        _ => Ok(()),
    }
}
