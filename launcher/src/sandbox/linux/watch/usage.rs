//! What a tree that is about to be killed has used.

use rustix::param::clock_ticks_per_second;

use super::tree::{bytes, read, stat_field};
use crate::{sandbox::linux::processes::stop_descendants, usage::Usage};

/// The time in user and kernel mode, of the process and of the children that it has reaped.
const TIME_FIELDS: [usize; 4] = [14, 15, 16, 17];

/// Stops every descendant, and gives their usage. What dies with its PID namespace is not added to any parent's.
pub fn stop_and_measure() -> Usage {
    let mut ticks = 0;
    let mut peak_memory_bytes = 0;
    let stopped = stop_descendants();
    // A supervisor that is alone is reaped with all that it has gathered.
    if stopped.len() > 1 {
        for pid in stopped {
            let stat = read(pid, "stat");
            for field in TIME_FIELDS {
                let text = stat_field(&stat, field).unwrap_or_default();
                ticks += text.parse().unwrap_or(0);
            }
            peak_memory_bytes = peak_memory_bytes.max(bytes(&read(pid, "status"), &["VmHWM"]));
        }
    }
    Usage {
        cpu_ms: ticks * 1000 / clock_ticks_per_second(),
        peak_memory_bytes,
    }
}
