//! What a launch has used of the machine.

use nix::sys::{
    resource::{UsageWho, getrusage},
    time::TimeValLike,
};
use serde::{Deserialize, Serialize};

use crate::policy::Breach;

/// The unit of `ru_maxrss`.
const RSS_UNIT: u64 = if cfg!(target_os = "macos") { 1 } else { 1024 };

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Usage {
    pub cpu_ms: u64,
    pub peak_memory_bytes: u64,
}

impl Usage {
    /// That of the children that this process has reaped, and of all that those reaped.
    pub fn of_children() -> Self {
        let usage = getrusage(UsageWho::RUSAGE_CHILDREN).expect("the arguments are valid");
        let time = usage.user_time() + usage.system_time();
        Self {
            cpu_ms: time.num_milliseconds().unsigned_abs(),
            peak_memory_bytes: usage.max_rss().unsigned_abs() * RSS_UNIT,
        }
    }

    /// The better of two accounts of one tree, each of which may miss a part.
    pub fn max(self, other: Self) -> Self {
        Self {
            cpu_ms: self.cpu_ms.max(other.cpu_ms),
            peak_memory_bytes: self.peak_memory_bytes.max(other.peak_memory_bytes),
        }
    }
}

/// The processes that the kernel has killed for want of memory during the launch.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct OomKills {
    /// Whoever they belonged to.
    pub on_host: Option<u64>,
    /// Those that may have been the agent's.
    pub nearby: u64,
    /// Whether all of those were, because the agent had a cgroup of its own.
    pub is_exact: bool,
    /// Whether one came too late for a notice, or with no sampling to notice it.
    pub has_unreported: bool,
}

/// What the guardian knows once the tree is dead.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Tally {
    pub usage: Usage,
    /// The limit that the tree has passed.
    pub breach: Option<Breach>,
    pub oom_kills: OomKills,
}
