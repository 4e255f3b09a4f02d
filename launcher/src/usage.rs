//! What a launch has used of the machine.

use nix::sys::{
    resource::{UsageWho, getrusage},
    time::TimeValLike,
};
use serde::{Deserialize, Serialize};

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
