//! Running a command to its end, and judging the result.

use std::{
    io::Write,
    process::{Command, Output, Stdio},
    thread,
    time::{Duration, Instant},
};

#[derive(Debug)]
pub struct Outcome {
    pub command: String,
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    /// Asserts success and gives stdout.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{self:#?}");
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> serde_json::Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    /// Asserts this exit status, and that stderr has `text`.
    #[track_caller]
    pub fn fails(self, code: i32, text: &str) -> Self {
        assert!(
            self.code == Some(code) && self.stderr.contains(text),
            "expected {code} and {text:?}: {self:#?}"
        );
        self
    }

    /// Asserts that the launcher refused, and that stderr has `text`.
    #[track_caller]
    pub fn refused(self, text: &str) -> Self {
        self.fails(125, text)
    }
}

pub trait Run {
    fn run_with_input(&mut self, input: impl AsRef<[u8]>) -> Outcome;

    fn run(&mut self) -> Outcome {
        self.run_with_input("")
    }
}

impl Run for Command {
    fn run_with_input(&mut self, input: impl AsRef<[u8]>) -> Outcome {
        let command = format!(
            "{:?} {:?}",
            self.get_program(),
            self.get_args().collect::<Vec<_>>()
        );
        let spawned = self
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn();
        let mut child =
            spawned.unwrap_or_else(|cause| panic!("this test cannot run here: {command}: {cause}"));
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref());
        let Output {
            status,
            stdout,
            stderr,
        } = thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input));
            child.wait_with_output().unwrap()
        });
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        Outcome {
            command,
            code: status.code(),
            stdout: text(stdout),
            stderr: text(stderr),
        }
    }
}

/// Waits for `condition`, and panics with `what` when `limit` has passed.
#[track_caller]
pub fn eventually(limit: Duration, what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(
            started.elapsed() < limit,
            "after {limit:?}, still not so: {what}"
        );
        thread::sleep(Duration::from_millis(5));
    }
}
