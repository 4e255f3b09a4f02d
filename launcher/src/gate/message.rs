//! Reads a frame as exactly one JSON-RPC request, notification or response.

use std::borrow::Cow;

use super::{
    fault::Fault,
    frames::{Frame, MAX_FRAME_BYTES},
    json::{Json, unquote},
    lookup::Change,
    response::{Id, Part},
    scan::{Scanned, Unreadable, leading_members, scan},
};

/// The longest id, method, session id or option id.
pub const MAX_NAME_BYTES: usize = 1024;
/// How far into an unreadable frame its id is looked for.
const GUESS_BYTES: usize = 4096;
const ENVELOPE: [&str; 6] = ["jsonrpc", "id", "method", "params", "result", "error"];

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
    /// The method is empty in a response.
    pub method: Cow<'a, str>,
    /// The member that holds `body`.
    pub part: Part,
    pub body: Json<'a>,
    envelope: Json<'a>,
}

#[derive(Debug)]
pub struct Rejected {
    pub kind: Kind,
    pub fault: Fault,
    /// The frame does not look like JSON-RPC at all. It may be a line of a log.
    pub stray: bool,
}

impl<'a> Message<'a> {
    /// Reads `frame`. If it has to be respelled, the new text is kept in `spare`.
    pub fn read(frame: &Frame<'a>, spare: &'a mut String) -> Result<Self, Rejected> {
        let bytes = match *frame {
            Frame::Line(bytes) => bytes,
            Frame::Oversized(bytes) => {
                let limit = format!(
                    "the message is larger than {} MiB; send less at a time",
                    MAX_FRAME_BYTES >> 20
                );
                return Err(Rejected {
                    kind: guess_kind(bytes),
                    fault: Fault::invalid_request(limit),
                    stray: false,
                });
            }
        };
        let (line, scanned) =
            scan_and_respell(bytes, spare).map_err(|cause| reject_unreadable(bytes, cause))?;
        let Scanned {
            json, repeats_key, ..
        } = scanned;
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
        if envelope.is_array() {
            return Err(Fault::invalid_request(
                "batches are not supported; send one message a line",
            ));
        }
        if repeats_key {
            return Err(Fault::invalid_request(
                "an object in the message has the same key twice",
            ));
        }
        if envelope.get("jsonrpc")?.as_str().as_deref() != Some("2.0") {
            return Err(Fault::invalid_request(r#"jsonrpc must be "2.0""#));
        }
        if let Some(id) = envelope.find("id")?
            && read_id(&id).is_none()
        {
            let rule = format!(
                "id must be a plain integer, or a string of at most {MAX_NAME_BYTES} bytes"
            );
            return Err(Fault::invalid_request(rule));
        }
        let method = envelope.find("method")?;
        let params = envelope.find("params")?;
        let result = envelope.find("result")?;
        let error = envelope.find("error")?;
        let (method, part, body) = match (method, params, result, error) {
            (Some(method), params, None, None) => (
                read_method(&method)?,
                Part::Params,
                params.unwrap_or(Json::NULL),
            ),
            (None, None, Some(result), None) if kind != Kind::Unknown => {
                (Cow::default(), Part::Result, result)
            }
            (None, None, None, Some(error)) if kind != Kind::Unknown => {
                (Cow::default(), Part::Error, error)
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

    /// Whether the message has members that JSON-RPC does not define. A client could give them a meaning of its own.
    pub fn has_extra_members(&self) -> bool {
        self.envelope
            .members()
            .iter()
            .any(|member| !ENVELOPE.contains(&&*unquote(member.key)))
    }

    /// The line with members of the body set or removed.
    pub fn with(&self, changes: &[Change]) -> String {
        let body = self.body.with(changes);
        self.envelope.with(&[Change::Set(self.part.key(), &body)]) + "\n"
    }
}

fn reject_unreadable(bytes: &[u8], cause: Unreadable) -> Rejected {
    let mut kind = guess_kind(bytes);
    // A brace alone proves nothing, since programs log objects too, in their own language's notation.
    let is_protocol = bytes.trim_ascii_start().starts_with(b"{")
        && (kind != Kind::Unknown || memchr::memmem::find(bytes, br#""jsonrpc""#).is_some());
    // JSON-RPC answers a parse error with a null id. A broken response keeps its id, to end the request that waits.
    if cause == Unreadable::Malformed && !matches!(kind, Kind::Response(_)) {
        kind = Kind::Unknown;
    }
    Rejected {
        kind,
        fault: cause.into(),
        stray: !is_protocol,
    }
}

/// Scans the line in the spelling that all readers agree on. If that is not how it came, it is kept in `spare`.
fn scan_and_respell<'a>(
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
    if id.is_null() {
        return Some(Id::Null);
    }
    if let Some(integer) = id.as_integer() {
        return Some(Id::Integer(integer));
    }
    match id.as_str() {
        Some(text) if text.len() <= MAX_NAME_BYTES => Some(Id::Text(text.into_owned())),
        _ => None,
    }
}

fn read_method<'a>(method: &Json<'a>) -> Result<Cow<'a, str>, Fault> {
    match method.as_str() {
        Some(name) if (1..=MAX_NAME_BYTES).contains(&name.len()) => Ok(name),
        _ => Err(Fault::invalid_request(format_args!(
            "method must be a string of 1 to {MAX_NAME_BYTES} bytes"
        ))),
    }
}

fn kind_of(envelope: &Json) -> Kind {
    // A member that is repeated or oddly spelled counts as present.
    let has = |name| !matches!(envelope.find(name), Ok(None));
    let id = match envelope.find("id") {
        Ok(Some(id)) => read_id(&id),
        Ok(None) if has("method") => return Kind::Notification,
        Ok(None) | Err(_) => None,
    };
    match id {
        Some(id) if has("method") => Kind::Request(id),
        Some(id) if has("result") || has("error") => Kind::Response(id),
        Some(id) if has("jsonrpc") => Kind::Request(id),
        _ => Kind::Unknown,
    }
}

/// What the beginning of an unreadable frame says that it is.
fn guess_kind(bytes: &[u8]) -> Kind {
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(GUESS_BYTES)]);
    match kind_of(&leading_members(&head)) {
        // The member that the frame broke off in is not among the leading ones.
        Kind::Request(id) if !head.contains(r#""method""#) => Kind::Response(id),
        Kind::Notification => Kind::Unknown,
        kind => kind,
    }
}

/// The member `key`, a string that the gate keeps or repeats and that must therefore be short.
pub fn short_string<'a>(object: &Json<'a>, key: &str) -> Result<Cow<'a, str>, Fault> {
    let text = object.string(key)?;
    if text.len() > MAX_NAME_BYTES {
        return Err(Fault::invalid_params(format_args!(
            "{key} is longer than {MAX_NAME_BYTES} bytes"
        )));
    }
    Ok(text)
}
