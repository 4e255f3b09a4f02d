//! The gate's decisions: a state machine with no input or output of its own.

use std::{borrow::Cow, collections::BTreeMap, mem, path::PathBuf};

use super::{
    fault::Fault,
    handshake,
    message::{Kind, Message, short_string},
    methods,
    response::{Id, OWN_ID_PREFIX, Part},
    subagents::{Announcement, Subagents},
};

/// Asks whether a session would take a prompt now. The gate answers it, and the agent never sees it.
pub const READY: &str = "_acpack/ready";
pub const PROMPT: &str = "session/prompt";
/// The most requests that each side may have unanswered.
pub const MAX_PENDING: usize = 1024;
const MAX_SESSIONS: usize = 4096;
/// Room for updates that come before the result which names their session.
const MAX_EARLY_BYTES: usize = 1 << 20;
/// The largest integer that JavaScript holds exactly.
const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;
/// These methods name a session in the agent's storage, which need not be open.
const ON_STORED_SESSIONS: [&str; 6] = [
    "session/delete",
    "session/archive",
    "session/unarchive",
    "session/status",
    "session/set_title",
    "session/options",
];

/// What the answer to a request of the client will mean.
enum Awaited {
    Handshake,
    NewSession {
        cwd: PathBuf,
    },
    /// The session is owned already, since its history comes before the result.
    Reopening {
        session: String,
        former_cwd: Option<PathBuf>,
    },
    Closing {
        session: String,
    },
    Turn {
        session: String,
    },
    Other,
}

/// What must hold outside before a message of the client passes.
#[derive(Debug, PartialEq, Eq)]
pub enum Condition {
    None,
    /// The message opens a session, in a folder and with MCP servers.
    Opening,
    Prompt {
        session: String,
        cwd: PathBuf,
    },
}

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

/// An update that is held back, since no result has named its session yet.
struct EarlyUpdate {
    session: String,
    line: String,
    announcement: Option<Announcement>,
}

#[derive(Default)]
pub struct Connection {
    extensions: Vec<String>,
    /// The client's unanswered requests.
    client_requests: BTreeMap<Id, Awaited>,
    /// The agent's unanswered requests. A permission request has the ids of the options that it offered.
    agent_requests: BTreeMap<Id, Option<Vec<String>>>,
    /// The sessions that this connection owns, with their folders.
    sessions: BTreeMap<String, PathBuf>,
    /// Whether the client has said that it takes subagents.
    takes_subagents: bool,
    subagents: Subagents,
    /// The session that the client prompted last.
    last_prompted: String,
    early: Vec<EarlyUpdate>,
    early_bytes: usize,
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
            let options = self.agent_requests.get(id).ok_or_else(no_such_request)?;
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
        let (awaited, condition) = self.client_call(message)?;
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
            return register(&mut self.client_requests, id, awaited);
        };
        let session = session.clone();
        let cwd = folder(request)?;
        register(&mut self.client_requests, id, awaited)?;
        self.sessions.insert(session, cwd);
        Ok(())
    }

    /// Checks a request or notification of the client. Gives what its answer will mean, and what must hold first.
    fn client_call(&self, call: &Message) -> Result<(Awaited, Condition), Fault> {
        let session_id = || short_string(&call.body, "sessionId").map(String::from);
        match &*call.method {
            "initialize" => Ok((Awaited::Handshake, Condition::None)),
            "session/new" | "session/fork" => {
                self.check_session_limit()?;
                let cwd = folder(call)?;
                Ok((Awaited::NewSession { cwd }, Condition::Opening))
            }
            "session/load" | "session/resume" => {
                self.check_session_limit()?;
                let session = session_id()?;
                let former_cwd = self.sessions.get(&session).cloned();
                let awaited = Awaited::Reopening {
                    session,
                    former_cwd,
                };
                Ok((awaited, Condition::Opening))
            }
            PROMPT | READY => {
                let session = session_id()?;
                let cwd = self.session_folder(&session)?.clone();
                let awaited = if call.method == PROMPT {
                    let session = session.clone();
                    Awaited::Turn { session }
                } else {
                    Awaited::Other
                };
                Ok((awaited, Condition::Prompt { session, cwd }))
            }
            "session/close" => {
                let session = session_id()?;
                self.session_folder(&session)?;
                Ok((Awaited::Closing { session }, Condition::None))
            }
            method => {
                let is_for_open_session =
                    method.starts_with("session/") && !ON_STORED_SESSIONS.contains(&method);
                if is_for_open_session && call.body.find("sessionId")?.is_some() {
                    self.root_folder(&session_id()?)?;
                }
                Ok((Awaited::Other, Condition::None))
            }
        }
    }

    fn check_session_limit(&self) -> Result<(), Fault> {
        if self.sessions.len() + self.awaited_sessions() >= MAX_SESSIONS {
            return Err(Fault::invalid_request(format_args!(
                "{MAX_SESSIONS} sessions are open; close some"
            )));
        }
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
            if !self.owns(&session) && self.can_hold(message) {
                self.early_bytes += message.line.len();
                self.early.push(EarlyUpdate {
                    session: session.into_owned(),
                    line: message.line.to_owned(),
                    announcement,
                });
                return Ok(delivery("".into()));
            }
            if let Some(changed) = self.admit(&session, announcement)? {
                line = changed.into();
            }
        }
        match &message.kind {
            // JavaScript would round the number, and answer some other request.
            Kind::Request(Id::Integer(id)) if id.unsigned_abs() > MAX_SAFE_INTEGER => {
                return Err(Fault::invalid_request(
                    "id is too large for every client to read exactly",
                ));
            }
            Kind::Request(Id::Null) => {
                return Err(Fault::invalid_request("a request's id cannot be null"));
            }
            Kind::Request(id) if id.is_own() => {
                return Err(Fault::invalid_request(format_args!(
                    "an id that starts with {OWN_ID_PREFIX} is reserved for the gate"
                )));
            }
            Kind::Request(id) => register(&mut self.agent_requests, id, options)?,
            _ => {}
        }
        Ok(delivery(line))
    }

    /// Checks that a message of the agent is for an owned session, and takes on the child that it announces. Gives
    /// the line to pass instead, if the message must change.
    fn admit(
        &mut self,
        session: &str,
        announcement: Option<Announcement>,
    ) -> Result<Option<String>, Fault> {
        let cwd = self.root_folder(session)?;
        let Some(announcement) = announcement else {
            return Ok(None);
        };
        let cwd = cwd.clone();
        let is_open = self.sessions.contains_key(&announcement.child);
        self.subagents
            .adopt(session, &announcement.child, is_open)?;
        Ok(announcement.confined_to(&cwd))
    }

    /// Whether `message` may be for a session that is being created, and there is room to hold it back.
    ///
    /// Agents send a new session's first updates before the result that tells its id.
    fn can_hold(&self, message: &Message) -> bool {
        let fits = self.early_bytes + message.line.len() <= MAX_EARLY_BYTES;
        fits && message.kind == Kind::Notification && self.awaited_sessions() > 0
    }

    /// How many sessions the client has asked for that the agent has not named yet.
    fn awaited_sessions(&self) -> usize {
        self.client_requests
            .values()
            .filter(|awaited| matches!(awaited, Awaited::NewSession { .. }))
            .count()
    }

    fn agent_answered<'a>(&mut self, id: &Id, answer: &Message<'a>) -> Result<Delivery<'a>, Fault> {
        let mut changed = None;
        match self.client_requests.get(id).ok_or_else(no_such_request)? {
            _ if answer.part == Part::Error => {
                changed = handshake::clean_error(answer)?;
                self.abandon_client_request(id);
            }
            Awaited::Handshake => changed = handshake::accept(answer)?,
            Awaited::NewSession { cwd } => {
                let session = short_string(&answer.body, "sessionId")?.into_owned();
                if self.owns(&session) {
                    return Err(Fault::invalid_params(
                        "the new session has the id of an open one",
                    ));
                }
                self.sessions.insert(session, cwd.clone());
            }
            Awaited::Closing { session } => {
                self.sessions.remove(session);
                self.subagents.forget_those_of(session);
            }
            Awaited::Reopening { .. } | Awaited::Turn { .. } | Awaited::Other => {}
        }
        self.client_requests.remove(id);
        let (early, refused) = self.release_early_updates();
        let dropped = refused + self.drop_orphaned_updates();
        let line = changed.map_or(Cow::Borrowed(answer.line), Cow::Owned);
        Ok(Delivery {
            early,
            dropped,
            line,
        })
    }

    /// Takes the lines of the held updates whose sessions are owned now. Also gives how many of those were refused.
    fn release_early_updates(&mut self) -> (String, usize) {
        let mut lines = String::new();
        let mut refused = 0;
        // They are taken in order, since one may announce the session of the next.
        for update in mem::take(&mut self.early) {
            if !self.owns(&update.session) {
                self.early.push(update);
                continue;
            }
            self.early_bytes -= update.line.len();
            match self.admit(&update.session, update.announcement) {
                Ok(changed) => lines += &changed.unwrap_or(update.line),
                Err(_) => refused += 1,
            }
        }
        (lines, refused)
    }

    /// Drops the held updates once no session is being created that they could be for. Gives their number.
    fn drop_orphaned_updates(&mut self) -> usize {
        if self.early.is_empty() || self.awaited_sessions() > 0 {
            return 0;
        }
        self.early_bytes = 0;
        mem::take(&mut self.early).len()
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
            .chain(self.sessions.keys());
        let open = candidates.find(|&session| self.sessions.contains_key(session))?;
        Some(open)
    }

    fn owns(&self, session: &str) -> bool {
        self.sessions.contains_key(session) || self.subagents.root_of(session).is_some()
    }

    /// As [`Self::session_folder`], but a subagent stands for the open session that it descends from.
    fn root_folder(&self, session: &str) -> Result<&PathBuf, Fault> {
        self.session_folder(self.subagents.root_of(session).unwrap_or(session))
    }

    /// The folder of `session`. It is a fault if the session is not open on this connection.
    fn session_folder(&self, session: &str) -> Result<&PathBuf, Fault> {
        self.sessions.get(session).ok_or_else(|| {
            Fault::invalid_params(format_args!(
                "session {session:?} is not open on this connection; create or load it"
            ))
        })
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
                self.sessions.insert(session, cwd);
            } else {
                self.sessions.remove(&session);
                self.subagents.forget_those_of(&session);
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
            .keys()
            .map(|id| fault.answer(id))
            .collect();
        self.ended = Some(fault);
        answers
    }
}

fn register<T>(pending: &mut BTreeMap<Id, T>, id: &Id, value: T) -> Result<(), Fault> {
    if pending.contains_key(id) {
        return Err(Fault::invalid_request(
            "an unanswered request has this id already",
        ));
    }
    if pending.len() >= MAX_PENDING {
        return Err(Fault::invalid_request(format_args!(
            "{MAX_PENDING} requests are unanswered; wait for some"
        )));
    }
    pending.insert(id.clone(), value);
    Ok(())
}

fn folder(opening: &Message) -> Result<PathBuf, Fault> {
    Ok(opening.body.string("cwd")?.into_owned().into())
}

fn no_such_request() -> Fault {
    Fault::invalid_request("it answers no outstanding request")
}
