//! The ids of requests, and the responses that the gate writes itself.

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

/// The line of a response of the gate's own. Its id and its text may be a peer's, so it is respelled too.
pub fn response(id: &Id, part: Part, body: Value) -> String {
    let line = json!({ "jsonrpc": "2.0", "id": id, part.key(): body }).to_string() + "\n";
    let respelled = scan(&line).ok().and_then(|scanned| scanned.respelled);
    respelled.unwrap_or(line)
}
