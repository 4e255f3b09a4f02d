//! The memory that the agent's processes hold, with each shared page counted once.

use std::fs;

use rustix::process::Pid;

use super::tree::{Process, Tree, bytes, read, stat_field};

const STATE_FIELD: usize = 3;
const FLAGS_FIELD: usize = 9;
/// The kernel's `PF_FORKNOEXEC`.
const HAS_NOT_EXECUTED: u32 = 0x40;

/// This is quick, and never less than [`measure`].
pub fn upper_bound(tree: &Tree) -> u64 {
    let processes = tree.processes.iter();
    processes.map(|process| process.resident_bytes).sum()
}

/// This is slow, because the kernel looks at every page.
pub fn measure(tree: &Tree) -> u64 {
    let mut total = 0;
    for process in &tree.processes {
        if !borrows_parents_memory(process.pid) {
            total += share_of(process);
        }
    }
    total
}

fn share_of(process: &Process) -> u64 {
    let summary = read(process.thread, "smaps_rollup");
    if summary.is_empty() {
        // A process that is closed to this one still shows its status.
        let status = read(process.thread, "status");
        return bytes(&status, &["RssAnon", "RssShmem", "VmSwap"]);
    }
    let private = bytes(&summary, &["Pss_Anon", "SwapPss"]);
    if bytes(&summary, &["Pss_Shmem"]) == 0 {
        return private;
    }
    // That line includes the files of any tmpfs, such as the snapshot's.
    private + shared_memory(&read(process.thread, "smaps"))
}

fn shared_memory(smaps: &str) -> u64 {
    let mut total = 0;
    let mut is_shared = false;
    for line in smaps.lines() {
        let is_heading = !line.starts_with(|first: char| first.is_ascii_uppercase());
        if is_heading {
            is_shared = is_nameless_and_shared(line);
        } else if is_shared {
            total += bytes(line, &["Pss"]);
        }
    }
    total
}

/// The kernel shows anonymous and System V shared memory, and that of `memfd_create`, as deleted files too.
fn is_nameless_and_shared(heading: &str) -> bool {
    let permissions = heading.split_whitespace().nth(1).unwrap_or_default();
    let is_nameless = heading.ends_with(" (deleted)") || heading.contains(" [anon_shmem:");
    permissions.ends_with('s') && is_nameless
}

/// Between `vfork` and `exec`, a child shows all of its parent's memory as its own. The thread that started it waits
/// in state `D` meanwhile.
fn borrows_parents_memory(pid: Pid) -> bool {
    let stat = read(pid, "stat");
    let flags: Option<u32> = stat_field(&stat, FLAGS_FIELD).and_then(|flags| flags.parse().ok());
    if flags.is_none_or(|flags| flags & HAS_NOT_EXECUTED == 0) {
        return false;
    }
    let parent = stat_field(&stat, STATE_FIELD + 1).unwrap_or_default();
    let threads = fs::read_dir(format!("/proc/{parent}/task"));
    threads.into_iter().flatten().flatten().any(|thread| {
        let text = |file| fs::read_to_string(thread.path().join(file)).unwrap_or_default();
        stat_field(&text("stat"), STATE_FIELD) == Some("D")
            && text("children").split_whitespace().last() == Some(&pid.to_string())
    })
}
