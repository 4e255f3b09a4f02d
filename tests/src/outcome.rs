//! Running a command to its end, and judging the result.

use std::{
    io::Write,
    process::{Command, Stdio},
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
    /// Asserts success and returns stdout.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{self:#?}");
        self.stdout
    }

    /// Asserts success and parses stdout.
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
        let arguments: Vec<_> = self.get_args().collect();
        let command = format!("{:?} {arguments:?}", self.get_program());
        self.stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = match self.spawn() {
            Ok(child) => child,
            Err(cause) => panic!("this test cannot run here: {command}: {cause}"),
        };
        let mut stdin = child.stdin.take().unwrap();
        let input = input.as_ref();
        // Another thread writes the input, since the child may fill its output before it reads.
        let output = thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input));
            child.wait_with_output().unwrap()
        });
        Outcome {
            command,
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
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
