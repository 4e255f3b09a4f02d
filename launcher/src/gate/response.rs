//! The ids of requests, and the messages that the gate writes itself.

use serde::Serialize;
use serde_json::{Value, json};

use super::scan::scan;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(untagged)]
pub enum Id {
    Null,
    Integer(i64),
    Text(String),
}

/// The ids of the gate's own requests start with this, and the agent's may not.
pub const OWN_ID_PREFIX: &str = "acpack-ask-";

impl Id {
    /// An id for a request of the gate's own. It is random, so that no message of the agent can refer to it.
    pub fn new_own() -> Option<Self> {
        let random = crate::random::hex::<16>().ok()?;
        Some(Self::Text(format!("{OWN_ID_PREFIX}{random}")))
    }

    pub fn is_own(&self) -> bool {
        matches!(self, Self::Text(text) if text.starts_with(OWN_ID_PREFIX))
    }
}

/// The member of a message that holds its body.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Params,
    Result,
    Error,
}

impl Part {
    pub fn key(self) -> &'static str {
        match self {
            Self::Params => "params",
            Self::Result => "result",
            Self::Error => "error",
        }
    }
}

/// The line of a response of the gate's own.
pub fn response(id: &Id, part: Part, body: Value) -> String {
    own_line(json!({ "id": id, part.key(): body }))
}

/// The line of a message of the gate's own. Its id and its text may be a peer's, so it is respelled too.
pub fn own_line(mut message: Value) -> String {
    message["jsonrpc"] = "2.0".into();
    let line = message.to_string() + "\n";
    let respelled = scan(&line).ok().and_then(|scanned| scanned.respelled);
    respelled.unwrap_or(line)
}
