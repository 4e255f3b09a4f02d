//! All of the launcher's `unsafe`: system calls that no library wraps safely.

#![allow(unsafe_code)]

pub mod blocking;
mod descriptors;
mod fork;
pub mod job;
#[cfg(target_os = "linux")]
pub mod linux;
#[cfg(target_os = "macos")]
pub mod macos;
mod result;
#[cfg(target_os = "linux")]
pub mod segment;
pub mod signals;
pub mod tcp;

pub use descriptors::adopt_inherited;
#[cfg(target_os = "linux")]
pub use fork::fork_into;
pub use fork::{exit, fork};
#[cfg(target_os = "linux")]
pub use linux::{PEER_CLOSED, own_executable};
#[cfg(target_os = "macos")]
pub use macos::{PEER_CLOSED, own_executable};
