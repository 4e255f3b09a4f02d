//! Noticing that the kernel has killed a process for want of memory. It tells nobody, and only counts.

use std::{
    fs, mem,
    path::{Path, PathBuf},
};

use rustix::process::{Pid, Signal};

use super::{delegation::own_cgroup, tree::Tree};
use crate::{host::proc_files::status_field, usage::OomKills};

/// The number that follows `name` in a file of lines such as `oom_kill 2`.
pub fn read_counter(file: &Path, name: &str) -> Option<u64> {
    let text = fs::read_to_string(file).ok()?;
    let mut lines = text.lines();
    let count = lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(' '))?;
    count.parse().ok()
}

#[derive(Clone)]
struct Counter {
    file: PathBuf,
    at_start: u64,
}

impl Counter {
    fn open(file: PathBuf) -> Option<Self> {
        let at_start = read_counter(&file, "oom_kill")?;
        Some(Self { file, at_start })
    }

    fn kills(&self) -> u64 {
        let now = read_counter(&self.file, "oom_kill").unwrap_or(0);
        now.saturating_sub(self.at_start)
    }
}

pub struct OomWatch {
    host: Option<Counter>,
    /// That of the smallest known group of processes that holds the agent's.
    nearest: Option<Counter>,
    /// Whether that group holds nothing else.
    is_exact: bool,
    /// The count, and the agent's processes, at the last look.
    last_kills: u64,
    last_processes: Vec<Pid>,
}

impl OomWatch {
    pub fn open() -> Self {
        let host = Counter::open("/proc/vmstat".into());
        let own = own_cgroup().and_then(|cgroup| Counter::open(cgroup.join("memory.events")));
        Self {
            nearest: own.or_else(|| host.clone()),
            host,
            is_exact: false,
            last_kills: 0,
            last_processes: Vec::new(),
        }
    }

    /// Goes by the `memory.events` of the agent's own cgroup from now on.
    pub fn follow_cgroup(&mut self, memory_events: PathBuf) {
        self.nearest = Counter::open(memory_events);
        self.is_exact = true;
    }

    pub fn is_exact(&self) -> bool {
        self.is_exact
    }

    /// Whether a process that is, or may be, the agent's has been killed since the last look.
    pub fn has_new_victim(&mut self, tree: &Tree) -> bool {
        let kills = self.nearest_kills();
        let has_risen = kills > self.last_kills;
        self.last_kills = kills;
        let current = tree.processes.iter().map(|process| process.pid).collect();
        let earlier = mem::replace(&mut self.last_processes, current);
        let mut candidates = earlier
            .into_iter()
            .chain(self.last_processes.iter().copied());
        has_risen && (self.is_exact || candidates.any(is_gone_or_killed))
    }

    pub fn total(&self) -> OomKills {
        let on_host = self.host.as_ref().map(Counter::kills);
        let nearby = match on_host {
            Some(0) => 0,
            _ => self.nearest_kills(),
        };
        OomKills {
            on_host,
            nearby,
            is_exact: self.is_exact,
            has_unreported: nearby > self.last_kills,
        }
    }

    fn nearest_kills(&self) -> u64 {
        self.nearest.as_ref().map_or(0, Counter::kills)
    }
}

/// SIGKILL shows as pending for as long as the process takes to die and to be reaped.
fn is_gone_or_killed(pid: Pid) -> bool {
    let Some(pending) = status_field(pid, "ShdPnd") else {
        return true;
    };
    let pending = u64::from_str_radix(&pending, 16).unwrap_or(0);
    pending & (1 << (Signal::KILL.as_raw() - 1)) != 0
}
