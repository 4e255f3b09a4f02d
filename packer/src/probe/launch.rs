//! The probe's launcher, and the ACP client that talks to it.

use std::{
    collections::VecDeque,
    env,
    io::{BufRead, BufReader, Read, Write},
    os::{fd::AsRawFd, unix::process::CommandExt},
    path::Path,
    process::{Child, Command, Stdio},
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use acpack_format::{Locations, StoredPack, scratch::Scratch};
use anyhow::{Context, Result};
use nix::fcntl::{FcntlArg, FdFlag, OFlag, fcntl};
use serde_json::{Value, json};

use super::options::Options;

/// Started under this name, `pack` is the launcher, so a probe needs no second binary.
pub const LAUNCHER_NAME: &str = "launcher";
/// How much the report keeps of the events, and of the end of stderr.
const MAX_EVENTS: usize = 100;
const MAX_STDERR_BYTES: usize = 4096;

pub struct Launch {
    launcher: Child,
    messages: Receiver<Value>,
    events: JoinHandle<Vec<Value>>,
    stderr: JoinHandle<String>,
    workspace: Scratch,
    timeout: Duration,
    calls: u32,
}

pub struct Failure {
    pub code: Option<i64>,
    pub message: String,
}

pub struct Ended {
    pub events: Vec<Value>,
    pub stderr: String,
}

impl Ended {
    pub fn events_named(&self, name: &str) -> impl Iterator<Item = Value> {
        self.events
            .iter()
            .filter(move |event| event["event"] == name)
            .cloned()
    }
}

impl Launch {
    pub fn start(pack: &StoredPack, locations: &Locations, options: &Options) -> Result<Self> {
        let workspace =
            Scratch::create(&env::temp_dir()).context("cannot make a workspace for the probe")?;
        let (events, events_end) = std::io::pipe()?;
        fcntl(&events_end, FcntlArg::F_SETFD(FdFlag::empty()))?;

        let mut command = Command::new(env::current_exe()?);
        command.arg0(LAUNCHER_NAME).args([
            "run",
            &pack.address.to_string(),
            "--offline",
            "--no-settings",
        ]);
        command.args([
            "--isolation",
            &options.isolation,
            "--events-fd",
            &events_end.as_raw_fd().to_string(),
        ]);
        command.arg("--workspace").arg(workspace.path());
        for (flag, folder) in [
            ("--store", &locations.store),
            ("--catalog", &locations.catalog),
            ("--state", &locations.state),
        ] {
            if let Some(folder) = folder {
                command.arg(flag).arg(folder);
            }
        }
        if let Some((name, credential)) = pack.profile.credentials.first_key_value() {
            let prefix = credential.prefixes.first().map_or("", String::as_str);
            command
                .args(["--bind", name.as_str()])
                .env(name.as_str(), format!("{prefix}dummy-key-for-a-probe"));
        }
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut launcher = command.spawn().context("cannot start the launcher")?;

        let stdin = launcher.stdin.as_ref().expect("it is piped");
        fcntl(stdin, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        let stdout = launcher.stdout.take().expect("it is piped");
        let stderr = launcher.stderr.take().expect("it is piped");
        let (sender, messages) = mpsc::sync_channel(0);
        thread::spawn(move || {
            // The output is read to its end even when nobody receives it, so that the launcher never blocks.
            for message in json_lines(stdout) {
                let _ = sender.send(message);
            }
        });
        let events = thread::spawn(|| bounded_events(events));
        let stderr = thread::spawn(|| tail(stderr));
        Ok(Self {
            launcher,
            messages,
            events,
            stderr,
            workspace,
            timeout: Duration::from_secs(options.timeout.into()),
            calls: 0,
        })
    }

    pub fn workspace(&self) -> &Path {
        self.workspace.path()
    }

    /// Gives the request's result. The agent's own requests meanwhile get no answer but an error.
    pub fn call(&mut self, method: &str, params: Value) -> Result<Value, Failure> {
        self.calls += 1;
        let id = self.calls;
        let deadline = Instant::now() + self.timeout;
        self.send(&json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }));
        loop {
            let mut message = self.receive(deadline)?;
            let Some(message_id) = message.get("id") else {
                continue;
            };
            if message.get("method").is_some() {
                let error = json!({ "code": -32601, "message": "a probe answers no requests" });
                self.send(&json!({ "jsonrpc": "2.0", "id": message_id, "error": error }));
                continue;
            }
            if *message_id != id {
                continue;
            }
            let Some(error) = message.get("error") else {
                return Ok(message["result"].take());
            };
            let message = match error["message"].as_str() {
                Some(text) => text.to_owned(),
                None => error.to_string(),
            };
            return Err(Failure {
                code: error["code"].as_i64(),
                message,
            });
        }
    }

    fn receive(&self, deadline: Instant) -> Result<Value, Failure> {
        let received = match deadline.checked_duration_since(Instant::now()) {
            Some(left) => self.messages.recv_timeout(left),
            None => Err(RecvTimeoutError::Timeout),
        };
        let message = match received {
            Ok(message) => return Ok(message),
            Err(RecvTimeoutError::Timeout) => format!(
                "no answer within {:?}; --timeout waits longer",
                self.timeout
            ),
            Err(RecvTimeoutError::Disconnected) => "the launcher ended without an answer".into(),
        };
        Err(Failure {
            code: None,
            message,
        })
    }

    /// Sending never blocks: an agent that does not read must not outlast the timeout. What is lost shows as no answer.
    fn send(&mut self, message: &Value) {
        if let Some(input) = &mut self.launcher.stdin {
            let _ = input.write_all(format!("{message}\n").as_bytes());
        }
    }

    /// Ends the input, upon which the launcher ends the agent.
    pub fn end(mut self) -> Result<Ended> {
        drop(self.messages);
        self.launcher.wait()?;
        Ok(Ended {
            events: self.events.join().unwrap_or_default(),
            stderr: self.stderr.join().unwrap_or_default(),
        })
    }
}

fn json_lines(stream: impl Read) -> impl Iterator<Item = Value> {
    BufReader::new(stream)
        .lines()
        .map_while(Result::ok)
        .filter_map(|line| serde_json::from_str(&line).ok())
}

/// The first distinct events, and the `exit` event however late it comes.
fn bounded_events(stream: impl Read) -> Vec<Value> {
    let mut events = Vec::new();
    for event in json_lines(stream) {
        let is_repeat = event["event"] == "denial"
            && events.iter().any(|earlier| is_same_denial(earlier, &event));
        if (events.len() < MAX_EVENTS && !is_repeat) || event["event"] == "exit" {
            events.push(event);
        }
    }
    events
}

fn is_same_denial(one: &Value, other: &Value) -> bool {
    ["event", "area", "subject"]
        .iter()
        .all(|&key| one[key] == other[key])
}

fn tail(stream: impl Read) -> String {
    let mut last = VecDeque::new();
    for byte in BufReader::new(stream).bytes().map_while(Result::ok) {
        if last.len() == MAX_STDERR_BYTES {
            last.pop_front();
        }
        last.push_back(byte);
    }
    String::from_utf8_lossy(last.make_contiguous()).into_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_first_100_distinct_events_are_kept_and_the_exit() {
        let denial = |number: usize| json!({ "event": "denial", "subject": number });
        let exit = json!({ "event": "exit" });
        let each_twice = (0..1000).map(|number| denial(number / 2));
        let stream: String = each_twice.map(|event| format!("{event}\n")).collect();
        let kept = bounded_events(format!("{stream}{exit}\n").as_bytes());
        assert_eq!(kept, Vec::from_iter((0..100).map(denial).chain([exit])));
    }
}
