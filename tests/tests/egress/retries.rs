//! Requests that meet a host's closing of an idle connection.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::mpsc,
    thread,
    time::Duration,
};

use acpack_tests::Run;
use rustix::net::sockopt;

use crate::{
    http2_host,
    internet::{Internet, with_internet},
};

/// A shell function that sends a request with curl's options, and prints the status.
const SEND: &str = r#"send() { curl -o /dev/null -w '%{http_code} ' "$@" https://open.test/; }"#;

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

/// Runs `script` against a host that answers one request on each connection, calls `before_closing`, and closes it.
///
/// Gives the script's output and the requests that the host read, with those that `before_closing` gives.
fn with_closing_host(
    net: &Internet,
    listener: TcpListener,
    script: &str,
    before_closing: fn(&mut BufReader<TcpStream>) -> Option<String>,
) -> (String, Vec<String>) {
    let endpoint = format!("open.test=http://{}", listener.local_addr().unwrap());
    let (log, arrivals) = mpsc::channel();
    thread::spawn(move || {
        for stream in listener.incoming() {
            let mut stream = BufReader::new(stream.unwrap());
            log.send(read_request(&mut stream)).unwrap();
            let answer = b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n";
            stream.get_mut().write_all(answer).unwrap();
            // The last connection may close after the test has ended.
            let _ = log.send(before_closing(&mut stream));
        }
    });
    let script = format!("{SEND}; {script}");
    let output = net.confined(&["--endpoint", &endpoint], &script).run().ok();
    (output, arrivals.try_iter().flatten().collect())
}

#[test]
fn over_http1_only_a_request_that_may_be_repeated_is_sent_again() {
    with_internet(|net| {
        // The host closes each connection once it has read the second request.
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let script = "send; send; send -X PUT -d a; send -H 'Idempotency-Key: 1' -d b; send -d c";
        let (output, arrivals) = with_closing_host(net, listener, script, read_request);
        assert_eq!(output, "200 200 200 200 502 ");
        assert_eq!(
            arrivals,
            [
                "GET ", "GET ", "GET ", "PUT a", "PUT a", "POST b", "POST b", "POST c"
            ]
        );
    });
}

#[test]
fn over_http1_any_request_that_had_not_all_reached_the_host_is_sent_again() {
    with_internet(|net| {
        // The host closes each connection as the second request begins to arrive. That request is far larger than the
        // host's buffer, so most of it is still on its way then.
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        sockopt::set_socket_recv_buffer_size(&listener, 4096).unwrap();
        let script =
            "for size in 1 100000 900000; do yes | head -c $size | send --data-binary @-; done";
        let (output, arrivals) = with_closing_host(net, listener, script, |stream| {
            // A first part of the body shows that more than the head has been sent.
            let _ = stream.read_exact(&mut [0; 1000]);
            None
        });
        assert_eq!(output, "200 200 200 ");
        let sizes = arrivals.iter().map(|request| request.len() - "POST ".len());
        assert_eq!(sizes.collect::<Vec<_>>(), [1, 100_000, 900_000]);
    });
}

#[test]
fn over_http1_a_request_that_the_host_read_before_a_reset_is_not_sent_again() {
    with_internet(|net| {
        // The host reads the second request, and resets the connection before it has acknowledged that.
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (output, arrivals) = with_closing_host(net, listener, "send; send -d pay", |stream| {
            sockopt::set_tcp_quickack(stream.get_ref(), false).unwrap();
            sockopt::set_socket_linger(stream.get_ref(), Some(Duration::ZERO)).unwrap();
            read_request(stream)
        });
        assert_eq!(arrivals, ["GET ", "POST pay"]);
        assert_eq!(output, "200 502 ");
    });
}

#[test]
fn over_http2_any_request_that_the_host_turned_away_is_sent_again() {
    with_internet(|net| {
        // The host refuses every other request unread, and echoes the body of the rest.
        let mut refuses = false;
        let script = "curl -d one https://open.test/; curl -d two https://open.test/";
        let output = http2_host::output(net, script, move |request, mut responder| {
            refuses = !refuses;
            if refuses {
                responder.send_reset(h2::Reason::REFUSED_STREAM);
                return;
            }
            tokio::spawn(async move {
                let body = request.into_body().data().await.unwrap().unwrap();
                let answer = responder.send_response(hyper::Response::new(()), false);
                answer.unwrap().send_data(body, true).unwrap();
            });
        });
        assert_eq!(output, "onetwo");
    });
}

#[test]
fn a_request_is_sent_at_most_10_times() {
    with_internet(|net| {
        let (log, arrivals) = mpsc::channel();
        let script = format!("{SEND}; send");
        let output = http2_host::output(net, &script, move |_, mut responder| {
            log.send(()).unwrap();
            responder.send_reset(h2::Reason::REFUSED_STREAM);
        });
        assert_eq!(output, "502 ");
        assert_eq!(arrivals.try_iter().count(), 10);
    });
}
