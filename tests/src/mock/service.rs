//! A JSON service on loopback that records what it is asked.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use serde_json::Value;

#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    pub path: String,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    /// Null unless it is JSON.
    pub body: Value,
}

pub struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

impl Reply {
    pub fn empty(status: u16) -> Self {
        Self { status, headers: Vec::new(), body: String::new() }
    }

    pub fn json(body: &Value) -> Self {
        Self { status: 200, headers: vec![("content-type", "application/json".into())], body: body.to_string() }
    }

    /// Server-sent events, each given as its lines.
    pub fn events(events: impl IntoIterator<Item = String>) -> Self {
        let body = events.into_iter().map(|event| event + "\n\n").collect();
        Self { status: 200, headers: vec![("content-type", "text/event-stream".into())], body }
    }

    /// Server-sent events, each named by its `type`.
    pub fn typed_events(events: impl IntoIterator<Item = Value>) -> Self {
        Self::events(events.into_iter().map(|it| format!("event: {}\ndata: {it}", it["type"].as_str().unwrap())))
    }
}

/// It serves until the test's process ends.
pub struct Service {
    pub port: u16,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Service {
    pub fn start(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let service = Self { port: listener.local_addr().unwrap().port(), requests: Arc::default() };
        let requests = Arc::clone(&service.requests);
        thread::spawn(move || {
            let serve = |stream: TcpStream| {
                let request = read_request(&mut BufReader::new(&stream))?;
                requests.lock().unwrap().push(request.clone());
                write_reply(&stream, &answer(&request)).ok()
            };
            thread::scope(|scope| listener.incoming().flatten().for_each(|stream| drop(scope.spawn(|| serve(stream)))));
        });
        service
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

fn read_request(stream: &mut impl BufRead) -> Option<Request> {
    let first = read_line(stream)?;
    let mut words = first.split(' ').map(String::from);
    let (method, path, mut headers) = (words.next()?, words.next()?, BTreeMap::new());
    while let Some((name, value)) = read_line(stream)?.split_once(':') {
        headers.insert(name.to_ascii_lowercase(), value.trim().to_owned());
    }
    let mut body = Vec::new();
    if let Some(length) = headers.get("content-length") {
        stream.take(length.parse().ok()?).read_to_end(&mut body).ok()?;
    } else if headers.contains_key("transfer-encoding") {
        let mut length = 1;
        while length > 0 {
            length = u64::from_str_radix(&read_line(stream)?, 16).ok()?;
            stream.take(length).read_to_end(&mut body).ok()?;
            read_line(stream)?;
        }
    }
    Some(Request { method, path, headers, body: serde_json::from_slice(&body).unwrap_or_default() })
}

fn read_line(stream: &mut impl BufRead) -> Option<String> {
    stream.lines().next()?.ok()
}

fn write_reply(mut stream: &TcpStream, Reply { status, headers, body }: &Reply) -> io::Result<()> {
    let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let head = format!("HTTP/1.1 {status} Mock\r\n{headers}content-length: {}\r\nconnection: close\r\n", body.len());
    stream.write_all(format!("{head}\r\n{body}").as_bytes())
}
