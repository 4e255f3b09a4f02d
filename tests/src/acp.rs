//! A small ACP client.

use std::{
    io::{BufRead, BufReader, Read, Seek, Write},
    path::Path,
    process::{Child, Command, Stdio},
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread,
    time::Duration,
};

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::eventually;

const PATIENCE: Duration = Duration::from_secs(90);

/// One end of a JSON-RPC connection. It reads no further ahead than a line, so not receiving is back-pressure.
pub struct Wire {
    output: Option<Box<dyn Write + Send>>,
    lines: Receiver<String>,
}

impl Wire {
    pub fn new(input: impl Read + Send + 'static, output: impl Write + Send + 'static) -> Self {
        let (sender, lines) = mpsc::sync_channel(0);
        let mut read = BufReader::new(input).split(b'\n').map_while(Result::ok);
        thread::spawn(move || {
            read.try_for_each(|line| sender.send(String::from_utf8(line).unwrap()))
        });
        Self {
            output: Some(Box::new(output)),
            lines,
        }
    }

    pub fn send_line(&mut self, line: impl AsRef<[u8]>) {
        self.output
            .as_mut()
            .unwrap()
            .write_all(&[line.as_ref(), b"\n"].concat())
            .unwrap();
    }

    /// Adds `jsonrpc`.
    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        self.send_line(message.to_string());
    }

    /// Takes the writing end, to use elsewhere or to close.
    pub fn take_output(&mut self) -> Option<Box<dyn Write + Send>> {
        self.output.take()
    }

    /// `None` at the end of the stream.
    #[track_caller]
    pub fn next_line(&mut self) -> Option<String> {
        let line = self.lines.recv_timeout(PATIENCE);
        assert_ne!(line, Err(RecvTimeoutError::Timeout), "no message came");
        line.ok()
    }

    #[track_caller]
    pub fn receive(&mut self) -> Value {
        serde_json::from_str(&self.next_line().expect("the stream ended")).unwrap()
    }
}

/// Drives `launcher run`, and kills it if the test ends first.
pub struct Client {
    pub wire: Wire,
    pub child: Child,
    /// The requests and notifications that the agent sent during [`Self::call`].
    pub heard: Vec<Value>,
    /// Decides a permission request from its `toolCall`. At first it allows all.
    pub allows: fn(&Value) -> bool,
    stderr: NamedTempFile,
    calls: u32,
}

impl Client {
    pub fn start(launcher: &mut Command) -> Self {
        let stderr = NamedTempFile::new().unwrap();
        launcher
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(stderr.reopen().unwrap());
        let mut child = launcher.spawn().unwrap();
        let wire = Wire::new(child.stdout.take().unwrap(), child.stdin.take().unwrap());
        Self {
            wire,
            child,
            heard: Vec::new(),
            allows: |_| true,
            stderr,
            calls: 0,
        }
    }

    /// Sends a request and gives its whole response, answering permission requests meanwhile.
    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        self.wire
            .send(json!({ "id": self.calls, "method": method, "params": params }));
        loop {
            let message = self.wire.receive();
            match message["method"].as_str() {
                None if message["id"] == self.calls => return message,
                Some("session/request_permission") => self.decide(&message),
                Some(_) if message.get("id").is_some() => {
                    self.wire.send(json!({ "id": message["id"], "error": { "code": -32601, "message": "unknown" } }));
                }
                _ => {}
            }
            self.heard.push(message);
        }
    }

    fn decide(&mut self, request: &Value) {
        let kind = if (self.allows)(&request["params"]["toolCall"]) {
            "allow_once"
        } else {
            "reject_once"
        };
        let option = request["params"]["options"]
            .as_array()
            .unwrap()
            .iter()
            .find(|option| option["kind"] == kind);
        let outcome = json!({ "outcome": "selected", "optionId": option.expect(kind)["optionId"] });
        self.wire
            .send(json!({ "id": request["id"], "result": { "outcome": outcome } }));
    }

    /// The result of a request that must succeed.
    #[track_caller]
    pub fn result(&mut self, method: &str, params: Value) -> Value {
        let response = self.call(method, params);
        response
            .get("result")
            .unwrap_or_else(|| panic!("{method}: {response}"))
            .clone()
    }

    /// Offers what an editor offers.
    #[track_caller]
    pub fn initialize(&mut self) -> Value {
        let capabilities =
            json!({ "fs": { "readTextFile": true, "writeTextFile": true }, "terminal": true });
        self.result(
            "initialize",
            json!({ "protocolVersion": 1, "clientCapabilities": capabilities }),
        )
    }

    /// Gives the session's id.
    #[track_caller]
    pub fn new_session(&mut self, cwd: &Path, mcp_servers: &[Value]) -> String {
        let result = self.result(
            "session/new",
            json!({ "cwd": cwd, "mcpServers": mcp_servers }),
        );
        result["sessionId"].as_str().unwrap().to_owned()
    }

    /// Runs a turn to its normal end, and gives what the agent said in it.
    #[track_caller]
    pub fn prompt(&mut self, session: &str, text: &str) -> String {
        let (before, prompt) = (self.heard.len(), json!([{ "type": "text", "text": text }]));
        let result = self.result(
            "session/prompt",
            json!({ "sessionId": session, "prompt": prompt }),
        );
        assert_eq!(result["stopReason"], "end_turn");
        let updates = self.heard[before..]
            .iter()
            .map(|message| &message["params"]["update"]);
        let said = updates.filter(|update| update["sessionUpdate"] == "agent_message_chunk");
        said.filter_map(|update| update["content"]["text"].as_str())
            .collect()
    }

    /// The `toolCall` of each permission request so far.
    pub fn asked(&self) -> Vec<&Value> {
        let requests = self
            .heard
            .iter()
            .filter(|message| message["method"] == "session/request_permission");
        requests
            .map(|request| &request["params"]["toolCall"])
            .collect()
    }

    pub fn stderr(&self) -> String {
        let (mut file, mut bytes) = (self.stderr.as_file(), Vec::new());
        file.rewind()
            .and_then(|()| file.read_to_end(&mut bytes))
            .unwrap();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Ends the input, and gives the launcher's exit status.
    #[track_caller]
    pub fn end(&mut self) -> Option<i32> {
        self.wire.take_output();
        self.wait()
    }

    #[track_caller]
    pub fn wait(&mut self) -> Option<i32> {
        eventually(PATIENCE, "the launcher has exited", || {
            self.child.try_wait().unwrap().is_some()
        });
        self.child.wait().unwrap().code()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("the launcher's stderr:\n{:.8000}", self.stderr());
        }
        // A launcher that is asked to stop has cleaned up when it exits; the test's folders go next.
        if self.child.try_wait().unwrap().is_none() {
            let launcher = nix::unistd::Pid::from_raw(self.child.id().cast_signed());
            nix::sys::signal::kill(launcher, nix::sys::signal::SIGTERM).unwrap();
            self.child.wait().unwrap();
        }
    }
}
