//! The thread that a supervised call is served for.

use std::{io, path::PathBuf, sync::Weak};

use libc::{AT_FDCWD, c_int};
use rustix::{io::Errno, process::Pid};

use super::attempt::{Attempt, Inode, Record, Request};

#[derive(Clone)]
pub struct Caller {
    pub thread: Pid,
    /// Only on a kernel where a signal can interrupt the call while it is served. The record is gone once the thread has
    /// made another call.
    pub attempt: Option<Weak<Attempt>>,
}

impl Caller {
    /// The supervisor's way to one of the thread's descriptors, or to its working directory.
    pub fn descriptor_path(&self, number: c_int) -> PathBuf {
        self.note_use_of(number);
        self.link_to(number)
    }

    /// Makes what a descriptor refers to a part of the request.
    pub fn note_use_of(&self, number: c_int) {
        self.note(|record| {
            let seen = record.request.descriptors.entry(number);
            seen.or_insert_with(|| self.inode_at(number));
        });
    }

    /// What one of the thread's descriptors refers to now.
    pub fn inode_at(&self, number: c_int) -> Option<Inode> {
        Inode::behind(&self.link_to(number))
    }

    /// Whether the descriptors that an earlier call used still refer to the same things.
    pub fn has_descriptors_of(&self, earlier: &Request) -> bool {
        let mut descriptors = earlier.descriptors.iter();
        descriptors.all(|(&number, inode)| self.inode_at(number) == *inode)
    }

    fn link_to(&self, number: c_int) -> PathBuf {
        let thread = self.thread;
        if number == AT_FDCWD {
            format!("/proc/{thread}/cwd").into()
        } else {
            format!("/proc/{thread}/fd/{number}").into()
        }
    }

    /// Adds to the call's record, if it has one.
    pub fn note(&self, add: impl FnOnce(&mut Record)) {
        if let Some(attempt) = self.attempt.as_ref().and_then(Weak::upgrade) {
            add(&mut attempt.record());
        }
    }

    /// Must come between reading something from the thread and acting on it.
    pub fn require_waiting(&self) -> io::Result<()> {
        match &self.attempt {
            Some(attempt) => attempt.upgrade().ok_or(Errno::INTR)?.require_waiting(),
            None => Ok(()),
        }
    }
}
