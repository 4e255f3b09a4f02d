//! macOS: a Seatbelt profile that is fixed before the agent starts. No call is passed to the supervisor.

mod mediator;
mod privileges;
mod processes;
mod sandbox;
mod watch;

pub use mediator::{Mediator, UNOPENABLE};
pub use privileges::{drop_capabilities, forbid_core_dumps, tune_launcher};
pub use processes::{adopt_orphans, end_descendants, fork_supervisor, pause_tree, signal_group};
pub use sandbox::{Sandbox, enclose};
pub use watch::{Cgroup, Watcher, stop_and_measure, stop_crowd_outside, wake_promptly};
