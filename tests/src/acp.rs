//! A small ACP client.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    path::Path,
    process::{Child, Command, Stdio},
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread,
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::outcome::eventually;

const TIMEOUT: Duration = Duration::from_secs(90);
const METHOD_NOT_FOUND: i32 = -32601;

/// One end of a JSON-RPC connection.
///
/// It reads at most one line ahead, so a test that stops receiving holds the other end back.
pub struct Wire {
    output: Option<Box<dyn Write + Send>>,
    lines: Receiver<String>,
}

impl Wire {
    pub fn new(input: impl Read + Send + 'static, output: impl Write + Send + 'static) -> Self {
        let (sender, lines) = mpsc::sync_channel(0);
        thread::spawn(move || {
            for line in BufReader::new(input).split(b'\n').map_while(Result::ok) {
                if sender.send(String::from_utf8(line).unwrap()).is_err() {
                    break;
                }
            }
        });
        Self {
            output: Some(Box::new(output)),
            lines,
        }
    }

    pub fn send_line(&mut self, line: impl AsRef<[u8]>) {
        let output = self.output.as_mut().expect("the output was taken");
        output.write_all(&[line.as_ref(), b"\n"].concat()).unwrap();
    }

    /// Sends `message` with the member `jsonrpc` added.
    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        self.send_line(message.to_string());
    }

    /// Takes the writing end, to use elsewhere or to close.
    pub fn take_output(&mut self) -> Option<Box<dyn Write + Send>> {
        self.output.take()
    }

    /// Waits for the next line. Returns `None` at the end of the stream.
    #[track_caller]
    pub fn next_line(&mut self) -> Option<String> {
        let line = self.lines.recv_timeout(TIMEOUT);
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
    /// Decides a permission request from its `toolCall`. The default allows every request.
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

    /// Sends a request and returns its whole response, answering permission requests meanwhile.
    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        self.wire
            .send(json!({ "id": self.calls, "method": method, "params": params }));
        loop {
            let message = self.wire.receive();
            match message["method"].as_str() {
                None if message["id"] == self.calls => return message,
                Some("session/request_permission") => self.answer_permission_request(&message),
                Some(_) if message.get("id").is_some() => {
                    let error = json!({ "code": METHOD_NOT_FOUND, "message": "unknown" });
                    self.wire
                        .send(json!({ "id": message["id"], "error": error }));
                }
                _ => {}
            }
            self.heard.push(message);
        }
    }

    fn answer_permission_request(&mut self, request: &Value) {
        let params = &request["params"];
        let kind = if (self.allows)(&params["toolCall"]) {
            "allow_once"
        } else {
            "reject_once"
        };
        let options = params["options"].as_array().unwrap();
        let option = options
            .iter()
            .find(|option| option["kind"] == kind)
            .expect(kind);
        let outcome = json!({ "outcome": "selected", "optionId": option["optionId"] });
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

    /// Sends `initialize` with the capabilities that an editor offers.
    #[track_caller]
    pub fn initialize(&mut self) -> Value {
        let capabilities =
            json!({ "fs": { "readTextFile": true, "writeTextFile": true }, "terminal": true });
        self.result(
            "initialize",
            json!({ "protocolVersion": 1, "clientCapabilities": capabilities }),
        )
    }

    /// Opens a session, and returns its id.
    #[track_caller]
    pub fn new_session(&mut self, cwd: &Path, mcp_servers: &[Value]) -> String {
        let result = self.result(
            "session/new",
            json!({ "cwd": cwd, "mcpServers": mcp_servers }),
        );
        result["sessionId"].as_str().unwrap().to_owned()
    }

    /// Runs a turn to its normal end, and returns what the agent said in it.
    #[track_caller]
    pub fn prompt(&mut self, session: &str, text: &str) -> String {
        let heard_before = self.heard.len();
        let prompt = json!([{ "type": "text", "text": text }]);
        let result = self.result(
            "session/prompt",
            json!({ "sessionId": session, "prompt": prompt }),
        );
        assert_eq!(result["stopReason"], "end_turn");

        let mut said = String::new();
        for message in &self.heard[heard_before..] {
            let update = &message["params"]["update"];
            if update["sessionUpdate"] == "agent_message_chunk" {
                said += update["content"]["text"].as_str().unwrap_or_default();
            }
        }
        said
    }

    /// The `toolCall` of each permission request so far.
    pub fn asked(&self) -> Vec<&Value> {
        self.heard
            .iter()
            .filter(|message| message["method"] == "session/request_permission")
            .map(|request| &request["params"]["toolCall"])
            .collect()
    }

    /// What the launcher has written to stderr so far.
    pub fn stderr(&self) -> String {
        let bytes = fs::read(self.stderr.path()).unwrap();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Ends the input, and returns the launcher's exit status.
    #[track_caller]
    pub fn end(&mut self) -> Option<i32> {
        self.wire.take_output();
        self.wait()
    }

    #[track_caller]
    pub fn wait(&mut self) -> Option<i32> {
        eventually(TIMEOUT, "the launcher has exited", || {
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
        // SIGTERM lets the launcher clean up before the test's folders are removed.
        if self.child.try_wait().unwrap().is_none() {
            kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
            self.child.wait().unwrap();
        }
    }
}
