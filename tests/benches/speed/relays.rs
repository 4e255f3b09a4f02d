//! What passes through the launcher: ACP frames, and HTTP.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use acpack_tests::Run;
use rustls::{ServerConnection, StreamOwned};
use serde_json::json;

use crate::bench::{Bench, median};

/// Opens a session, then sends back whatever it is sent.
const ECHO: &str = r#"cat > agent <<'END'
#!/bin/sh
read -r _; echo '{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":1}}'
read -r _; echo '{"jsonrpc":"2.0","id":2,"result":{"sessionId":"s"}}'
exec cat
END
true"#;

/// Seconds for one frame with `bytes` of text to come back.
fn round_trip(bench: &Bench, relay: &mut Command, bytes: usize, count: u32) -> f64 {
    let mut child = relay
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut input, mut output) = (
        child.stdin.take().unwrap(),
        BufReader::with_capacity(1 << 16, child.stdout.take().unwrap()),
    );
    let mut answer = Vec::new();
    let mut exchange = |frame: &str| {
        answer.clear();
        // A relay that does not hold a whole frame starts to answer before it has taken all of a large one.
        thread::scope(|scope| {
            let mut send = || input.write_all(frame.as_bytes()).unwrap();
            if frame.len() > 4096 {
                drop(scope.spawn(send))
            } else {
                send()
            }
            output.read_until(b'\n', &mut answer).unwrap()
        })
    };
    let frame = |id: Option<u8>, method: &str, params| {
        let mut frame = json!({"jsonrpc": "2.0", "method": method, "params": params});
        id.into_iter().for_each(|id| frame["id"] = id.into());
        format!("{frame}\n")
    };
    exchange(&frame(Some(1), "initialize", json!({"protocolVersion": 1})));
    exchange(&frame(
        Some(2),
        "session/new",
        json!({"cwd": bench.path("workspace"), "mcpServers": []}),
    ));
    let text = "    let line = \"of source text\"; // as a tool returns it\n".repeat(bytes / 60);
    let update =
        json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}});
    let frame = frame(
        None,
        "session/update",
        json!({"sessionId": "s", "update": update}),
    );

    let started = Instant::now();
    (0..count).for_each(|_| assert_eq!(exchange(&frame), frame.len()));
    let each = started.elapsed().as_secs_f64() / f64::from(count);
    drop(input);
    child.wait().unwrap();
    each
}

pub fn gate(bench: &mut Bench) {
    bench.add("echo", ECHO);
    for (work, bytes, count) in [
        ("gate, an update there and back", 120, 5000),
        ("gate, a 10 MB frame there and back", 10_000_000, 10),
    ] {
        bench.compare(
            7,
            (work, &|bench| {
                round_trip(bench, &mut bench.launcher("run echo"), bytes, count)
            }),
            ("`socat`", &|bench| {
                round_trip(
                    bench,
                    bench.command("socat").args(["-", "EXEC:echo/agent,pipes"]),
                    bytes,
                    count,
                )
            }),
        );
    }
}

/// Exists only in the benchmark's own network.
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
        return (0..1 << 14)
            .try_for_each(|_| stream.write_all(&block))
            .and_then(|()| stream.flush());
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
            serve(StreamOwned::new(
                ServerConnection::new(config.clone()).unwrap(),
                stream.unwrap(),
            ))
            .unwrap();
        }
    });
}

pub fn proxy(bench: &mut Bench) {
    start_origin(bench);
    let credential =
        format!("[profile.credentials.KEY]\nheader = 'authorization'\nhosts = ['{ORIGIN}']");
    bench.add("keyed", "printf '#!/bin/sh\\n' > agent");
    bench.sh(&format!("echo \"{credential}\" >> catalog/manifests/keyed/manifest.toml; pack lock keyed; pack build --candidate-providers=keyed"));
    let curl = |bench: &Bench, options: Option<&str>, path: &str| {
        let mut curl = options.map_or_else(
            || bench.command("curl"),
            |options| bench.launcher(&format!("exec {options} -- curl")),
        );
        curl.envs(["SSL_CERT_FILE", "CURL_CA_BUNDLE"].map(|name| (name, bench.path("origin.pem"))));
        curl.env("KEY", "sk-0123456789abcdef0123456789abcdef");
        curl.args(["-sSfN", &format!("https://{ORIGIN}/{path}")]);
        curl
    };
    let download = |bench: &Bench, options, protocol| -> f64 {
        let report = [
            protocol,
            "-o",
            "/dev/null",
            "-w",
            "--http%{http_version} %{time_total}",
        ];
        let report = curl(bench, options, "large").args(report).run().ok();
        report
            .strip_prefix(protocol)
            .expect("curl spoke another version")
            .trim()
            .parse()
            .unwrap()
    };
    let delay = |bench: &Bench, options| {
        let mut child = curl(bench, options, "tokens")
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let delays: Vec<f64> = lines
            .map(|sent| now() - sent.unwrap().parse::<f64>().unwrap())
            .collect();
        assert!(child.wait().unwrap().success() && delays.len() == TOKENS);
        median(delays)
    };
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
