//! What differs on a Linux host.

pub mod abilities;
pub mod paths;
pub mod system;
