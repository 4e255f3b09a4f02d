//! Setting up the sandbox, in the strongest mode whose whole set-up succeeds.

use std::{collections::VecDeque, net::SocketAddr, os::fd::OwnedFd};

use super::{
    guardian_handle::Guardian,
    protocol::SupervisorReport,
    stdio::{LauncherEnds, Wiring},
    supervisor_handle::Supervisor,
};
use crate::{
    policy::SandboxPolicy,
    refusal::{Code, Refusal},
};

/// A set-up that the other processes are carrying out.
pub struct SetUp<'a> {
    guardian: &'a Guardian,
    /// The one that is being tried, and then those to fall back on.
    candidates: VecDeque<SandboxPolicy>,
    wiring: Wiring,
}

/// A sandbox that is fully set up, with a confined process waiting in it.
pub struct ReadySandbox {
    pub proxy_address: SocketAddr,
    pub(super) supervisor: Supervisor,
    pub(super) stdio: LauncherEnds,
}

pub struct Chosen {
    pub policy: SandboxPolicy,
    pub sandbox: ReadySandbox,
    /// The snapshot's folder, empty and writable.
    pub snapshot: OwnedFd,
}

impl<'a> SetUp<'a> {
    /// Returns at once. `candidates` has a policy for each mode to try, the strongest first.
    pub fn begin(guardian: &'a Guardian, candidates: Vec<SandboxPolicy>, wiring: Wiring) -> Self {
        let set_up = Self {
            guardian,
            candidates: candidates.into(),
            wiring,
        };
        set_up.try_next();
        set_up
    }

    pub fn finish(mut self) -> Result<Chosen, Refusal> {
        let mut obstacles = Vec::new();
        while let Some(policy) = self.candidates.pop_front() {
            let mode = policy.mode;
            let refusal = match self.await_sandbox(policy) {
                Ok(chosen) => return Ok(chosen),
                Err(refusal) => refusal,
            };
            if self.candidates.is_empty() && refusal.code != Code::IsolationUnavailable {
                return Err(refusal);
            }
            obstacles.push(format!("{mode}: {}", refusal.message));
            self.try_next();
        }
        Err(Code::IsolationUnavailable.because(obstacles.join(". ")))
    }

    fn try_next(&self) {
        if let Some(policy) = self.candidates.front() {
            self.guardian.start_supervisor(policy, self.wiring);
        }
    }

    fn await_sandbox(&self, policy: SandboxPolicy) -> Result<Chosen, Refusal> {
        let supervisor = self.guardian.await_supervisor()?;
        let SupervisorReport::Ready {
            snapshot,
            stdio,
            proxy_address,
        } = supervisor.await_step()?
        else {
            return Err(Code::Internal.because("the supervisor answered out of turn"));
        };
        let sandbox = ReadySandbox {
            proxy_address,
            supervisor,
            stdio,
        };
        Ok(Chosen {
            policy,
            sandbox,
            snapshot: snapshot.0,
        })
    }
}
