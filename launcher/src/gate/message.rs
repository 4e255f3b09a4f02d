//! Reads a frame as exactly one JSON-RPC request, notification or response.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Value, json};

use super::{
    fault::Fault,
    frames::{Frame, MAX_FRAME_BYTES},
    json::{Json, unquote},
    scan::{Scanned, Unreadable, leading_members, scan},
};

/// The longest id, method, session id or option id.
pub const MAX_NAME_BYTES: usize = 1024;
/// How far into an unreadable frame its id is looked for.
const SALVAGE_BYTES: usize = 4096;
const ENVELOPE: [&str; 6] = ["jsonrpc", "id", "method", "params", "result", "error"];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(untagged)]
pub enum Id {
    Null,
    Integer(i64),
    Text(String),
}

/// What a frame is, as far as can be told: it decides who hears of a fault.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Kind {
    Request(Id),
    Notification,
    Response(Id),
    Unknown,
}

pub struct Message<'a> {
    /// The frame as it may pass, with its line feed.
    pub line: &'a str,
    pub kind: Kind,
    /// Empty in a response.
    pub method: Cow<'a, str>,
    /// The name of the member that holds `body`: `params`, `result` or `error`.
    pub part: &'static str,
    pub body: Json<'a>,
    envelope: Json<'a>,
}

#[derive(Debug)]
pub struct Rejected {
    pub kind: Kind,
    pub fault: Fault,
    /// It makes no claim to be protocol, like a line of a log.
    pub stray: bool,
}

impl<'a> Message<'a> {
    /// `spare` holds the frame if it has to be respelled.
    pub fn read(frame: &Frame<'a>, spare: &'a mut String) -> Result<Self, Rejected> {
        let bytes = match *frame {
            Frame::Line(bytes) => bytes,
            Frame::Oversized(bytes) => {
                let limit = format!(
                    "the message is larger than {} MiB; send less at a time",
                    MAX_FRAME_BYTES >> 20
                );
                return Err(Rejected {
                    kind: salvage(bytes),
                    fault: Fault::invalid_request(limit),
                    stray: false,
                });
            }
        };
        let (
            line,
            Scanned {
                json, repeats_key, ..
            },
        ) = agreed_spelling(bytes, spare).map_err(|cause| {
            let kind = salvage(bytes);
            // Programs log objects too, in their own language's notation.
            let is_protocol =
                kind != Kind::Unknown || memchr::memmem::find(bytes, br#""jsonrpc""#).is_some();
            let stray = !(bytes.trim_ascii_start().starts_with(b"{") && is_protocol);
            // JSON-RPC answers a parse error with a null id; a broken response still ends the request that waits for it.
            let is_nameless = cause == Unreadable::Malformed && !matches!(kind, Kind::Response(_));
            Rejected {
                kind: if is_nameless { Kind::Unknown } else { kind },
                fault: cause.into(),
                stray,
            }
        })?;
        let kind = kind_of(&json);
        let stray =
            !json.is_array() && kind == Kind::Unknown && matches!(json.find("jsonrpc"), Ok(None));
        Self::check(line, json, kind.clone(), repeats_key).map_err(|fault| Rejected {
            kind,
            fault,
            stray,
        })
    }

    fn check(
        line: &'a str,
        envelope: Json<'a>,
        kind: Kind,
        repeats_key: bool,
    ) -> Result<Self, Fault> {
        let require = |condition: bool, rule: &str| {
            condition
                .then_some(())
                .ok_or_else(|| Fault::invalid_request(rule))
        };
        require(
            !envelope.is_array(),
            "batches are not supported; send one message a line",
        )?;
        require(
            !repeats_key,
            "an object in the message has the same key twice",
        )?;
        require(
            envelope
                .get("jsonrpc")?
                .as_str()
                .is_some_and(|it| it == "2.0"),
            r#"jsonrpc must be "2.0""#,
        )?;
        if envelope
            .find("id")?
            .is_some_and(|id| read_id(&id).is_none())
        {
            let rule = format!(
                "id must be a plain integer, or a string of at most {MAX_NAME_BYTES} bytes"
            );
            return Err(Fault::invalid_request(rule));
        }
        let [method, params, result, error] =
            ["method", "params", "result", "error"].map(|name| envelope.find(name));
        let (method, part, body) = match (method?, params?, result?, error?) {
            (Some(method), params, None, None) => {
                let method = method
                    .as_str()
                    .filter(|name| (1..=MAX_NAME_BYTES).contains(&name.len()));
                let method = method.ok_or_else(|| {
                    Fault::invalid_request(format_args!(
                        "method must be a string of 1 to {MAX_NAME_BYTES} bytes"
                    ))
                })?;
                (method, "params", params.unwrap_or(Json::NULL))
            }
            (None, None, Some(result), None) if kind != Kind::Unknown => {
                (Cow::default(), "result", result)
            }
            (None, None, None, Some(error)) if kind != Kind::Unknown => {
                (Cow::default(), "error", error)
            }
            _ => {
                return Err(Fault::invalid_request(
                    "a message has a method, or an id with a result or an error",
                ));
            }
        };
        Ok(Self {
            line,
            kind,
            method,
            part,
            body,
            envelope,
        })
    }

    /// Whether it has members that JSON-RPC does not define, to which a client could give a meaning of its own.
    pub fn has_extra_members(&self) -> bool {
        self.envelope
            .members()
            .iter()
            .any(|member| !ENVELOPE.contains(&&*unquote(member.key)))
    }

    /// The line with members of the body set or removed.
    pub fn with(&self, changes: &[(&str, Option<&str>)]) -> String {
        self.envelope
            .with(&[(self.part, Some(&self.body.with(changes)))])
            + "\n"
    }
}

fn agreed_spelling<'a>(
    bytes: &'a [u8],
    spare: &'a mut String,
) -> Result<(&'a str, Scanned<'a>), Unreadable> {
    let line = str::from_utf8(bytes).map_err(|_| Unreadable::Malformed)?;
    let mut scanned = scan(line)?;
    let Some(respelled) = scanned.respelled.take() else {
        return Ok((line, scanned));
    };
    *spare = respelled;
    Ok((spare, scan(spare)?))
}

fn read_id(id: &Json) -> Option<Id> {
    let text = || {
        id.as_str()
            .filter(|text| text.len() <= MAX_NAME_BYTES)
            .map(|text| Id::Text(text.into_owned()))
    };
    if id.is_null() {
        Some(Id::Null)
    } else {
        id.as_integer().map(Id::Integer).or_else(text)
    }
}

fn kind_of(envelope: &Json) -> Kind {
    let has = |name| !matches!(envelope.find(name), Ok(None));
    match envelope.find("id").map(|id| id.map(|id| read_id(&id))) {
        Ok(Some(Some(id))) if has("method") => Kind::Request(id),
        Ok(Some(Some(id))) if has("result") || has("error") => Kind::Response(id),
        Ok(Some(Some(id))) if has("jsonrpc") => Kind::Request(id),
        Ok(None) if has("method") => Kind::Notification,
        _ => Kind::Unknown,
    }
}

/// What the beginning of an unreadable frame says that it is.
fn salvage(bytes: &[u8]) -> Kind {
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(SALVAGE_BYTES)]);
    match kind_of(&leading_members(&head)) {
        // The member that the frame broke off in is not among the leading ones.
        Kind::Request(id) if !head.contains(r#""method""#) => Kind::Response(id),
        Kind::Notification => Kind::Unknown,
        kind => kind,
    }
}

/// A string that the gate keeps or repeats, and so must be short.
pub fn name<'a>(object: &Json<'a>, key: &str) -> Result<Cow<'a, str>, Fault> {
    let name = Some(object.string(key)?).filter(|name| name.len() <= MAX_NAME_BYTES);
    name.ok_or_else(|| {
        Fault::invalid_params(format_args!("{key} is longer than {MAX_NAME_BYTES} bytes"))
    })
}

/// The line of a response of the gate's own. Its id and its text may be a peer's, so it is respelled too.
pub fn response(id: &Id, part: &str, body: Value) -> String {
    let line = json!({ "jsonrpc": "2.0", "id": id, part: body }).to_string() + "\n";
    scan(&line)
        .ok()
        .and_then(|scanned| scanned.respelled)
        .unwrap_or(line)
}
