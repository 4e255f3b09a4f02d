//! All that is read from the machine: paths, toolchains, the kernel's abilities and the environment.

mod facts;
mod file_grants;
mod git_files;
pub mod harmless_settings;
mod installation;
mod instructions;
mod kinds;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
pub mod macos;
mod os;
pub mod paths;
mod repository;
mod settings_files;
mod skills;
mod sockets;
mod tool_settings;
mod toolchains;

pub use facts::{gather, gather_for_trial, state_folder};
pub use file_grants::FileGrants;
#[cfg(target_os = "linux")]
pub use linux::{abilities::ptrace_scope, proc_files};
pub use os::{
    abilities::{allows_execution, kernel_caveat, modes},
    system::TEMPORARY_FOLDERS,
};
pub use repository::{folders_with_git_rules, git_settings};
pub use settings_files::{default_settings_file, settings_files};
