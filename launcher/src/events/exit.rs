//! How a launch ended.

use rustix::process::Signal;
use serde::Serialize;

use crate::{
    notice::Notice,
    policy::{Breach, Limit},
    refusal::{Code, EXIT_REFUSED, Refusal},
    usage::{OomKills, Tally, Usage},
};

/// The status that timeout(1) gives. The agent's own could be 0, if it handles SIGTERM.
const EXIT_TIMED_OUT: u8 = 124;
const KILLED_FOR_MEMORY: &str =
    "the kernel killed the agent because the machine or the container ran out of memory";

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
    MaxMemory,
    MaxProcesses,
    MaxScratch,
    Timeout,
    OutOfMemory,
}

/// The last event. It is sent only once the whole tree is dead.
#[derive(Serialize)]
#[serde(tag = "event", rename = "exit")]
pub struct Exit {
    pub status: u8,
    pub cause: Cause,
    leftover_processes: usize,
    #[serde(flatten)]
    usage: Option<Usage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    host_oom_kills: Option<u64>,
    /// Only a cgroup of the agent's own gives this count.
    #[serde(skip_serializing_if = "Option::is_none")]
    oom_kills: Option<u64>,
    #[serde(skip)]
    has_unreported_oom_kill: bool,
    /// It is here too because a notice can be dropped.
    #[serde(flatten)]
    breach: Option<Breach>,
    #[serde(flatten)]
    pub(super) refusal: Option<Refusal>,
}

impl Exit {
    pub fn new(status: u8, cause: Cause, leftover_processes: usize) -> Self {
        Self {
            status,
            cause,
            leftover_processes,
            usage: None,
            host_oom_kills: None,
            oom_kills: None,
            has_unreported_oom_kill: false,
            breach: None,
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

    pub fn with_tally(mut self, tally: Tally) -> Self {
        self.usage = Some(tally.usage);
        let OomKills {
            on_host,
            nearby,
            is_exact,
            has_unreported,
        } = tally.oom_kills;
        self.host_oom_kills = on_host;
        self.oom_kills = is_exact.then_some(nearby);
        self.has_unreported_oom_kill = has_unreported;
        // The kernel tells nobody whom it has killed, but here the launcher has sent no signal.
        let was_killed = self.cause == Cause::Exited && self.status == killed_status();
        if was_killed && nearby > 0 {
            self.cause = Cause::OutOfMemory;
        }
        match tally.breach {
            Some(breach) if self.cause != Cause::LauncherLost => self.with_breach(breach),
            _ => self,
        }
    }

    pub fn with_breach(mut self, breach: Breach) -> Self {
        self.cause = match breach.limit {
            Limit::Memory => Cause::MaxMemory,
            Limit::Processes => Cause::MaxProcesses,
            Limit::Scratch => Cause::MaxScratch,
            Limit::Time => Cause::Timeout,
        };
        self.status = match breach.limit {
            Limit::Time => EXIT_TIMED_OUT,
            _ => killed_status(),
        };
        self.breach = Some(breach);
        self
    }

    /// What people and the runner hear before the exit, if the agent was stopped for what it used or lost a process.
    pub fn notice(&self) -> Option<Notice> {
        if self.cause == Cause::OutOfMemory {
            let message = KILLED_FOR_MEMORY.into();
            return Some(Notice::Warning { message });
        }
        if let Some(breach) = self.breach {
            return Some(Notice::LimitPassed(breach));
        }
        let is_certain = self.oom_kills.is_some();
        self.has_unreported_oom_kill
            .then(|| Notice::killed_for_memory(is_certain))
    }

    /// The answer to the requests that are still pending.
    pub fn error_for_client(&self) -> Refusal {
        if let Some(breach) = self.breach {
            return Code::LimitPassed.because(breach);
        }
        if self.cause == Cause::OutOfMemory {
            return Code::AgentExited.because(KILLED_FOR_MEMORY);
        }
        Code::AgentExited.because(format_args!("the agent ended with status {}", self.status))
    }
}

fn killed_status() -> u8 {
    status_after_signal(Signal::KILL.as_raw())
}

/// The status that a shell gives for a process that the signal with this number ended.
pub fn status_after_signal(number: i32) -> u8 {
    u8::try_from(128 + number).unwrap_or(u8::MAX)
}
