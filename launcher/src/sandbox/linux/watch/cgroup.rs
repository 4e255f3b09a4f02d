//! The agent's own cgroup, in which the kernel holds it to its limits on memory and processes.
//!
//! The agent cannot leave or change it: no option makes `/sys` writable, and the filter refuses `clone3`.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use acpack_format::scratch::{self, Scratch};
use rustix::process::{Pid, getpid};
use serde::{Deserialize, Serialize};

use super::{
    delegation::{self, Delegation, members},
    oom::read_counter,
    tree::Tree,
};
use crate::{
    policy::{Breach, Limit, Limits},
    sandbox::linux::processes::descendants,
};

/// The child into which the launcher's own processes move, when the delegated cgroup is the one that they are in.
const LAUNCHERS_CGROUP: &str = "acpack.launcher";
/// How long killed processes get to leave a cgroup. After that, it is left for the next launch to remove.
const EMPTYING_TIME: Duration = Duration::from_secs(1);

#[derive(Clone, Serialize, Deserialize)]
pub struct Cgroup {
    folder: PathBuf,
    limits: Limits,
    /// The delegated cgroup, if the launcher's processes have moved out of it.
    vacated: Option<PathBuf>,
}

impl Cgroup {
    /// Runs in the guardian, while the agent's process waits to execute. Moves that process into a new cgroup, or leaves
    /// all as it was. The second value keeps other launches from taking the cgroup for abandoned.
    pub fn create(limits: &Limits, launcher: Pid) -> Option<(Self, Scratch)> {
        let mut launch = descendants();
        launch.extend([getpid(), launcher]);
        let (parent, vacated) = match delegation::find(&launch)? {
            Delegation::Own(own) => (own.clone(), Some(own)),
            Delegation::Parent(parent) => (parent, None),
        };
        sweep(&parent);
        let lock = Scratch::create(&parent).ok()?;
        let cgroup = Self {
            folder: lock.path().to_owned(),
            limits: limits.clone(),
            vacated,
        };
        if cgroup.set_up(&launch).is_err() {
            cgroup.remove();
            return None;
        }
        Some((cgroup, lock))
    }

    fn set_up(&self, launch: &[Pid]) -> io::Result<()> {
        if let Some(delegated) = &self.vacated {
            vacate(delegated, launch)?;
        }
        if let Some(bytes) = self.limits.allowed(Limit::Memory) {
            write(&self.folder, "memory.max", bytes)?;
            // The agent would otherwise go on in swap. A kernel without swap has no such file.
            if self.folder.join("memory.swap.max").exists() {
                write(&self.folder, "memory.swap.max", 0)?;
            }
        }
        if let Some(count) = self.limits.allowed(Limit::Processes) {
            write(&self.folder, "pids.max", count)?;
        }
        // This comes last, so that a cgroup that could not be set up is empty when it is removed.
        match &Tree::list(u64::MAX).processes[..] {
            [agent] => write(&self.folder, "cgroup.procs", agent.pid),
            _ => Err(io::ErrorKind::NotFound.into()),
        }
    }

    /// The file that counts the agent's processes that the kernel has killed for memory.
    pub fn memory_events(&self) -> PathBuf {
        self.folder.join("memory.events")
    }

    /// The limit at which the kernel has refused the agent something, if there is one.
    pub fn breach(&self) -> Option<Breach> {
        let limit = if has_counted(&self.memory_events(), "oom") {
            Limit::Memory
        } else if self.has_run_out_of_processes() {
            Limit::Processes
        } else {
            return None;
        };
        let allowed = self.limits.allowed(limit)?;
        Some(Breach {
            limit,
            allowed,
            used: allowed,
        })
    }

    fn has_run_out_of_processes(&self) -> bool {
        if !has_counted(&self.folder.join("pids.events"), "max") {
            return false;
        }
        // Older kernels also count a fork that failed at the limit of a cgroup above. Before 6.1 there is no peak.
        let peak = fs::read_to_string(self.folder.join("pids.peak")).unwrap_or_default();
        let peak: u64 = peak.trim().parse().unwrap_or(u64::MAX);
        peak >= self.limits.allowed(Limit::Processes).unwrap_or(0)
    }

    /// Kills what is left in the cgroup, and undoes all that [`Self::create`] did. A second call does nothing.
    pub fn remove(&self) {
        kill_and_remove(&self.folder);
        if let Some(delegated) = &self.vacated {
            // If this fails, the rest goes when the delegated cgroup does.
            let _ = move_back(delegated);
        }
    }
}

/// Whether the counter `name` in a file of events is above zero.
fn has_counted(events: &Path, name: &str) -> bool {
    read_counter(events, name).is_some_and(|count| count > 0)
}

fn vacate(delegated: &Path, launch: &[Pid]) -> io::Result<()> {
    let child = delegated.join(LAUNCHERS_CGROUP);
    fs::create_dir(&child)?;
    for pid in launch {
        write(&child, "cgroup.procs", pid)?;
    }
    write(delegated, "cgroup.subtree_control", "+memory +pids")
}

fn move_back(delegated: &Path) -> io::Result<()> {
    let child = delegated.join(LAUNCHERS_CGROUP);
    if !child.exists() {
        return Ok(());
    }
    write(delegated, "cgroup.subtree_control", "-memory -pids")?;
    for pid in members(&child) {
        // It may have exited since.
        let _ = write(delegated, "cgroup.procs", pid);
    }
    remove_once_empty(&child);
    Ok(())
}

/// Removes the cgroups of launches whose launcher and guardian were both killed.
fn sweep(parent: &Path) {
    for (abandoned, _lock) in scratch::abandoned(parent) {
        kill_and_remove(&abandoned);
    }
}

fn kill_and_remove(cgroup: &Path) {
    // It may have been removed already.
    let _ = write(cgroup, "cgroup.kill", 1);
    remove_once_empty(cgroup);
}

fn remove_once_empty(cgroup: &Path) {
    let started = Instant::now();
    while let Err(cause) = fs::remove_dir(cgroup)
        && cause.kind() == io::ErrorKind::ResourceBusy
        && started.elapsed() < EMPTYING_TIME
    {
        thread::sleep(Duration::from_millis(2));
    }
}

fn write(cgroup: &Path, file: &str, value: impl ToString) -> io::Result<()> {
    let mut file = File::options().write(true).open(cgroup.join(file))?;
    file.write_all(value.to_string().as_bytes())
}
