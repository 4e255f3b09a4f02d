//! What differs on a macOS host.

pub mod abilities;
pub mod spelling;
pub mod system;
