//! The boundary between the launcher's shared logic and the operating system. Each platform gives these items.

#[cfg(target_os = "linux")]
mod linux;

#[cfg(target_os = "linux")]
use linux as this;

pub use this::{
    DEVICES, Mediator, SYSTEM_FILES, Sandbox, allows_execution, become_keeper, drop_privileges, enclose,
    end_descendants, fork_supervisor, modes, signal_group, thread_count,
};
