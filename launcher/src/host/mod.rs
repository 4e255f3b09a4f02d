//! All that is read from the machine: paths, toolchains, the kernel's abilities and the environment.

pub mod file_grants;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
pub mod macos;
pub mod place;
pub mod toolchains;

#[cfg(target_os = "linux")]
use linux as os;
#[cfg(target_os = "macos")]
use macos as os;

pub use os::{
    abilities::{allows_execution, modes},
    system::{DEVICES, SYSTEM_FILES},
};
