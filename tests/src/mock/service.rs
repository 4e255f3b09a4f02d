//! A JSON service on loopback that records what it is asked.

use serde_json::Value;

use super::server::{Answer, Request, Server, response};

pub struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

impl Reply {
    pub fn empty(status: u16) -> Self {
        Self {
            status,
            headers: Vec::new(),
            body: String::new(),
        }
    }

    pub fn json(body: &Value) -> Self {
        Self {
            status: 200,
            headers: vec![("content-type", "application/json".into())],
            body: body.to_string(),
        }
    }

    /// Server-sent events, each given as its lines.
    pub fn events(events: impl IntoIterator<Item = String>) -> Self {
        let body = events.into_iter().map(|event| event + "\n\n").collect();
        Self {
            status: 200,
            headers: vec![("content-type", "text/event-stream".into())],
            body,
        }
    }

    /// Server-sent events, each named by its `type`.
    pub fn typed_events(events: impl IntoIterator<Item = Value>) -> Self {
        let lines = |event: Value| {
            let name = event["type"].as_str().unwrap();
            format!("event: {name}\ndata: {event}")
        };
        Self::events(events.into_iter().map(lines))
    }
}

/// A JSON service that runs until the test's process ends.
pub struct Service {
    pub port: u16,
    server: Server,
}

impl Service {
    pub fn start(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let server = Server::start(move |request| {
            let reply = answer(request);
            let mut headers = String::new();
            for (name, value) in &reply.headers {
                headers += &format!("{name}: {value}\r\n");
            }
            Answer::Bytes(response(reply.status, &headers, reply.body.as_bytes()))
        });
        Self {
            port: server.port,
            server,
        }
    }

    pub fn url(&self) -> String {
        self.server.url.clone()
    }

    pub fn requests(&self) -> Vec<Request> {
        self.server.requests()
    }
}
