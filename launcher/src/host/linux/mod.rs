//! What differs on a Linux host.

pub mod abilities;
pub mod spelling;
pub mod system;
