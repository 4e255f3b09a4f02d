//! macOS: a Seatbelt profile that is fixed before the agent starts. No call is passed to the supervisor.

mod abilities;
mod mediator;
mod paths;
mod processes;
mod sandbox;
mod system;

pub use abilities::{allows_execution, drop_privileges, modes};
pub use mediator::{Mediator, UNOPENABLE};
pub use paths::true_spelling;
pub use processes::{become_keeper, end_descendants, fork_supervisor, signal_group};
pub use sandbox::{Sandbox, enclose};
pub use system::{DEVICES, PEER_DONE, SYSTEM_FILES};

pub use crate::sys::macos::thread_count;
