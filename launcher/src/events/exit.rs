//! How a launch ended.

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

    pub fn killed(cause: Cause) -> Self {
        Self::new(128 + nix::sys::signal::Signal::SIGKILL as u8, cause, 0)
    }

    pub fn refused(refusal: Refusal) -> Self {
        Self {
            refusal: Some(refusal),
            ..Self::new(EXIT_REFUSED, Cause::Refused, 0)
        }
    }
}
