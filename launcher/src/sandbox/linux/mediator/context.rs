//! What every part of the mediator shares: the policy, and the way to report a denial.

use std::io;

use rustix::io::Errno;

use crate::{
    notice::{Area, Notice},
    policy::SandboxPolicy,
};

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub policy: &'a SandboxPolicy,
    pub notify: &'a (dyn Fn(Notice) + Sync),
}

impl Context<'_> {
    /// Reports a denial, and gives the error for the agent.
    pub fn deny<T>(
        &self,
        area: Area,
        subject: impl ToString,
        reason: &str,
        errno: Errno,
    ) -> io::Result<T> {
        (self.notify)(Notice::denial(area, subject, reason));
        Err(errno.into())
    }
}
