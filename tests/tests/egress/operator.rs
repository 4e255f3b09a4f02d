//! Chaining through the operator's own proxy.

use std::{
    io::{self, BufRead, BufReader, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::mpsc::{self, Receiver, Sender},
    thread,
};

use acpack_tests::Run;

use crate::internet::{ADDRESS, HIDDEN, KEY, WITH_KEY, with_internet};

/// `user:p@ss`.
const LOGIN: &str = "Basic dXNlcjpwQHNz";

/// Gives the proxy's address, and the first line of each request that had the right login.
fn start_proxy() -> (String, Receiver<String>) {
    let (listener, (log, logged)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let log = log.clone();
            thread::spawn(move || serve(&client, &log));
        }
    });
    (address, logged)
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
    log.send(head[0].trim_end_matches(" HTTP/1.1").to_owned())
        .unwrap();
    if !head[0].starts_with("CONNECT") {
        return client.write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\nfrom the proxy\n");
    }
    let host = TcpStream::connect((ADDRESS, 443))?;
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    let copy = |mut from: &TcpStream, mut to: &TcpStream| {
        io::copy(&mut from, &mut to).and_then(|_| to.shutdown(Shutdown::Write))
    };
    thread::scope(|scope| {
        scope.spawn(|| copy(client, &host));
        copy(&host, client)
    })
}

#[test]
fn traffic_goes_through_the_operators_proxy_whose_login_the_agent_never_sees() {
    with_internet(|net| {
        let (address, logged) = start_proxy();
        let script = format!(
            "curl {WITH_KEY} https://model.test/ https://{HIDDEN}/ http://{HIDDEN}/plain https://open.test/direct
            ! curl https://closed.test/ && ! env | grep user:"
        );
        let proxy = format!("http://user:p%40ss@{address}");
        let mut launcher = net.confined(&[], &script);
        launcher.envs([
            ("HTTPS_PROXY", &*proxy),
            ("http_proxy", &proxy),
            ("NO_PROXY", "localhost, .open.test"),
        ]);
        assert_eq!(launcher.run().ok(), "hello\nhello\nfrom the proxy\nhello\n");
        let asked = [
            "CONNECT model.test:443".into(),
            format!("CONNECT {HIDDEN}:443"),
            format!("GET http://{HIDDEN}/plain"),
        ];
        assert_eq!(Vec::from_iter(logged.try_iter()), asked);
        assert_eq!(net.arrivals()[0], format!("model.test/ {KEY}"));
    });
}

#[test]
fn a_proxy_that_cannot_be_used_is_reported_and_never_bypassed() {
    with_internet(|net| {
        let (address, _logged) = start_proxy();
        for (proxy, cause) in [
            (format!("http://user:hunter2@{address}"), "answered 407"),
            (
                format!("socks5://user:hunter2@{address}"),
                "use an http or https proxy",
            ),
            ("http://user:hunter2@not a host".into(), "proxy variables"),
        ] {
            let outcome = net
                .confined(&[], "curl https://open.test/")
                .env("HTTPS_PROXY", proxy)
                .run()
                .fails(56, cause);
            assert!(!outcome.stderr.contains("hunter2"), "{outcome:?}");
        }
        net.assert_nothing_arrived();
    });
}
