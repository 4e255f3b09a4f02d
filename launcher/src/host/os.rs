//! The modules of the system that this launcher is built for.

#[cfg(target_os = "linux")]
pub use super::linux::{abilities, container, spelling, system};
#[cfg(target_os = "macos")]
pub use super::macos::{abilities, container, spelling, system};
