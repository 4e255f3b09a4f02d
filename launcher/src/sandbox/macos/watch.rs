//! macOS has no sampled limits, and planning refuses them.

use std::{fs::File, io};

use rustix::process::Pid;
use serde::{Deserialize, Serialize};

use crate::{
    notice::Notify,
    policy::{Breach, Limits, SandboxPolicy},
    usage::{Tally, Usage},
};

/// macOS has none.
#[derive(Serialize, Deserialize)]
pub struct Cgroup;

impl Cgroup {
    pub fn remove(&self) {}
}

pub struct Watcher;

impl Watcher {
    pub fn open() -> Self {
        Self
    }

    pub fn contain(&mut self, _: &Limits, _launcher: Pid) -> Option<Cgroup> {
        None
    }

    pub fn start(
        &self,
        _: &SandboxPolicy,
        _segment_list: Option<File>,
        _: Notify,
        _on_breach: impl FnOnce(Breach) + Send + 'static,
    ) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn finish(self) -> Tally {
        Tally::default()
    }
}

/// Only what a parent has reaped is counted here.
pub fn stop_and_measure() -> Usage {
    Usage::default()
}

/// macOS's scheduler already favours a thread that mostly sleeps.
pub fn wake_promptly() {}

pub fn stop_crowd_outside(_group: Pid) {}
