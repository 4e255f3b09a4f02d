//! The guardian's threads that measure the tree at intervals, until it passes a limit.

use std::{
    collections::HashSet,
    fs, io,
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use rustix::process::Pid;

use super::{
    cgroup::Cgroup, memory, oom::OomWatch, scratch::Scratch, segments::Segments, tree::Tree,
};
use crate::{
    notice::{Notice, Notify},
    policy::{Breach, Limit, Limits, SandboxPolicy},
    sandbox::linux::processes::{stop_descendants, wake_promptly},
};

const INTERVAL: Duration = Duration::from_millis(150);
/// While no file system fills up, the folders are searched for no more than this fraction of the time.
const IDLE_SEARCH_SHARE: u32 = 1000;
/// The same for measuring the memory, but with pauses of no more than [`LONGEST_PAUSE`].
const IDLE_MEASURING_SHARE: u32 = 400;
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// The kernel's highest value, which puts the agent's processes before all others.
const OOM_SCORE_ADJUSTMENT: &str = "1000";

/// What the samples have shown so far.
pub struct Findings {
    /// The most that the tree was seen to hold.
    pub peak_memory: AtomicU64,
    pub oom: Mutex<OomWatch>,
}

impl Findings {
    pub fn oom(&self) -> MutexGuard<'_, OomWatch> {
        self.oom.lock().expect("no holder panics")
    }
}

/// The limits that `cgroup` enforces are not measured. A sample only asks whether the agent has run into one.
pub fn start(
    policy: &SandboxPolicy,
    cgroup: Option<Cgroup>,
    segments: Option<Segments>,
    findings: Arc<Findings>,
    notify: Notify,
    on_breach: impl FnOnce(Breach) + Send + 'static,
) -> io::Result<()> {
    let report = move |breach| {
        stop_descendants();
        on_breach(breach);
    };
    // Searching the folders can take seconds, so it has a thread to itself.
    let in_folders = Arc::new(AtomicU64::new(0));
    if let Some(allowed) = policy.limits.allowed(Limit::Scratch) {
        let scratch = Scratch::of(policy);
        let in_folders = in_folders.clone();
        thread::Builder::new().spawn(move || follow_folders(&scratch, allowed, &in_folders))?;
    }
    let mut sampler = Sampler {
        limits: policy.limits.clone(),
        scratch: Scratch::of(policy),
        in_folders,
        cgroup,
        segments,
        findings,
        notify,
        measured_at_bound: 0,
        adjusted: HashSet::new(),
        last_used: 0,
        last_bound: 0,
        next_measurement: Instant::now(),
    };
    thread::Builder::new().spawn(move || report(sampler.await_breach()))?;
    Ok(())
}

/// Keeps `in_folders` at the bytes that the folders hold.
fn follow_folders(scratch: &Scratch, allowed: u64, in_folders: &AtomicU64) {
    loop {
        let mut lowest_levels = scratch.fill_levels();
        let started = Instant::now();
        let used = scratch.in_folders(allowed);
        in_folders.store(used, Relaxed);
        let room = allowed.saturating_sub(used);
        // Others may free space as fast as the agent takes it, so a search is due after a time in any case.
        let due = Instant::now() + started.elapsed() * IDLE_SEARCH_SHARE;
        loop {
            thread::sleep(INTERVAL);
            let mut rise = 0;
            for (lowest, level) in lowest_levels.iter_mut().zip(scratch.fill_levels()) {
                *lowest = level.min(*lowest);
                rise = rise.max(level - *lowest);
            }
            if rise > room / 8 || Instant::now() >= due {
                break;
            }
        }
    }
}

struct Sampler {
    limits: Limits,
    scratch: Scratch,
    in_folders: Arc<AtomicU64>,
    cgroup: Option<Cgroup>,
    segments: Option<Segments>,
    findings: Arc<Findings>,
    notify: Notify,
    /// The highest upper bound at which the memory was measured.
    measured_at_bound: u64,
    /// The last measurement of the memory, and the upper bound at that time.
    last_used: u64,
    last_bound: u64,
    next_measurement: Instant,
    /// The processes that the kernel has been told to kill first when memory runs out.
    adjusted: HashSet<Pid>,
}

impl Sampler {
    fn await_breach(&mut self) -> Breach {
        wake_promptly();
        loop {
            // A sample is not taken in one instant, and can count twice what moves meanwhile. So it takes two in a row.
            if self.sample().is_err()
                && let Err(breach) = self.sample()
            {
                return breach;
            }
            thread::sleep(INTERVAL);
        }
    }

    fn sample(&mut self) -> Result<(), Breach> {
        let max_tasks = self.limits.sampled(Limit::Processes);
        let tree = Tree::list(max_tasks.unwrap_or(u64::MAX));
        self.check(Limit::Processes, tree.tasks)?;
        self.check_kernels_counts(&tree)?;
        self.adjust_oom_scores(&tree);
        self.check_memory(&tree)?;
        self.check_scratch(&tree)
    }

    fn check_kernels_counts(&self, tree: &Tree) -> Result<(), Breach> {
        // The lock is held until the notice is sent, so that the guardian's last report cannot overtake it.
        let mut oom = self.findings.oom();
        let has_new_victim = oom.has_new_victim(tree);
        // The kernel counts a breach before the kill that follows from it, so such a kill gets no notice of its own.
        if let Some(breach) = self.cgroup.as_ref().and_then(Cgroup::breach) {
            return Err(breach);
        }
        if has_new_victim {
            (self.notify)(Notice::killed_for_memory(oom.is_exact()));
        }
        Ok(())
    }

    fn check_scratch(&mut self, tree: &Tree) -> Result<(), Breach> {
        let Some(allowed) = self.limits.allowed(Limit::Scratch) else {
            return Ok(());
        };
        let elsewhere = self.scratch.elsewhere(tree);
        let mut in_folders = self.in_folders.load(Relaxed);
        if in_folders <= allowed && in_folders + elsewhere > allowed {
            // The last search may be old, since removing a file starts no new one.
            in_folders = self.scratch.in_folders(allowed);
            self.in_folders.store(in_folders, Relaxed);
        }
        self.check(Limit::Scratch, in_folders + elsewhere)
    }

    fn check(&self, limit: Limit, used: u64) -> Result<(), Breach> {
        match self.limits.sampled(limit) {
            Some(allowed) if used > allowed => Err(Breach {
                limit,
                allowed,
                used,
            }),
            _ => Ok(()),
        }
    }

    /// Measures only if the tree may be past the limit, or well past its peak.
    fn check_memory(&mut self, tree: &Tree) -> Result<(), Breach> {
        let detached = self.segments.as_mut().map_or(0, Segments::detached_bytes);
        let bound = memory::upper_bound(tree) + detached;
        let has_grown = bound > self.measured_at_bound + self.measured_at_bound / 16;
        if !has_grown && self.check(Limit::Memory, bound).is_ok() {
            return Ok(());
        }
        // Processes that share much can stay above the bound for ever. Writing to a shared page does not raise it.
        let estimate = self.last_used + bound.saturating_sub(self.last_bound);
        let started = Instant::now();
        let is_due = has_grown || started >= self.next_measurement;
        if !is_due && self.check(Limit::Memory, estimate).is_ok() {
            return Ok(());
        }
        let used = memory::measure(tree) + detached;
        self.next_measurement =
            started + LONGEST_PAUSE.min(started.elapsed() * IDLE_MEASURING_SHARE);
        self.measured_at_bound = self.measured_at_bound.max(bound);
        self.last_used = used;
        self.last_bound = bound;
        self.findings.peak_memory.fetch_max(used, Relaxed);
        self.check(Limit::Memory, used)
    }

    /// A child inherits the value, so it has it even before a sample finds it.
    fn adjust_oom_scores(&mut self, tree: &Tree) {
        let adjust = |pid| fs::write(format!("/proc/{pid}/oom_score_adj"), OOM_SCORE_ADJUSTMENT);
        let pids = tree.processes.iter().map(|process| process.pid);
        self.adjusted = pids
            .filter(|pid| self.adjusted.contains(pid) || adjust(*pid).is_ok())
            .collect();
    }
}
