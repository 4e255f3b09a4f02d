//! HTTP through the launcher's proxy.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use acpack_tests::Run;
use rustls::{ServerConnection, StreamOwned};

use crate::bench::{Bench, median};

/// The server's address, which exists only in the benchmark's own network.
const ORIGIN: &str = "10.0.0.1";
const TOKENS: usize = 200;

/// Serves `/large`, and at `/tokens` lines that hold the time at which each was sent.
fn serve(mut stream: StreamOwned<ServerConnection, TcpStream>) -> std::io::Result<()> {
    stream.sock.set_nodelay(true)?;
    let mut request = [0; 4096];
    let length = stream.read(&mut request)?;
    if request[..length].starts_with(b"GET /large") {
        stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 1073741824\r\n\r\n")?;
        let block = vec![b'x'; 1 << 16];
        for _ in 0..1 << 14 {
            stream.write_all(&block)?;
        }
        return stream.flush();
    }
    stream.write_all(
        b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n",
    )?;
    for _ in 0..TOKENS {
        thread::sleep(Duration::from_millis(2));
        let token = format!("{}\n", now());
        stream.write_all(format!("{:x}\r\n{token}\r\n", token.len()).as_bytes())?;
    }
    stream.write_all(b"0\r\n\r\n")
}

fn now() -> f64 {
    std::time::UNIX_EPOCH.elapsed().unwrap().as_secs_f64()
}

fn start_origin(bench: &Bench) {
    bench.sh(&format!("ip addr add {ORIGIN}/32 dev lo"));
    let (config, certificate) = acpack_tests::tls::self_signed(ORIGIN);
    fs::write(bench.path("origin.pem"), certificate).unwrap();
    let listener = TcpListener::bind((ORIGIN, 443)).unwrap();
    thread::spawn(move || {
        for stream in listener.incoming() {
            let connection = ServerConnection::new(config.clone()).unwrap();
            serve(StreamOwned::new(connection, stream.unwrap())).unwrap();
        }
    });
}

/// `curl` for `path`, under `launcher exec OPTIONS`, or directly if there are no options.
fn curl(bench: &Bench, options: Option<&str>, path: &str) -> Command {
    let mut curl = match options {
        Some(options) => bench.launcher(&format!("exec {options} -- curl")),
        None => bench.command("curl"),
    };
    curl.env("SSL_CERT_FILE", bench.path("origin.pem"))
        .env("CURL_CA_BUNDLE", bench.path("origin.pem"))
        .env("KEY", "sk-0123456789abcdef0123456789abcdef")
        .args(["-sSfN", &format!("https://{ORIGIN}/{path}")]);
    curl
}

/// Seconds to download `/large`. `protocol` is curl's option for an HTTP version.
fn download(bench: &Bench, options: Option<&str>, protocol: &str) -> f64 {
    let report = curl(bench, options, "large")
        .args([protocol, "-o", "/dev/null"])
        .args(["-w", "--http%{http_version} %{time_total}"])
        .run()
        .ok();
    let seconds = report
        .strip_prefix(protocol)
        .expect("curl spoke another version");
    seconds.trim().parse().unwrap()
}

/// The median of the seconds that a streamed token takes to arrive.
fn delay(bench: &Bench, options: Option<&str>) -> f64 {
    let mut child = curl(bench, options, "tokens")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let delays: Vec<f64> = lines
        .map(|sent| now() - sent.unwrap().parse::<f64>().unwrap())
        .collect();
    assert!(child.wait().unwrap().success());
    assert_eq!(delays.len(), TOKENS);
    median(delays)
}

pub fn measure(bench: &mut Bench) {
    start_origin(bench);
    let credential =
        format!("[profile.credentials.KEY]\nheader = 'authorization'\nhosts = ['{ORIGIN}']");
    bench.add("keyed", "printf '#!/bin/sh\\n' > agent");
    bench.sh(&format!(
        "echo \"{credential}\" >> catalog/manifests/keyed/manifest.toml
         pack lock keyed
         pack build --candidate-providers=keyed"
    ));

    let tunnel = format!("tiny --allow-host {ORIGIN}");
    let brokered = format!("keyed --allow-host {ORIGIN} --bind KEY");
    for (work, options, protocol) in [
        ("proxy, 1 GB from an allowed host", &tunnel, "--http1.1"),
        (
            "proxy, 1 GB from a credential's host",
            &brokered,
            "--http1.1",
        ),
        (
            "proxy, 1 GB from a credential's host, HTTP/2",
            &brokered,
            "--http2",
        ),
    ] {
        let direct = |bench: &Bench| download(bench, None, "--http1.1");
        bench.compare(
            5,
            (work, &|bench| download(bench, Some(options), protocol)),
            ("direct", &direct),
        );
    }
    bench.compare(
        3,
        ("proxy, a streamed token's delay", &|bench| {
            delay(bench, Some(&brokered))
        }),
        ("direct", &|bench| delay(bench, None)),
    );
}
