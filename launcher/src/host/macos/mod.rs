//! What differs on a macOS host.

pub mod abilities;
pub mod container;
pub mod spelling;
pub mod system;
