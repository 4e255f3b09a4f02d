//! The boundary between the launcher's shared logic and the operating system. Each platform gives these items.

mod egress;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(any(target_os = "macos", test))]
#[cfg_attr(
    not(target_os = "macos"),
    expect(unused_imports, reason = "only its own tests use it here")
)]
mod seatbelt;

#[cfg(target_os = "linux")]
use linux as this;
#[cfg(target_os = "macos")]
use macos as this;

pub use egress::Egress;
#[cfg(target_os = "linux")]
pub use linux::{self_check, shm_links, try_grants};
pub use this::{
    Cgroup, Mediator, Sandbox, UNOPENABLE, Watcher, adopt_orphans, drop_capabilities, enclose,
    end_descendants, forbid_core_dumps, fork_supervisor, pause_tree, signal_group,
    stop_and_measure, stop_crowd_outside, tune_launcher, wake_promptly,
};
