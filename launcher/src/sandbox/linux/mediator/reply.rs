//! What a mediator has decided to answer.

use std::os::fd::OwnedFd;

pub enum Reply {
    /// The kernel carries out the call as the agent made it.
    Continue,
    Done,
    Value(i64),
    /// The call returns a copy of this descriptor.
    Descriptor {
        descriptor: OwnedFd,
        close_on_exec: bool,
    },
    /// The answer has been sent, or will be from another thread.
    Elsewhere,
}

/// The kernel's own error for a call that a signal interrupts. It restarts the call or gives EINTR, as the handler asks.
pub const ERESTARTSYS: i32 = 512;
