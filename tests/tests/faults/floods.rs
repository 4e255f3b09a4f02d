//! An agent that floods, while nobody reads the launcher's stdout, stderr or events.

use std::{fs, process::Stdio, thread, time::Duration};

use acpack_tests::{MODES, World, eventually, own_network};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::fixtures::{TIMEOUT, first_child};

const FLOOD: Duration = Duration::from_millis(1500);
/// The gate may hold one frame of 64 MiB.
const MAX_RESIDENT_KIB: usize = 128 << 10;

/// A script that calls the Python function `once` on several threads, with a new number each time.
fn on_threads(once: &str) -> String {
    let each = "def flood(first):
    for number in range(first, 10**7, 8):
        try: once(number)
        except OSError: pass
        if number == 0: open('started', 'w')
for first in range(8): threading.Thread(target=flood, args=[first]).start()";
    format!("timeout 120 python3 - <<'END'\nimport os, socket, threading\n{once}\n{each}\nEND")
}

fn peak_resident_kib(process: Pid) -> usize {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    let (_, rest) = status.split_once("VmHWM:").unwrap();
    rest.split_whitespace().next().unwrap().parse().unwrap()
}

fn stays_small_and_stops(agent: &str) {
    for mode in MODES {
        let world = World::new();
        let address =
            world.install_script(&format!("#!/bin/sh\ntrap '' TERM\n{agent}\n"), json!({}));
        let mut launcher = world.launcher_with("3>&2");
        launcher.args(["run", &address, "--isolation", mode, "--events-fd", "3"]);
        let mut child = launcher
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        eventually(TIMEOUT, "the flood has begun", || {
            world.path("workspace/started").exists()
        });
        thread::sleep(FLOOD);

        let launcher = Pid::from_child(&child);
        let guardian = first_child(launcher).unwrap();
        let supervisor = first_child(guardian).unwrap();
        let peaks = [launcher, guardian, supervisor].map(peak_resident_kib);
        kill_process(launcher, Signal::TERM).unwrap();
        eventually(Duration::from_secs(15), "the launcher has stopped", || {
            child.try_wait().unwrap().is_some()
        });
        println!("{mode}: the launcher, guardian and supervisor peaked at {peaks:?} KiB");
        assert!(peaks.iter().sum::<usize>() < MAX_RESIDENT_KIB);
        assert_eq!(child.wait().unwrap().code(), Some(137));
        assert!(world.processes().is_empty(), "{:?}", world.processes());
        assert_eq!(world.launch_folders(), 0);
    }
}

#[test]
#[ignore = "slow; run by .ci/run"]
fn of_output() {
    for flood in [
        r#"yes '{"jsonrpc":"2.0","method":"auth/status_update"}'"#,
        r#"seq -f '{"jsonrpc":"2.0","id":1,"method":"fs/%.0f"}' 1e9"#,
        r#"seq -f '{"jsonrpc":"2.0","method":"fs/%.0f"}' 1e9"#,
        "yes stray",
        "yes >&2",
        "cat /dev/zero",
    ] {
        stays_small_and_stops(&format!("touch started; timeout 120 {flood}"));
    }
}

#[test]
#[ignore = "slow; run by .ci/run"]
fn of_connections() {
    let once = r"import collections
held = collections.deque(maxlen=800)
port = int(os.environ['HTTPS_PROXY'].rstrip('/').split(':')[-1])
def once(number):
    connection = socket.create_connection(('127.0.0.1', port))
    held.append(connection)
    rest = b'\r\n' if number % 2 else b'a: ' + b'a' * 60000
    connection.sendall(b'CONNECT h%d.test:443 HTTP/1.1\r\n' % number + rest)";
    own_network(|| stays_small_and_stops(&on_threads(once)));
}

#[test]
#[ignore = "slow; run by .ci/run"]
fn of_supervised_calls() {
    let once = r"def once(number):
    os.chmod('.', 0o755)
    with socket.socket() as server, socket.socket() as client, \
            socket.socket(socket.AF_UNIX) as local:
        server.bind(('127.0.0.1', 0))
        server.listen()
        client.connect(server.getsockname())
        local.connect('../absent-%d' % number)";
    own_network(|| stays_small_and_stops(&on_threads(once)));
}
