//! macOS has no sampled limits, and planning refuses them.

use std::{
    io,
    sync::{Arc, atomic::AtomicU64},
};

use rustix::process::Pid;

use crate::{
    policy::{Breach, SandboxPolicy},
    usage::Usage,
};

pub fn watch_limits(
    _: &SandboxPolicy,
    _peak_memory: Arc<AtomicU64>,
    _on_breach: impl Fn(Breach) + Clone + Send + 'static,
) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Only what a parent has reaped is counted here.
pub fn stop_and_measure() -> Usage {
    Usage::default()
}

pub fn oom_kills() -> Option<u64> {
    None
}

/// macOS's scheduler already favours a thread that mostly sleeps.
pub fn wake_promptly() {}

pub fn stop_crowd_outside(_group: Pid) {}
