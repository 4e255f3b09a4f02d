//! Measuring the agent's tree from the guardian, to hold it to its limits and to report what it used.

mod memory;
mod sampling;
mod scratch;
mod tree;
mod usage;

pub use sampling::watch_limits;
pub use usage::{oom_kills, stop_and_measure};
