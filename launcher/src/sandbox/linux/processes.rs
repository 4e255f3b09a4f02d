//! The tree of processes beneath this one.
//!
//! The guardian and the supervisor adopt orphans, so whatever the agent starts stays their descendant. A signal goes
//! only to a child that is not yet reaped, whose id cannot be reused, or through a pidfd.

use std::{collections::HashSet, ffi::CStr, fs, io, os::fd::OwnedFd, thread, time::Duration};

use rustix::{
    io::Errno,
    process::{
        Pid, PidfdFlags, Signal, WaitOptions, getpgid, getpid, kill_process, kill_process_group,
        pidfd_open, pidfd_send_signal, set_child_subreaper, wait,
    },
};

use crate::{
    host::proc_files::{parse_pid, status_field},
    policy::Layout,
    sys,
};

/// A process that is forking as it is told to stop gets its child within this time.
const FORK_GRACE: Duration = Duration::from_millis(10);
const MAX_PAUSE_ROUNDS: usize = 100;
/// More processes than this are a crowd.
const CROWD: usize = 64;
/// How many pidfds are open at once. With few, the table of descriptors need not grow, which is slow among threads.
const PIDFD_BATCH: usize = 48;
const SHORTEST_PAUSE: Duration = Duration::from_micros(100);
const LONGEST_PAUSE: Duration = Duration::from_millis(2);

/// Makes this process the parent of every orphan beneath it. Its own name keeps it from `pkill launcher`.
pub fn adopt_orphans(name: &CStr) -> io::Result<()> {
    rustix::thread::set_name(name)?;
    Ok(set_child_subreaper(Some(getpid()))?)
}

/// `parent` is a name in `/proc`: a process id, or `self`.
pub fn children(parent: &str) -> Vec<Pid> {
    let mut children = Vec::new();
    // A process or a thread that has exited meanwhile has none.
    let Ok(threads) = fs::read_dir(format!("/proc/{parent}/task")) else {
        return children;
    };
    for thread in threads.flatten() {
        let list = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
        children.extend(list.split_whitespace().filter_map(parse_pid));
    }
    children
}

pub fn descendants() -> Vec<Pid> {
    let mut found = children("self");
    let mut searched = 0;
    while let Some(parent) = found.get(searched) {
        found.extend(children(&parent.to_string()));
        searched += 1;
    }
    found
}

/// Whether a signal is waiting that this very thread will handle once its call has returned.
pub fn has_signal_to_handle(thread: Pid) -> bool {
    let set = |field| {
        status_field(thread, field)
            .and_then(|set| u64::from_str_radix(&set, 16).ok())
            .unwrap_or(0)
    };
    let mut pending = set("SigPnd");
    // A signal to the whole process may go to any of its threads.
    if status_field(thread, "Threads").is_some_and(|count| count == "1") {
        pending |= set("ShdPnd");
    }
    pending & !set("SigBlk") != 0
}

pub fn status_pid(pid: Pid, field: &str) -> Option<Pid> {
    parse_pid(&status_field(pid, field)?)
}

/// `pid` may be a thread's id.
pub fn is_descendant(pid: Pid) -> bool {
    let own = getpid();
    std::iter::successors(status_pid(pid, "PPid"), |&parent| {
        status_pid(parent, "PPid")
    })
    .any(|parent| parent == own)
}

/// The pidfd is taken first, so the signal reaches the process that was checked, or none.
pub fn signal_descendant(pid: Pid, signal: Signal) -> Result<(), Errno> {
    let process = pidfd_open(pid, PidfdFlags::empty())?;
    if is_descendant(pid) {
        pidfd_send_signal(process, signal)
    } else {
        Err(Errno::PERM)
    }
}

pub fn group_members(group: Pid) -> Vec<Pid> {
    descendants()
        .into_iter()
        .filter(|&pid| getpgid(Some(pid)) == Ok(group))
        .collect()
}

pub fn signal_group(group: Pid, signal: Signal) {
    for member in group_members(group) {
        // It may have exited since.
        let _ = signal_descendant(member, signal);
    }
}

/// The processes that [`pause_tree`] has stopped, each before its children.
pub struct PausedTree(Vec<Pid>);

/// Stops every descendant that runs. A parent stops first and continues last, so that a shell sees no job stop.
pub fn pause_tree(_agent: Pid) -> PausedTree {
    let mut seen = HashSet::new();
    let mut stopped = Vec::new();
    for _ in 0..MAX_PAUSE_ROUNDS {
        let mut found = descendants();
        found.retain(|&pid| seen.insert(pid));
        if found.is_empty() {
            break;
        }
        for pid in found {
            let is_stopped = status_field(pid, "State").is_some_and(|state| state.starts_with('T'));
            if !is_stopped && signal_descendant(pid, Signal::STOP).is_ok() {
                stopped.push(pid);
            }
        }
        thread::sleep(FORK_GRACE);
    }
    PausedTree(stopped)
}

impl PausedTree {
    pub fn resume(self) {
        for &pid in self.0.iter().rev() {
            // It may have been killed since.
            let _ = signal_descendant(pid, Signal::CONT);
        }
    }
}

/// Stops every descendant for good, and gives them, each before its children.
pub fn stop_descendants() -> Vec<Pid> {
    stop_descendants_outside(None)
}

/// A crowd of busy processes leaves no CPU for the agent to end in, or for the guardian to kill it on time. So in
/// a crowd, those that are not asked to end with `group` are stopped until they are killed.
pub fn stop_crowd_outside(group: Pid) {
    let mut found = children("self");
    let mut searched = 0;
    while found.len() <= CROWD {
        let Some(parent) = found.get(searched) else {
            return;
        };
        found.extend(children(&parent.to_string()));
        searched += 1;
    }
    stop_descendants_outside(Some(group));
}

/// Among hundreds of busy processes, this one gets a few milliseconds of CPU each second. So it stops all of a
/// process's children before it reads anything about them, and waits for none.
fn stop_descendants_outside(spared_group: Option<Pid>) -> Vec<Pid> {
    let stop = |pid, process: OwnedFd| {
        if spared_group.is_none_or(|group| getpgid(Some(pid)) != Ok(group)) {
            // It may have exited since.
            let _ = pidfd_send_signal(process, Signal::STOP);
        }
    };
    let mut family = HashSet::from([getpid()]);
    let mut found = visit_children(getpid(), &family, stop);
    let mut searched = 0;
    while let Some(&parent) = found.get(searched) {
        if family.insert(parent) {
            found.extend(visit_children(parent, &family, stop));
        }
        searched += 1;
    }
    found
}

/// Calls `visit` with each child's id and pidfd, and gives the ids. `parent` is this process, or must still be a child
/// of one in `family`.
fn visit_children(parent: Pid, family: &HashSet<Pid>, visit: impl Fn(Pid, OwnedFd)) -> Vec<Pid> {
    let name = parent.to_string();
    let listed = children(&name);
    let mut visited = Vec::new();
    for batch in listed.chunks(PIDFD_BATCH) {
        // The pidfds are taken first, so a signal reaches a process that was checked, or none.
        let open = |&pid| Some((pid, pidfd_open(pid, PidfdFlags::empty()).ok()?));
        let opened: Vec<_> = batch.iter().filter_map(open).collect();
        let confirmed = children(&name);
        let is_unchanged = confirmed == listed;
        let is_own = parent == getpid()
            || status_pid(parent, "PPid").is_some_and(|above| family.contains(&above));
        for (pid, process) in opened {
            if is_own && (is_unchanged || confirmed.contains(&pid)) {
                visit(pid, process);
                visited.push(pid);
            }
        }
    }
    visited
}

/// Kills all the generations at once, the youngest first, so that none is handed to another parent meanwhile.
fn kill_descendants() {
    let stopped = stop_descendants();
    let mut family: HashSet<Pid> = stopped.iter().copied().collect();
    family.insert(getpid());
    for &parent in stopped.iter().rev() {
        visit_children(parent, &family, |_, process| {
            let _ = pidfd_send_signal(process, Signal::KILL);
        });
    }
}

/// Kills and reaps until no child is left, each death handing this process the next generation. Gives how many
/// were still running. No other thread may be reaping.
pub fn end_descendants(_: &Layout) -> usize {
    let mut killed = 0;
    let mut pause = SHORTEST_PAUSE;
    let mut is_first_round = true;
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some((_, ended))) => {
                killed += usize::from(ended.terminating_signal() == Some(Signal::KILL.as_raw()));
                pause = SHORTEST_PAUSE;
            }
            Ok(None) => {
                if is_first_round {
                    kill_descendants();
                    is_first_round = false;
                }
                for child in children("self") {
                    // A group's id is its founder's, so if there is one by this id it is the child's. Killing it
                    // whole stops a fork bomb from outrunning this loop.
                    let _ = kill_process_group(child, Signal::KILL);
                    let _ = kill_process(child, Signal::KILL);
                }
                // Not a blocking `wait`: a dead child that an orphan traces is reported only once that one is killed too.
                thread::sleep(pause);
                pause = LONGEST_PAUSE.min(pause * 2);
            }
            Err(_no_children) => return killed,
        }
    }
}

/// For a thread that ends the agent, and so must not wait its turn behind it. It works without this, only later.
pub fn wake_promptly() {
    let _ = sys::linux::shorten_time_slice();
}
