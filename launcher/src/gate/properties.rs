//! Seeded property tests of the gate's pure parts.

use std::{collections::BTreeSet, io::Read};

use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    connection::Connection,
    frames::{Frame, Frames},
    message::Message,
    response::Part,
    scan::{MAX_DEPTH, MAX_KEYS, Unreadable, scan},
};

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

fn text(rng: &mut Rng) -> String {
    let pieces = [
        "a",
        "é",
        "😀",
        "\u{85}",
        "\u{2028}",
        "\u{2029}",
        "—",
        r"\n",
        r"\\",
        r#"\""#,
        r"\u0061",
        r"\ud83d\ude00",
    ];
    let content: String = (0..rng.usize(..4)).map(|_| pick(rng, &pieces)).collect();
    format!("\"{content}\"")
}

fn value(rng: &mut Rng, depth: usize) -> String {
    let list = |rng: &mut Rng, item: &dyn Fn(&mut Rng) -> String| {
        (0..rng.usize(..4))
            .map(|_| item(rng))
            .collect::<Vec<_>>()
            .join(",")
    };
    let body = match rng.usize(..if depth == 0 { 2 } else { 4 }) {
        0 => pick(
            rng,
            &["null", "true", "false", "0", "-1", "12.5", "1e3", "-0.0E-2"],
        )
        .into(),
        1 => text(rng),
        2 => format!("[{}]", list(rng, &|rng| value(rng, depth - 1))),
        _ => format!(
            "{{{}}}",
            list(rng, &|rng| format!(
                "{}:{}",
                text(rng),
                value(rng, depth - 1)
            ))
        ),
    };
    body + pick(rng, &["", "", "", " ", "\t", "\r"])
}

fn damage(rng: &mut Rng, text: &str) -> String {
    let mut letters: Vec<char> = text.chars().collect();
    let at = rng.usize(..letters.len());
    let put = rng.bool().then(|| {
        rng.choice("{}[],:\"\\u0-+.e\0\r\x0cé".chars().collect::<Vec<_>>())
            .unwrap()
    });
    letters.splice(at..at + rng.usize(..2), put);
    letters.into_iter().collect()
}

fn count_keys(value: &Value) -> usize {
    match value {
        Value::Object(members) => members.len() + members.values().map(count_keys).sum::<usize>(),
        Value::Array(items) => items.iter().map(count_keys).sum(),
        _ => 0,
    }
}

#[test]
fn the_scanner_accepts_what_serde_accepts() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..20_000 {
        let whole = value(&mut rng, 3);
        let text = damage(&mut rng, &whole);
        let is_json = serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok();
        assert_eq!(scan(&text).is_ok(), is_json, "{text:?}");
    }
}

#[test]
fn respelling_keeps_the_value_and_repeated_keys_are_seen() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..10_000 {
        let text = value(&mut rng, 4);
        let scanned = scan(&text).unwrap();
        let tree: Value = serde_json::from_str(&text).unwrap();
        assert_eq!(
            scanned.repeats_key,
            count_keys(&tree) < text.matches(':').count(),
            "{text:?}"
        );
        let spelled = scanned.respelled.as_deref().unwrap_or(&text);
        assert!(
            !spelled.contains(['\r', '\u{85}', '\u{2028}', '\u{2029}']),
            "{text:?}"
        );
        assert_eq!(serde_json::from_str::<Value>(spelled).unwrap(), tree);
        assert_eq!(scan(spelled).unwrap().respelled, None);
    }
}

#[test]
fn the_scanner_has_limits() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert!(scan(&nested(MAX_DEPTH)).is_ok());
    assert_eq!(
        scan(&nested(MAX_DEPTH + 1)).err(),
        Some(Unreadable::TooComplex)
    );
    assert_eq!(
        scan(&format!("{{{}", r#""":0,"#.repeat(MAX_KEYS + 1))).err(),
        Some(Unreadable::TooComplex)
    );
}

/// A reader that gives a few bytes at a time.
struct Trickle<'a> {
    bytes: &'a [u8],
    rng: Rng,
}

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let count = self.rng.usize(1..40).min(buffer.len());
        self.bytes.read(&mut buffer[..count])
    }
}

#[test]
fn frames_do_not_depend_on_how_the_bytes_arrive() {
    const LIMIT: usize = 12;
    let mut rng = Rng::with_seed(3);
    for _ in 0..2_000 {
        let stream: String = (0..rng.usize(..200))
            .map(|_| {
                if rng.u8(..10) == 0 {
                    '\n'
                } else {
                    rng.lowercase()
                }
            })
            .collect();
        let source = Trickle {
            bytes: stream.as_bytes(),
            rng: rng.fork(),
        };
        let mut frames = Frames::new(source, LIMIT);
        let mut found = Vec::new();
        while let Some(frame) = frames.next_frame() {
            match frame {
                Frame::Line(line) => found.push(Some(line.to_vec())),
                Frame::Oversized(_) => found.push(None),
            }
        }
        let expected = stream
            .lines()
            .map(|line| (line.len() <= LIMIT).then(|| format!("{line}\n").into_bytes()));
        assert_eq!(found, expected.collect::<Vec<_>>(), "{stream:?}");
    }
}

/// A frame of the agent, often with a second reading hidden in it.
fn hostile_frame(rng: &mut Rng) -> String {
    let methods = [
        "session/update",
        "session/update",
        "fs/read_text_file",
        r"fs\/x",
        "FS/x",
        "terminal/create",
        "x/ok",
        "y/no",
    ];
    let key = |rng: &mut Rng, name: &str| match rng.u8(..20) {
        0 => name.to_uppercase(),
        1 => name.replace('s', "\u{17f}"),
        2 => name.replace('i', r"\u0069").replace('m', r"\u006d"),
        _ => name.into(),
    };
    let session = |rng: &mut Rng| format!(r#""{}":"s{}""#, key(rng, "sessionId"), rng.u8(..6));
    let body = |rng: &mut Rng| {
        (0..1 + rng.usize(..9) / 8)
            .map(|_| session(rng))
            .collect::<Vec<_>>()
            .join(",")
    };
    let member = |rng: &mut Rng, name: &str| match name {
        "id" => format!(
            r#""{}":{}"#,
            key(rng, name),
            pick(rng, &["0", "1", "2", r#""1""#, "1.0", "null"])
        ),
        "method" => format!(r#""{}":"{}""#, key(rng, name), pick(rng, &methods)),
        _ => format!(r#""{}":{{{}}}"#, key(rng, name), body(rng)),
    };
    let mut names: Vec<_> = pick(
        rng,
        &["method params", "id method params", "id result", "id error"],
    )
    .split(' ')
    .collect();
    if rng.u8(..5) == 0 {
        names.push(pick(rng, &["id", "method", "params", "result"]));
    }
    rng.shuffle(&mut names);
    let members: Vec<_> = names.into_iter().map(|name| member(rng, name)).collect();
    format!("{{\"jsonrpc\":\"2.0\",{}}}\n", members.join(","))
}

/// What a client knows from its own requests and from what it received.
#[derive(Default)]
struct Observer {
    pending: BTreeSet<u64>,
    sessions: BTreeSet<String>,
    received: usize,
}

impl Observer {
    fn receive(&mut self, line: &str) {
        let message: Value = serde_json::from_str(line).unwrap();
        assert_eq!(
            count_keys(&message),
            line.matches(':').count(),
            "a key is repeated: {line}"
        );
        self.received += 1;
        let Some(method) = message["method"].as_str() else {
            assert!(
                self.pending.remove(&message["id"].as_u64().unwrap()),
                "forged: {line}"
            );
            return;
        };
        assert!(
            ["session/update", "x/ok"].contains(&method) && message.get("result").is_none(),
            "{line}"
        );
        let Some(params) = message["params"].as_object() else {
            return;
        };
        for (key, session) in params {
            assert!(
                key == "sessionId" && self.sessions.contains(session.as_str().unwrap()),
                "{line}"
            );
        }
    }
}

#[test]
fn no_sequence_of_frames_gets_a_forbidden_message_to_the_client() {
    let mut rng = Rng::with_seed(4);
    let mut received = 0;
    for _ in 0..300 {
        let extensions = ["x/*", "fs/*", "FS/*", "terminal/create"].map(String::from);
        let mut connection = Connection::new(extensions.into());
        let mut client = Observer::default();
        for _ in 0..60 {
            let id = rng.u64(..3);
            let spare = &mut String::new();
            if rng.u8(..8) == 0 && client.pending.insert(id) {
                let line = json!({ "jsonrpc": "2.0", "id": id, "method": "session/new", "params": { "cwd": "/" } })
                    .to_string();
                connection
                    .client_sent(&Message::read(&Frame::Line(line.as_bytes()), spare).unwrap())
                    .unwrap();
                continue;
            }
            let line = hostile_frame(&mut rng);
            let Ok(message) = Message::read(&Frame::Line(line.as_bytes()), spare) else {
                continue;
            };
            let Ok(delivery) = connection.agent_sent(&message) else {
                continue;
            };
            if message.part == Part::Result {
                let result = serde_json::from_str::<Value>(&line).unwrap();
                assert!(
                    client
                        .sessions
                        .insert(result["result"]["sessionId"].as_str().unwrap().into())
                );
            }
            for line in delivery.early.lines().chain(delivery.line.lines()) {
                client.receive(line);
            }
        }
        received += client.received;
    }
    assert!(
        received > 500,
        "only {received} messages passed, which proves little"
    );
}
