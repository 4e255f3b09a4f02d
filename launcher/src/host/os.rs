//! The modules of the system that this launcher is built for.

#[cfg(target_os = "linux")]
pub use super::linux::{abilities, spelling, system};
#[cfg(target_os = "macos")]
pub use super::macos::{abilities, spelling, system};
