//! The processes of one launch.
//!
//! Orphans go to launchd, so parentage loses track of a daemon. But no process can leave its sandbox, and Seatbelt
//! answers questions about any process's profile. So each launch's profile carries a mark.

use std::{
    collections::HashSet,
    ffi::{CStr, CString},
    io,
    os::fd::BorrowedFd,
    thread,
    time::Duration,
};

use acpack_format::Digest;
use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, kill_process_group, wait};

use crate::{
    policy::{Layout, Mode},
    refusal::{Code, OrRefuse, Refusal},
    sys::{self, macos},
};

/// Two names of services that do not exist. Only this launch's profile allows the first and denies the second: any
/// other treats them alike.
pub struct Mark {
    pub allowed: CString,
    denied: CString,
}

impl Mark {
    pub fn of(layout: &Layout) -> Self {
        let launch = Digest::of(layout.scratch.as_os_str().as_encoded_bytes()).hex();
        let name =
            |ending| CString::new(format!("acpack.{launch}.{ending}")).expect("it holds no NUL");
        Self {
            allowed: name("in"),
            denied: name("out"),
        }
    }

    pub fn is_on(&self, pid: Pid) -> bool {
        // In this order, a stranger that exits between the questions does not seem to have it.
        macos::may_look_up(pid, &self.denied) == Some(false)
            && macos::may_look_up(pid, &self.allowed) == Some(true)
    }
}

/// macOS has no way to adopt orphans.
pub fn adopt_orphans(_name: &CStr) -> io::Result<()> {
    Ok(())
}

pub fn fork_supervisor(
    _: Mode,
    keep: &[BorrowedFd],
    body: impl FnOnce(Result<(), Refusal>),
) -> Result<(), Refusal> {
    sys::fork(keep, || body(Ok(())))
        .map(drop)
        .or_refuse(Code::Internal, "start the supervisor")
}

/// The group is in the agent's own session, which no process outside can join.
pub fn signal_group(group: Pid, signal: Signal) {
    // It may be empty by now.
    let _ = kill_process_group(group, signal);
}

/// The processes that [`pause_tree`] has stopped.
pub struct PausedTree(Pid);

/// Stops the agent's process group.
pub fn pause_tree(agent: Pid) -> PausedTree {
    signal_group(agent, Signal::STOP);
    PausedTree(agent)
}

impl PausedTree {
    pub fn resume(self) {
        signal_group(self.0, Signal::CONT);
    }
}

fn is_descendant(pid: Pid) -> bool {
    let own = getpid();
    std::iter::successors(macos::parent(pid), |&parent| macos::parent(parent))
        .any(|parent| parent == own)
}

#[derive(PartialEq)]
enum Verdict {
    Killed,
    Stranger,
    /// Not yet born, dying, or dead.
    Unknown,
}

fn kill_if_own(pid: Pid, mark: &Mark) -> Verdict {
    if macos::parent(pid).is_none() {
        return Verdict::Unknown;
    }
    if !mark.is_on(pid) && !is_descendant(pid) {
        return Verdict::Stranger;
    }
    // A group by this id is one that it founded. Killing it whole stops a fork bomb from outrunning the search.
    signal_group(pid, Signal::KILL);
    let _ = kill_process(pid, Signal::KILL);
    Verdict::Killed
}

/// Kills all that is marked or descends from this process. Gives how many were still running.
///
/// It ends only when a listing holds nothing new and nothing has changed. So a process that forks and exits between
/// a listing and its turn does not slip away: its child is new in the next.
pub fn end_descendants(layout: &Layout) -> usize {
    let mark = Mark::of(layout);
    let mut strangers = HashSet::new();
    let mut killed = HashSet::new();
    let mut before = Vec::new();
    loop {
        let (known, others): (Vec<Pid>, Vec<Pid>) = macos::all_processes()
            .into_iter()
            .partition(|pid| strangers.contains(pid));
        let verdicts: Vec<_> = others
            .into_iter()
            .map(|pid| (pid, kill_if_own(pid, &mark)))
            .collect();
        let with = |wanted| {
            verdicts
                .iter()
                .filter(move |(_, verdict)| *verdict == wanted)
                .map(|&(pid, _)| pid)
        };
        // A listing that lacks this process has failed.
        if known.contains(&getpid()) && verdicts == before && with(Verdict::Killed).next().is_none()
        {
            while let Ok(Some(_)) = wait(WaitOptions::NOHANG) {}
            return killed.len();
        }
        killed.extend(with(Verdict::Killed));
        // Ids that have gone are forgotten, since they may come back as another's.
        strangers = known.into_iter().chain(with(Verdict::Stranger)).collect();
        before = verdicts;
        thread::sleep(Duration::from_micros(100));
    }
}
