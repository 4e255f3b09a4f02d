//! Measuring the agent's tree from the guardian, to hold it to its limits and to report what it used.

mod cgroup;
mod delegation;
mod memory;
mod oom;
mod sampling;
mod scratch;
mod segments;
mod tree;
mod usage;
mod watcher;

pub use cgroup::Cgroup;
pub use usage::stop_and_measure;
pub use watcher::Watcher;
