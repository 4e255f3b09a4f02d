//! What differs on a Linux host.

pub mod abilities;
pub mod container;
pub mod spelling;
pub mod system;
