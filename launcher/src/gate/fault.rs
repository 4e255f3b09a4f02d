//! The JSON-RPC errors that the gate answers with.

use std::fmt::Display;

use serde_json::json;

use super::{
    response::{Id, Part, response},
    scan::Unreadable,
};
use crate::refusal::{Code, Refusal};

// The error numbers that JSON-RPC defines.
const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const METHOD_NOT_FOUND: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;
const INTERNAL_ERROR: i32 = -32603;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fault {
    pub number: i32,
    pub message: String,
    /// The launcher's own code, if the fault is a refusal.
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
        Self::new(INVALID_REQUEST, message)
    }

    pub fn no_such_method(message: impl Display) -> Self {
        Self::new(METHOD_NOT_FOUND, message)
    }

    pub fn invalid_params(message: impl Display) -> Self {
        Self::new(INVALID_PARAMS, message)
    }

    pub fn internal(message: impl Display) -> Self {
        Self::new(INTERNAL_ERROR, message)
    }

    /// The line that answers the request `id`.
    pub fn answer(&self, id: &Id) -> String {
        let mut error =
            json!({ "code": self.number, "message": format!("acpack: {}", self.message) });
        if let Some(code) = self.code {
            error["data"] = json!({ "code": code });
        }
        response(id, Part::Error, error)
    }
}

impl From<Unreadable> for Fault {
    fn from(cause: Unreadable) -> Self {
        match cause {
            Unreadable::Malformed => Self::new(PARSE_ERROR, cause),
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
