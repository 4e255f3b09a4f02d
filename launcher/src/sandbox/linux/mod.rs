//! Linux: Landlock and seccomp with a supervisor, inside namespaces where the host allows them.

mod bpf;
mod calls;
mod filter;
mod grant_check;
mod landlock;
mod mediator;
mod mounts;
mod namespaces;
mod planned;
mod privileges;
mod processes;
mod refused;
mod sandbox;
pub mod shm_links;
mod umasks;
mod watch;

pub use grant_check::try_grants;
pub use mediator::{Mediator, UNOPENABLE, self_check};
pub use namespaces::{enclose, fork_supervisor};
pub use privileges::{drop_capabilities, forbid_core_dumps, tune_launcher};
pub use processes::{
    adopt_orphans, end_descendants, pause_tree, signal_group, stop_crowd_outside, wake_promptly,
};
pub use sandbox::Sandbox;
pub use watch::{Cgroup, Watcher, stop_and_measure};
