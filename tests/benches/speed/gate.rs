//! ACP frames through the launcher's gate.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Command, Stdio},
    thread,
    time::Instant,
};

use serde_json::json;

use crate::bench::Bench;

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
    let mut input = child.stdin.take().unwrap();
    let mut output = BufReader::with_capacity(1 << 16, child.stdout.take().unwrap());
    let mut answer = Vec::new();
    let mut exchange = |frame: &str| {
        answer.clear();
        // A relay that does not hold a whole frame starts to answer before it has read all of a
        // large one, so a large frame is sent from another thread.
        thread::scope(|scope| {
            let mut send = || input.write_all(frame.as_bytes()).unwrap();
            if frame.len() > 4096 {
                scope.spawn(send);
            } else {
                send();
            }
            output.read_until(b'\n', &mut answer).unwrap()
        })
    };
    let frame = |id: Option<u8>, method: &str, params| {
        let mut frame = json!({"jsonrpc": "2.0", "method": method, "params": params});
        if let Some(id) = id {
            frame["id"] = id.into();
        }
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
    for _ in 0..count {
        assert_eq!(exchange(&frame), frame.len());
    }
    let each = started.elapsed().as_secs_f64() / f64::from(count);
    drop(input);
    child.wait().unwrap();
    each
}

pub fn measure(bench: &mut Bench) {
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
                let mut socat = bench.command("socat");
                socat.args(["-", "EXEC:echo/agent,pipes"]);
                round_trip(bench, &mut socat, bytes, count)
            }),
        );
    }
}
