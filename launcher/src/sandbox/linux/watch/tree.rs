//! The agent's processes, as `/proc` shows them to the guardian.

use std::fs;

use rustix::process::Pid;

pub use crate::host::proc_files::read;
use crate::{
    host::proc_files::{field, parse_pid},
    sandbox::linux::processes::children,
};

/// The processes at one moment, without the supervisor.
pub struct Tree {
    pub processes: Vec<Process>,
    /// The processes and their threads, which is what fills a process table.
    pub tasks: u64,
}

pub struct Process {
    pub pid: Pid,
    /// A thread through which `/proc` shows its memory and files.
    pub thread: Pid,
    /// What it has in memory or in swap, other than files on disk. Pages that it shares count in full.
    pub resident_bytes: u64,
}

impl Tree {
    /// The search ends past `max_tasks`, so that a fork bomb cannot keep it going.
    pub fn list(max_tasks: u64) -> Self {
        let mut tree = Self {
            processes: Vec::new(),
            tasks: 0,
        };
        let mut waiting = Vec::new();
        for supervisor in children("self") {
            waiting.extend(children(&supervisor.to_string()));
        }
        while let Some(pid) = waiting.pop() {
            let mut thread = pid;
            let mut status = read(pid, "status");
            tree.tasks += number(&status, "Threads");
            // The first thread can exit before the others, and then shows no memory.
            if status.contains("\nState:\tZ") {
                thread = last_thread(pid).unwrap_or(pid);
                status = read(thread, "status");
            }
            let resident_bytes = bytes(&status, &["RssAnon", "RssShmem", "VmSwap"]);
            tree.processes.push(Process {
                pid,
                thread,
                resident_bytes,
            });
            if tree.tasks > max_tasks {
                break;
            }
            waiting.extend(children(&pid.to_string()));
        }
        tree
    }
}

fn last_thread(pid: Pid) -> Option<Pid> {
    let entry = fs::read_dir(format!("/proc/{pid}/task")).ok()?.last()?;
    parse_pid(entry.ok()?.file_name().to_str()?)
}

/// The number on the line that begins with `name` and a colon, or 0.
pub fn number(text: &str, name: &str) -> u64 {
    let word = field(text, name).and_then(|value| value.split_whitespace().next());
    word.and_then(|word| word.parse().ok()).unwrap_or(0)
}

/// The sum of the named lines, which count kibibytes.
pub fn bytes(text: &str, names: &[&str]) -> u64 {
    names.iter().map(|name| number(text, name) * 1024).sum()
}

/// A field of a `stat` file, by its number in proc(5). The second is the name, which may hold spaces.
pub fn stat_field(stat: &str, number: usize) -> Option<&str> {
    let (_, after_name) = stat.rsplit_once(')')?;
    after_name.split_whitespace().nth(number - 3)
}
