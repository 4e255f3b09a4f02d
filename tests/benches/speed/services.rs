//! Connections to and from the sandbox that carry no HTTP proxy's request.

use std::{
    fs,
    io::{self, Read, Write},
    net::TcpListener,
    os::unix::net::UnixListener,
    process::{Command, Stdio},
    thread,
};

use acpack_tests::{MODES, Run, binaries};

use crate::bench::Bench;

/// The address of a remote host, which exists only in the benchmark's own network.
const REMOTE: &str = "10.0.0.2";
const HOST_PORT: u16 = 5432;
const OWN_PORT: u16 = 5173;

struct Load {
    name: &'static str,
    connections: u32,
    /// What the server sends on each.
    bytes: u64,
}

const LOADS: [Load; 2] = [
    Load {
        name: "2,000 connections",
        connections: 2000,
        bytes: 100,
    },
    Load {
        name: "1 GB",
        connections: 1,
        bytes: 1 << 30,
    },
];

/// Sends as many bytes as the client asks for.
fn serve(mut client: impl Read + Write) -> io::Result<()> {
    static BLOCK: [u8; 1 << 18] = [0; 1 << 18];
    let mut wanted = [0; size_of::<usize>()];
    client.read_exact(&mut wanted)?;
    let mut left = usize::from_le_bytes(wanted);
    while left > 0 {
        left -= client.write(&BLOCK[..left.min(BLOCK.len())])?;
    }
    Ok(())
}

fn start_servers(bench: &Bench) {
    bench.sh(&format!("ip addr add {REMOTE}/32 dev lo; rm -f service"));
    for address in ["127.0.0.1", REMOTE] {
        let listener = TcpListener::bind((address, HOST_PORT)).unwrap();
        thread::spawn(move || listener.incoming().try_for_each(|client| serve(client?)));
    }
    let listener = UnixListener::bind(bench.path("service")).unwrap();
    thread::spawn(move || listener.incoming().try_for_each(|client| serve(client?)));
}

/// `peer.py`, under the launcher if there are options.
fn peer(bench: &Bench, options: Option<&str>) -> Command {
    let mut python = match options {
        Some(options) => bench.launcher(&format!("exec tiny {options} -- /usr/bin/python3")),
        None => bench.command("/usr/bin/python3"),
    };
    python.arg(bench.path("workspace/peer.py"));
    python
}

fn client(bench: &Bench, options: Option<&str>, address: &str, load: &Load) -> f64 {
    let mut client = peer(bench, options);
    client.args(["ask", address]);
    client.args([load.connections.to_string(), load.bytes.to_string()]);
    client.run().ok().trim().parse().unwrap()
}

/// The client runs outside, and the server under the launcher if there are options.
fn published(bench: &Bench, options: Option<&str>, load: &Load) -> f64 {
    let address = format!("127.0.0.1:{OWN_PORT}");
    let mut server = peer(bench, options);
    server.args(["serve", &address, &load.connections.to_string()]);
    let mut server = server.stdout(Stdio::piped()).spawn().unwrap();
    let is_listening = server.stdout.as_mut().unwrap().read_exact(&mut [0]);
    is_listening.unwrap();
    let seconds = client(bench, None, &address, load);
    assert!(server.wait().unwrap().success());
    seconds
}

pub fn measure(bench: &mut Bench) {
    let script = binaries::repository().join("tests/benches/peer.py");
    fs::copy(script, bench.path("workspace/peer.py")).unwrap();
    start_servers(bench);
    let socket = bench.path("service").display().to_string();
    let services = [
        ("--allow-host", format!("{REMOTE}:{HOST_PORT}"), "a host"),
        ("--allow-host", format!("127.0.0.1:{HOST_PORT}"), "loopback"),
        ("--allow-socket", socket, "a socket"),
    ];
    for load in &LOADS {
        for mode in MODES {
            for (option, address, what) in &services {
                let options = format!("--isolation {mode} {option} {address}");
                let work = format!("{}, `{option}` for {what}, `{mode}`", load.name);
                bench.compare(
                    5,
                    (&work, &|bench| client(bench, Some(&options), address, load)),
                    ("unconfined", &|bench| client(bench, None, address, load)),
                );
            }
            let options = format!("--isolation {mode} --publish {OWN_PORT}");
            let work = format!("{}, `--publish`, `{mode}`", load.name);
            bench.compare(
                5,
                (&work, &|bench| published(bench, Some(&options), load)),
                ("unconfined", &|bench| published(bench, None, load)),
            );
        }
    }
    bench.sh("rm service workspace/peer.py");
}
