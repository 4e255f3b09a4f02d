//! What differs on a macOS host.

pub mod abilities;
pub mod paths;
pub mod system;
