//! What differs on a Linux host.

pub mod abilities;
pub mod container;
pub mod proc_files;
pub mod spelling;
pub mod system;
