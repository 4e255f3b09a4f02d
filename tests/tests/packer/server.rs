//! A web server on loopback that can misbehave on the wire.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use rustls::{ServerConfig, ServerConnection, StreamOwned};

#[derive(Debug, Clone)]
pub struct Request {
    pub path: String,
    pub authorization: Option<String>,
    /// How many came before it.
    pub number: usize,
}

pub enum Answer {
    Bytes(Vec<u8>),
    /// Sends these bytes, and then nothing until the client hangs up.
    Stall(Vec<u8>),
}

pub fn response(status: u16, headers: &str, body: &[u8]) -> Vec<u8> {
    let head = format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}\r\n{headers}\r\n", body.len());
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

pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    pub fn start(handler: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> Self {
        Self::listen(None, Arc::new(handler))
    }

    /// Also gives its self-signed certificate.
    pub fn start_tls(handler: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> (Self, String) {
        let (config, certificate) = acpack_tests::tls::self_signed("127.0.0.1");
        (Self::listen(Some(config), Arc::new(handler)), certificate)
    }

    fn listen(tls: Option<Arc<ServerConfig>>, handler: Arc<Handler>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("{}://{}", if tls.is_some() { "https" } else { "http" }, listener.local_addr().unwrap());
        let requests = Arc::new(Mutex::new(Vec::new()));
        let log = requests.clone();
        let accept = move |stream: TcpStream| {
            let (tls, handler, log) = (tls.clone(), handler.clone(), log.clone());
            thread::spawn(move || match tls {
                Some(tls) => serve(StreamOwned::new(ServerConnection::new(tls).unwrap(), stream), &*handler, &log),
                None => serve(stream, &*handler, &log),
            });
        };
        thread::spawn(move || listener.incoming().flatten().for_each(accept));
        Self { url, requests }
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

fn serve(mut stream: impl Read + Write, handler: &Handler, log: &Mutex<Vec<Request>>) -> io::Result<()> {
    let lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let path = head.first().and_then(|line| line.split(' ').nth(1)).ok_or(io::ErrorKind::UnexpectedEof)?.to_owned();
    let mut headers = head.iter().filter_map(|line| line.split_once(": "));
    let authorization =
        headers.find(|(name, _)| name.eq_ignore_ascii_case("authorization")).map(|(_, value)| value.into());
    let request = {
        let mut log = log.lock().unwrap();
        let request = Request { path, authorization, number: log.len() };
        log.push(request.clone());
        request
    };
    match handler(&request) {
        Answer::Bytes(bytes) => stream.write_all(&bytes).and_then(|()| stream.flush()),
        Answer::Stall(bytes) => {
            stream.write_all(&bytes).and_then(|()| io::copy(&mut stream, &mut io::sink()).map(drop))
        }
    }
}
