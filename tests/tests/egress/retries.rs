//! Requests that meet a host's closing of an idle connection.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use acpack_tests::{Run, tls::self_signed};
use bytes::Bytes;
use rustix::net::sockopt;
use tokio_rustls::TlsAcceptor;

use crate::internet::with_internet;

/// Reads one request, and gives its method and body.
fn read_request(stream: &mut BufReader<TcpStream>) -> Option<String> {
    let head: Vec<_> = stream
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let method = head.first()?.split(' ').next()?;
    let length = head
        .iter()
        .find_map(|line| line.strip_prefix("content-length: "));
    let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
    stream.read_exact(&mut body).ok()?;
    Some(format!("{method} {}", String::from_utf8(body).unwrap()))
}

#[test]
fn over_http1_only_a_request_that_may_be_repeated_is_sent_again() {
    with_internet(|net| {
        // The host answers one request on each connection, and closes it as the second arrives.
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("open.test=http://{}", listener.local_addr().unwrap());
        let (log, arrivals) = mpsc::channel();
        thread::spawn(move || {
            for stream in listener.incoming() {
                let mut stream = BufReader::new(stream.unwrap());
                log.send(read_request(&mut stream)).unwrap();
                let answer = b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n";
                stream.get_mut().write_all(answer).unwrap();
                log.send(read_request(&mut stream)).unwrap();
            }
        });
        let script = r#"
            send() { curl -o /dev/null -w '%{http_code} ' "$@" https://open.test/; }
            send; send; send -X PUT -d a; send -H 'Idempotency-Key: 1' -d b; send -d c"#;
        let output = net.confined(&["--endpoint", &endpoint], script).run().ok();
        assert_eq!(output, "200 200 200 200 502 ");
        assert_eq!(
            arrivals.try_iter().flatten().collect::<Vec<_>>(),
            [
                "GET ", "GET ", "GET ", "PUT a", "PUT a", "POST b", "POST b", "POST c"
            ]
        );
    });
}

#[test]
fn over_http1_any_request_that_had_not_all_reached_the_host_is_sent_again() {
    with_internet(|net| {
        // The host answers one request on each connection, and closes it as the second begins to arrive. The second
        // is far larger than the host's buffer, so most of it is still on its way then.
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        sockopt::set_socket_recv_buffer_size(&listener, 4096).unwrap();
        let endpoint = format!("open.test=http://{}", listener.local_addr().unwrap());
        let (log, arrivals) = mpsc::channel();
        thread::spawn(move || {
            for stream in listener.incoming() {
                let mut stream = BufReader::new(stream.unwrap());
                log.send(read_request(&mut stream).unwrap().len()).unwrap();
                let answer = b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n";
                stream.get_mut().write_all(answer).unwrap();
                // A first part of the body shows that more than the head has been sent.
                let _ = stream.read_exact(&mut [0; 1000]);
            }
        });
        let script = r#"
            for size in 1 100000 900000; do
                yes | head -c $size | curl -o /dev/null -w '%{http_code} ' --data-binary @- https://open.test/
            done"#;
        let output = net.confined(&["--endpoint", &endpoint], script).run().ok();
        assert_eq!(output, "200 200 200 ");
        let sizes = arrivals.try_iter().map(|length| length - "POST ".len());
        assert_eq!(sizes.collect::<Vec<_>>(), [1, 100_000, 900_000]);
    });
}

#[test]
fn over_http1_a_request_that_the_host_read_before_a_reset_is_not_sent_again() {
    with_internet(|net| {
        // The host answers one request on each connection. It reads the second, and resets the connection before it
        // has acknowledged that.
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("open.test=http://{}", listener.local_addr().unwrap());
        let (log, arrivals) = mpsc::channel();
        thread::spawn(move || {
            for stream in listener.incoming() {
                let mut stream = BufReader::new(stream.unwrap());
                log.send(read_request(&mut stream)).unwrap();
                let answer = b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n";
                stream.get_mut().write_all(answer).unwrap();
                sockopt::set_tcp_quickack(stream.get_ref(), false).unwrap();
                sockopt::set_socket_linger(stream.get_ref(), Some(Duration::ZERO)).unwrap();
                log.send(read_request(&mut stream)).unwrap();
            }
        });
        let script = r#"
            send() { curl -o /dev/null -w '%{http_code} ' "$@" https://open.test/; }
            send; send -d pay"#;
        let output = net.confined(&["--endpoint", &endpoint], script).run().ok();
        let arrivals: Vec<_> = arrivals.try_iter().flatten().collect();
        assert_eq!(arrivals, ["GET ", "POST pay"]);
        assert_eq!(output, "200 502 ");
    });
}

/// Refuses every other request unread, and echoes the body of the rest.
async fn refuse_and_echo(listener: TcpListener, tls: TlsAcceptor) {
    listener.set_nonblocking(true).unwrap();
    let listener = tokio::net::TcpListener::from_std(listener).unwrap();
    let (stream, _) = listener.accept().await.unwrap();
    let stream = tls.accept(stream).await.unwrap();
    let mut connection = h2::server::handshake(stream).await.unwrap();
    let mut refuses = false;
    while let Some(Ok((request, mut responder))) = connection.accept().await {
        refuses = !refuses;
        if refuses {
            responder.send_reset(h2::Reason::REFUSED_STREAM);
            continue;
        }
        tokio::spawn(async move {
            let body: Bytes = request.into_body().data().await.unwrap().unwrap();
            let answer = responder.send_response(hyper::Response::new(()), false);
            answer.unwrap().send_data(body, true).unwrap();
        });
    }
}

#[test]
fn over_http2_any_request_that_the_host_turned_away_is_sent_again() {
    with_internet(|net| {
        let (config, certificate) = self_signed("127.0.0.1");
        let mut config = Arc::unwrap_or_clone(config);
        config.alpn_protocols = vec![b"h2".into()];
        let tls = TlsAcceptor::from(Arc::new(config));
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("open.test=https://{}", listener.local_addr().unwrap());
        thread::spawn(move || {
            let mut runtime = tokio::runtime::Builder::new_current_thread();
            let runtime = runtime.enable_all().build().unwrap();
            runtime.block_on(refuse_and_echo(listener, tls));
        });
        let script = "curl -d one https://open.test/; curl -d two https://open.test/";
        let mut launcher = net.confined(&["--endpoint", &endpoint], script);
        launcher.env("SSL_CERT_FILE", net.world.write("host.pem", certificate));
        assert_eq!(launcher.run().ok(), "onetwo");
    });
}
