use std::collections::BTreeSet;

use acpack_launcher::gate::{
    connection::Connection,
    frames::{Frame, Frames},
    message::Message,
    scan::{Unreadable, leading_members, scan},
};
use serde_json::Value;

const LINE_ENDS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];

/// The scanner takes what another reader takes, and its respelling keeps the value on one line.
pub fn scanner(input: &[u8]) -> Option<()> {
    let text = str::from_utf8(input).ok()?.split('\n').next()?;
    leading_members(text);
    let scanned = scan(text);
    if !matches!(scanned, Err(Unreadable::TooComplex)) {
        assert_eq!(
            scanned.is_ok(),
            serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
        );
    }
    let spelled = scanned.ok()?.respelled.unwrap_or(text.into());
    assert!(!spelled.contains(LINE_ENDS) && scan(&spelled).unwrap().respelled.is_none());
    assert_eq!(
        serde_json::from_str::<Value>(text).ok()?,
        serde_json::from_str::<Value>(&spelled).unwrap()
    );
    Some(())
}

/// A conversation, in which lines that start with `>` are the client's. The client gets no call that is forbidden,
/// no answer that it did not ask for, and nothing for a session that it never had.
pub fn gate(input: &[u8]) -> Option<()> {
    let mut connection =
        Connection::new(["x/*", "fs/*", "terminal/create"].map(String::from).into());
    let mut frames = Frames::new(input, 400);
    let mut client = Client::default();
    let mut delivered_a_line = false;
    while let Some(frame) = frames.next_frame() {
        let (frame, from_client) = match frame {
            Frame::Line([b'>', line @ ..]) => (Frame::Line(line), true),
            frame => (frame, false),
        };
        let spare = &mut String::new();
        let Ok(message) = Message::read(&frame, spare) else {
            continue;
        };
        if from_client {
            if let Ok((line, _)) = connection.client_sent(&message) {
                client.sent(&serde_json::from_str(&line).ok()?);
            }
        } else if let Ok(delivery) = connection.agent_sent(&message) {
            let own = delivery.line.split_terminator('\n');
            let early = delivery.early.split_terminator('\n');
            for line in own.chain(early) {
                assert!(!line.contains(LINE_ENDS));
                // A number out of range is JSON, but no `Value`.
                client.received(&serde_json::from_str(line).ok()?);
                delivered_a_line = true;
            }
        }
    }
    delivered_a_line.then_some(())
}

#[derive(Default)]
struct Client {
    pending: BTreeSet<String>,
    sessions: BTreeSet<String>,
}

impl Client {
    fn sent(&mut self, message: &Value) {
        let Some(method) = message["method"].as_str() else {
            return;
        };
        if let Some(id) = message.get("id") {
            assert!(self.pending.insert(id.to_string()), "{message}");
        }
        if ["session/load", "session/resume"].contains(&method) {
            self.sessions
                .insert(message["params"]["sessionId"].to_string());
        }
    }

    fn received(&mut self, message: &Value) {
        let Some(method) = message["method"].as_str() else {
            assert!(
                self.pending.remove(&message["id"].to_string()),
                "forged: {message}"
            );
            self.sessions
                .insert(message["result"]["sessionId"].to_string());
            return;
        };
        let allowed = [
            "x/",
            "session/update",
            "session/request_permission",
            "elicitation/",
            "auth/",
            "$/",
        ];
        assert!(
            allowed.iter().any(|start| method.starts_with(start)),
            "{message}"
        );
        let session = &message["params"]["sessionId"];
        assert!(
            session.is_null() || self.sessions.contains(&session.to_string()),
            "{message}"
        );
    }
}
