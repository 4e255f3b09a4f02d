//! Chaining through the operator's own proxy.

use std::{
    io::{self, BufRead, BufReader, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    sync::mpsc::{self, Receiver, Sender},
    thread,
};

use acpack_tests::Run;

use crate::{
    curl_status::RECEIVE_ERROR,
    internet::{ADDRESS, HIDDEN, KEY, WITH_KEY, with_internet},
};

/// The header value for the user `user` with the password `p@ss`.
const LOGIN: &str = "Basic dXNlcjpwQHNz";

struct OperatorProxy {
    address: SocketAddr,
    /// The method and target of each request that had the right login.
    requests: Receiver<String>,
}

impl OperatorProxy {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let (log, requests) = mpsc::channel();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let log = log.clone();
                thread::spawn(move || serve(&client, &log));
            }
        });
        Self { address, requests }
    }
}

fn serve(mut client: &TcpStream, log: &Sender<String>) -> io::Result<()> {
    let head: Vec<_> = BufReader::new(client)
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    if !head.iter().any(|line| line.ends_with(LOGIN)) {
        return client.write_all(b"HTTP/1.1 407 Log In\r\ncontent-length: 0\r\n\r\n");
    }
    let request = head[0].trim_end_matches(" HTTP/1.1");
    log.send(request.to_owned()).unwrap();
    if !request.starts_with("CONNECT") {
        return client.write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\nfrom the proxy\n");
    }
    let host = TcpStream::connect((ADDRESS, 443))?;
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    let copy = |mut from: &TcpStream, mut to: &TcpStream| {
        io::copy(&mut from, &mut to)?;
        to.shutdown(Shutdown::Write)
    };
    thread::scope(|scope| {
        scope.spawn(|| copy(client, &host));
        copy(&host, client)
    })
}

#[test]
fn traffic_goes_through_the_operators_proxy_whose_login_the_agent_never_sees() {
    with_internet(|net| {
        let proxy = OperatorProxy::start();
        let script = format!(
            "curl {WITH_KEY} https://model.test/ https://{HIDDEN}/ \\
                http://{HIDDEN}/plain https://open.test/direct
            ! curl https://closed.test/ && ! env | grep user:"
        );
        let url = format!("http://user:p%40ss@{}", proxy.address);
        let mut launcher = net.confined(&[], &script);
        launcher
            .env("HTTPS_PROXY", &url)
            .env("http_proxy", &url)
            .env("NO_PROXY", "localhost, .open.test");
        assert_eq!(launcher.run().ok(), "hello\nhello\nfrom the proxy\nhello\n");
        let requests: Vec<_> = proxy.requests.try_iter().collect();
        assert_eq!(
            requests,
            [
                "CONNECT model.test:443".into(),
                format!("CONNECT {HIDDEN}:443"),
                format!("GET http://{HIDDEN}/plain")
            ]
        );
        assert_eq!(net.arrivals()[0], format!("model.test/ {KEY}"));
    });
}

#[test]
fn a_proxy_that_cannot_be_used_is_reported_and_never_bypassed() {
    with_internet(|net| {
        let proxy = OperatorProxy::start();
        let address = proxy.address;
        for (url, cause) in [
            (format!("http://user:hunter2@{address}"), "answered 407"),
            (
                format!("socks5://user:hunter2@{address}"),
                "use an http or https proxy",
            ),
            ("http://user:hunter2@not a host".into(), "proxy variables"),
        ] {
            let mut launcher = net.confined(&[], "curl https://open.test/");
            launcher.env("HTTPS_PROXY", url);
            let outcome = launcher.run().fails(RECEIVE_ERROR, cause);
            assert!(!outcome.stderr.contains("hunter2"), "{outcome:?}");
        }
        net.assert_nothing_arrived();
    });
}
