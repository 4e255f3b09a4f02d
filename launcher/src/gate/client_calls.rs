//! What a request or notification of the client needs, and what it means for the sessions.

use std::path::PathBuf;

use super::{
    fault::Fault,
    message::{Message, short_string},
    pending::Pending,
    sessions::Sessions,
};

/// Asks whether a session would take a prompt now. The gate answers it, and the agent never sees it.
pub const READY: &str = "_acpack/ready";
pub const PROMPT: &str = "session/prompt";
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
pub enum Awaited {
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

/// Checks a request or notification of the client. Gives what its answer will mean, and what must hold first.
pub fn check(
    call: &Message,
    sessions: &Sessions,
    pending: &Pending<Awaited>,
) -> Result<(Awaited, Condition), Fault> {
    let session_id = || short_string(&call.body, "sessionId").map(String::from);
    match &*call.method {
        "initialize" => Ok((Awaited::Handshake, Condition::None)),
        "session/new" | "session/fork" => {
            sessions.check_room(awaited_sessions(pending))?;
            let cwd = folder(call)?;
            Ok((Awaited::NewSession { cwd }, Condition::Opening))
        }
        "session/load" | "session/resume" => {
            sessions.check_room(awaited_sessions(pending))?;
            let session = session_id()?;
            let former_cwd = sessions.folder(&session).ok().cloned();
            let awaited = Awaited::Reopening {
                session,
                former_cwd,
            };
            Ok((awaited, Condition::Opening))
        }
        PROMPT | READY => {
            let session = session_id()?;
            let cwd = sessions.folder(&session)?.clone();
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
            sessions.folder(&session)?;
            Ok((Awaited::Closing { session }, Condition::None))
        }
        method => {
            let is_for_open_session =
                method.starts_with("session/") && !ON_STORED_SESSIONS.contains(&method);
            if is_for_open_session && call.body.find("sessionId")?.is_some() {
                sessions.root_folder(&session_id()?)?;
            }
            Ok((Awaited::Other, Condition::None))
        }
    }
}

/// How many sessions the client has asked for that the agent has not named yet.
pub fn awaited_sessions(pending: &Pending<Awaited>) -> usize {
    pending
        .values()
        .filter(|awaited| matches!(awaited, Awaited::NewSession { .. }))
        .count()
}

/// The folder in which a request opens a session.
pub fn folder(opening: &Message) -> Result<PathBuf, Fault> {
    Ok(opening.body.string("cwd")?.into_owned().into())
}
