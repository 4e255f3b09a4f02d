//! A web server on loopback that records what it is asked, and can misbehave on the wire.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::TcpListener,
    sync::{Arc, Mutex},
    thread,
};

use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::Value;

#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    pub path: String,
    /// The headers, by their names in lower case.
    pub headers: BTreeMap<String, String>,
    /// The body if it is JSON, and otherwise null.
    pub body: Value,
    /// How many requests the server had before this one.
    pub number: usize,
}

pub enum Answer {
    Bytes(Vec<u8>),
    /// Sends these bytes, and then nothing until the client hangs up.
    Stall(Vec<u8>),
    /// A body of no stated length, which goes on until the client hangs up.
    Endless,
}

/// The bytes of a whole response. Each line of `headers` ends with CRLF.
pub fn response(status: u16, headers: &str, body: &[u8]) -> Vec<u8> {
    let head = format!(
        "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}\r\n{headers}\r\n",
        body.len()
    );
    [head.as_bytes(), body].concat()
}

pub fn ok(body: &[u8]) -> Answer {
    Answer::Bytes(response(200, "", body))
}

pub fn status(code: u16, headers: &str) -> Answer {
    Answer::Bytes(response(code, headers, b""))
}

pub fn redirect(to: &str) -> Answer {
    status(302, &format!("location: {to}\r\n"))
}

type Handler = dyn Fn(&Request) -> Answer + Send + Sync;

/// A web server that runs until the test's process ends.
pub struct Server {
    pub port: u16,
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    pub fn start(handler: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> Self {
        Self::listen(None, Arc::new(handler))
    }

    /// Starts a server that speaks TLS, and also returns its self-signed certificate.
    pub fn start_tls(
        handler: impl Fn(&Request) -> Answer + Send + Sync + 'static,
    ) -> (Self, String) {
        let (config, certificate) = crate::tls::self_signed("127.0.0.1");
        (Self::listen(Some(config), Arc::new(handler)), certificate)
    }

    fn listen(tls: Option<Arc<ServerConfig>>, handler: Arc<Handler>) -> Self {
        Self::start_on(TcpListener::bind("127.0.0.1:0").unwrap(), tls, handler)
    }

    pub fn start_on(
        listener: TcpListener,
        tls: Option<Arc<ServerConfig>>,
        handler: Arc<Handler>,
    ) -> Self {
        let address = listener.local_addr().unwrap();
        let scheme = if tls.is_some() { "https" } else { "http" };
        let requests = Arc::new(Mutex::new(Vec::new()));
        let log = requests.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let tls = tls.clone();
                let handler = handler.clone();
                let log = log.clone();
                thread::spawn(move || match tls {
                    Some(config) => {
                        let connection = ServerConnection::new(config).unwrap();
                        serve(StreamOwned::new(connection, stream), &*handler, &log)
                    }
                    None => serve(stream, &*handler, &log),
                });
            }
        });
        Self {
            port: address.port(),
            url: format!("{scheme}://{address}"),
            requests,
        }
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

fn serve(
    mut stream: impl Read + Write,
    handler: &Handler,
    log: &Mutex<Vec<Request>>,
) -> io::Result<()> {
    let mut request =
        read_request(&mut BufReader::new(&mut stream)).ok_or(io::ErrorKind::UnexpectedEof)?;
    {
        let mut log = log.lock().unwrap();
        request.number = log.len();
        log.push(request.clone());
    }
    match handler(&request) {
        Answer::Bytes(bytes) => {
            stream.write_all(&bytes)?;
            stream.flush()
        }
        Answer::Endless => {
            let spaces = vec![b' '; 1 << 20];
            stream.write_all(b"HTTP/1.1 200 X\r\nconnection: close\r\n\r\n")?;
            loop {
                stream.write_all(&spaces)?;
            }
        }
        Answer::Stall(bytes) => {
            stream.write_all(&bytes)?;
            io::copy(&mut stream, &mut io::sink())?;
            Ok(())
        }
    }
}

fn read_request(stream: &mut impl BufRead) -> Option<Request> {
    let request_line = read_line(stream)?;
    let mut words = request_line.split(' ').map(String::from);
    let method = words.next()?;
    let path = words.next()?;
    let mut headers = BTreeMap::new();
    while let Some((name, value)) = read_line(stream)?.split_once(':') {
        headers.insert(name.to_ascii_lowercase(), value.trim().to_owned());
    }
    let mut body = Vec::new();
    if let Some(length) = headers.get("content-length") {
        let length = length.parse().ok()?;
        stream.take(length).read_to_end(&mut body).ok()?;
    } else if headers.contains_key("transfer-encoding") {
        body = read_chunked_body(stream)?;
    }
    let encoding = headers.get("content-encoding");
    if encoding.is_some_and(|encoding| encoding == "zstd") {
        body = zstd::decode_all(&body[..]).ok()?;
    }
    Some(Request {
        method,
        path,
        headers,
        body: serde_json::from_slice(&body).unwrap_or_default(),
        number: 0,
    })
}

fn read_chunked_body(stream: &mut impl BufRead) -> Option<Vec<u8>> {
    let mut body = Vec::new();
    loop {
        let length = u64::from_str_radix(&read_line(stream)?, 16).ok()?;
        stream.take(length).read_to_end(&mut body).ok()?;
        read_line(stream)?;
        if length == 0 {
            return Some(body);
        }
    }
}

fn read_line(stream: &mut impl BufRead) -> Option<String> {
    stream.lines().next()?.ok()
}
