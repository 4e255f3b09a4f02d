//! How a launch ended.

use rustix::process::Signal;
use serde::Serialize;

use crate::refusal::{EXIT_REFUSED, Refusal};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    Exited,
    EndOfInput,
    Signal,
    OwnerGone,
    Refused,
    SupervisorLost,
    GuardianLost,
    LauncherLost,
}

/// The last event. It is sent only once the whole tree is dead.
#[derive(Serialize)]
#[serde(tag = "event", rename = "exit")]
pub struct Exit {
    pub status: u8,
    pub cause: Cause,
    leftover_processes: usize,
    #[serde(flatten)]
    pub(super) refusal: Option<Refusal>,
}

impl Exit {
    pub fn new(status: u8, cause: Cause, leftover_processes: usize) -> Self {
        Self {
            status,
            cause,
            leftover_processes,
            refusal: None,
        }
    }

    pub fn by_signal(signal: Signal, cause: Cause) -> Self {
        Self::new(status_after_signal(signal.as_raw()), cause, 0)
    }

    pub fn killed(cause: Cause) -> Self {
        Self::by_signal(Signal::KILL, cause)
    }

    pub fn refused(refusal: Refusal) -> Self {
        Self {
            refusal: Some(refusal),
            ..Self::new(EXIT_REFUSED, Cause::Refused, 0)
        }
    }
}

/// The status that a shell gives for a process that the signal with this number ended.
pub fn status_after_signal(number: i32) -> u8 {
    u8::try_from(128 + number).unwrap_or(u8::MAX)
}
