//! The umask of another thread, which the guard needs for every file that it creates.

use std::{cell::RefCell, collections::HashMap, fs::File, io, os::unix::fs::FileExt};

use rustix::{io::Errno, process::Pid};

/// Enough for a program that writes from a pool of threads.
const MAX_KEPT: usize = 16;

thread_local! {
    /// Opening `/proc/PID/status` costs half as much as reading it. An open one stays with its thread, and fails once
    /// that has gone, even if another has got its id.
    static STATUS_FILES: RefCell<HashMap<Pid, File>> = RefCell::default();
}

pub fn umask_of(thread: Pid) -> io::Result<u32> {
    STATUS_FILES.with_borrow_mut(|kept| {
        if let Some(status) = kept.get(&thread)
            && let Ok(umask) = read_umask(status)
        {
            return Ok(umask);
        }
        if kept.len() == MAX_KEPT {
            kept.clear();
        }
        let status = File::open(format!("/proc/{thread}/status"))?;
        let umask = read_umask(&status)?;
        kept.insert(thread, status);
        Ok(umask)
    })
}

/// The kernel writes the text afresh for each read from the start. The umask is on its second line.
fn read_umask(status: &File) -> io::Result<u32> {
    let mut start = [0; 128];
    let length = status.read_at(&mut start, 0)?;
    let start = String::from_utf8_lossy(&start[..length]);
    let digits = start.lines().find_map(|line| line.strip_prefix("Umask:\t"));
    digits
        .and_then(|digits| u32::from_str_radix(digits, 8).ok())
        .ok_or_else(|| Errno::SRCH.into())
}
