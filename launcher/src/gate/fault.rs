//! The JSON-RPC errors that the gate answers with.

use std::fmt::Display;

use serde_json::json;

use super::{
    message::{Id, response},
    scan::Unreadable,
};
use crate::refusal::{Code, Refusal};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fault {
    pub number: i32,
    pub message: String,
    pub code: Option<Code>,
}

impl Fault {
    fn new(number: i32, message: impl Display) -> Self {
        Self {
            number,
            message: message.to_string(),
            code: None,
        }
    }

    pub fn invalid_request(message: impl Display) -> Self {
        Self::new(-32600, message)
    }

    pub fn no_such_method(message: impl Display) -> Self {
        Self::new(-32601, message)
    }

    pub fn invalid_params(message: impl Display) -> Self {
        Self::new(-32602, message)
    }

    pub fn internal(message: impl Display) -> Self {
        Self::new(-32603, message)
    }

    /// The line that answers the request `id`.
    pub fn answer(&self, id: &Id) -> String {
        let mut error =
            json!({ "code": self.number, "message": format!("acpack: {}", self.message) });
        if let Some(code) = self.code {
            error["data"] = json!({ "code": code });
        }
        response(id, "error", error)
    }
}

impl From<Unreadable> for Fault {
    fn from(cause: Unreadable) -> Self {
        match cause {
            Unreadable::Malformed => Self::new(-32700, cause),
            Unreadable::TooComplex => Self::invalid_request(cause),
        }
    }
}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        let fault = match refusal.code {
            Code::WorkspaceRefused => Self::invalid_params(&refusal),
            _ => Self::internal(&refusal),
        };
        Self {
            code: Some(refusal.code),
            ..fault
        }
    }
}
