//! The text files of a process in `/proc`.

use std::fs;

use rustix::process::Pid;

/// A file in `/proc/PID`. It is empty if the process has gone, or is closed to this one.
pub fn read(pid: Pid, file: &str) -> String {
    let content = fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
    String::from_utf8_lossy(&content).into_owned()
}

/// The rest of the line that begins with `name` and a colon.
pub fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let value = text
        .lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?;
    Some(value.trim())
}

/// A field of `/proc/PID/status`. The name of a process is escaped there, so it cannot forge a line.
pub fn status_field(pid: Pid, name: &str) -> Option<String> {
    field(&read(pid, "status"), name).map(str::to_owned)
}

pub fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok()?)
}
