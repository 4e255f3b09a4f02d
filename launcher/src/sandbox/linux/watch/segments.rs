//! The agent's System V shared memory that none of its processes has attached, and that `/proc/PID` therefore lacks.

use std::{
    fs::File,
    io::{self, Seek},
};

use crate::{policy::Mode, sandbox::linux::processes::children};

/// Columns of the list, counted from 0.
const CREATOR: usize = 4;
const ATTACHMENTS: usize = 6;
const RESIDENT_BYTES: usize = 14;
const SWAPPED_BYTES: usize = 15;

pub struct Segments {
    /// `/proc/sysvipc/shm`, which shows the IPC namespace of the process that opened it.
    list: File,
    /// Without a namespace, the list is the host's. The supervisor then makes each segment, and keeps it attached.
    is_hosts: bool,
    /// Empty if it has already exited.
    supervisor: String,
}

impl Segments {
    /// The supervisor has opened `list`.
    pub fn new(list: File, mode: Mode) -> Self {
        let supervisor = children("self").pop().map(|pid| pid.to_string());
        Self {
            list,
            is_hosts: !mode.has_namespaces(),
            supervisor: supervisor.unwrap_or_default(),
        }
    }

    pub fn detached_bytes(&mut self) -> u64 {
        let text = self.read().unwrap_or_default();
        let mut total = 0;
        for line in text.lines().skip(1) {
            let columns: Vec<&str> = line.split_whitespace().collect();
            let is_detached = if self.is_hosts {
                columns[CREATOR] == self.supervisor && columns[ATTACHMENTS] == "1"
            } else {
                columns[ATTACHMENTS] == "0"
            };
            if is_detached {
                total += columns[RESIDENT_BYTES].parse().unwrap_or(0);
                total += columns[SWAPPED_BYTES].parse().unwrap_or(0);
            }
        }
        total
    }

    fn read(&mut self) -> io::Result<String> {
        self.list.rewind()?;
        io::read_to_string(&self.list)
    }
}
