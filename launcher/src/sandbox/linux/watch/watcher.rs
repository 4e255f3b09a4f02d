//! All that the guardian keeps in order to watch the agent's tree.

use std::{
    fs::File,
    io,
    sync::{Arc, Mutex, atomic::Ordering::Relaxed},
};

use acpack_format::scratch::Scratch;
use rustix::process::Pid;

use super::{
    cgroup::Cgroup,
    oom::OomWatch,
    sampling::{self, Findings},
    segments::Segments,
};
use crate::{
    notice::Notify,
    policy::{Breach, Limits, SandboxPolicy},
    usage::{Tally, Usage},
};

pub struct Watcher {
    findings: Arc<Findings>,
    cgroup: Option<Cgroup>,
    cgroup_lock: Option<Scratch>,
}

impl Watcher {
    pub fn open() -> Self {
        let findings = Findings {
            peak_memory: 0.into(),
            oom: Mutex::new(OomWatch::open()),
        };
        Self {
            findings: Arc::new(findings),
            cgroup: None,
            cgroup_lock: None,
        }
    }

    /// Gives the agent's waiting process a cgroup with these limits, if one is delegated.
    pub fn contain(&mut self, limits: &Limits, launcher: Pid) -> Option<Cgroup> {
        let (cgroup, lock) = Cgroup::create(limits, launcher)?;
        self.findings.oom().follow_cgroup(cgroup.memory_events());
        self.cgroup = Some(cgroup);
        self.cgroup_lock = Some(lock);
        self.cgroup.clone()
    }

    /// Watches for as long as this process lives. Once a limit is passed, the tree is stopped and `on_breach` is called.
    pub fn start(
        &self,
        policy: &SandboxPolicy,
        segment_list: Option<File>,
        notify: Notify,
        on_breach: impl FnOnce(Breach) + Send + 'static,
    ) -> io::Result<()> {
        let findings = self.findings.clone();
        let segments = segment_list.map(|list| Segments::new(list, policy.mode));
        sampling::start(
            policy,
            self.cgroup.clone(),
            segments,
            findings,
            notify,
            on_breach,
        )
    }

    /// Call it once the tree is dead. It gives what the watch has found, which is only a part of the usage.
    pub fn finish(self) -> Tally {
        let tally = Tally {
            usage: Usage {
                cpu_ms: 0,
                peak_memory_bytes: self.findings.peak_memory.load(Relaxed),
            },
            // An agent that the kernel has refused something may well end before the next sample.
            breach: self.cgroup.as_ref().and_then(Cgroup::breach),
            oom_kills: self.findings.oom().total(),
        };
        if let Some(cgroup) = &self.cgroup {
            cgroup.remove();
        }
        tally
    }
}
