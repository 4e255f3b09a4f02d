//! Setting up the sandbox, in the strongest mode whose whole set-up succeeds.

use std::{net::SocketAddr, os::fd::OwnedFd, vec};

use super::{
    descriptor::Descriptor,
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
    attempt: Attempt,
    fallbacks: vec::IntoIter<SandboxPolicy>,
    wiring: Wiring,
}

/// A sandbox that is fully set up, with a confined process waiting in it.
pub struct ReadySandbox {
    pub proxy_address: SocketAddr,
    pub(super) supervisor: Supervisor,
    pub(super) stdio: LauncherEnds,
    pub(super) segment_list: Option<Descriptor>,
}

pub struct Chosen {
    pub policy: SandboxPolicy,
    pub sandbox: ReadySandbox,
    /// The snapshot's folder, empty and writable.
    pub snapshot: OwnedFd,
}

impl<'a> SetUp<'a> {
    /// Returns once the set-up is under way. `candidates` has a policy for each mode to try, the strongest first.
    /// The guardian must have been told to start a supervisor for that mode.
    pub fn begin(guardian: &'a Guardian, candidates: Vec<SandboxPolicy>, wiring: Wiring) -> Self {
        let mut fallbacks = candidates.into_iter();
        let strongest = fallbacks.next().expect("every host offers a mode");
        Self {
            guardian,
            attempt: Attempt::begin(guardian, strongest, wiring),
            fallbacks,
            wiring,
        }
    }

    /// The policy that is being tried. Its environment and layout are those of every mode.
    pub fn policy(&self) -> &SandboxPolicy {
        &self.attempt.policy
    }

    pub fn finish(mut self) -> Result<Chosen, Refusal> {
        let mut obstacles = Vec::new();
        loop {
            let mode = self.attempt.policy.mode;
            let refusal = match self.attempt.finish() {
                Ok(chosen) => return Ok(chosen),
                Err(refusal) => refusal,
            };
            obstacles.push(format!("{mode}: {}", refusal.message));
            let Some(policy) = self.fallbacks.next() else {
                if refusal.code != Code::IsolationUnavailable || obstacles.len() == 1 {
                    return Err(refusal);
                }
                return Err(Code::IsolationUnavailable.because(obstacles.join(". ")));
            };
            self.guardian.start_supervisor(policy.mode);
            self.attempt = Attempt::begin(self.guardian, policy, self.wiring);
        }
    }
}

/// The set-up of one mode.
struct Attempt {
    policy: SandboxPolicy,
    supervisor: Result<Supervisor, Refusal>,
}

impl Attempt {
    fn begin(guardian: &Guardian, policy: SandboxPolicy, wiring: Wiring) -> Self {
        let supervisor = guardian.await_supervisor();
        if let Ok(supervisor) = &supervisor {
            supervisor.confine(&policy, wiring);
        }
        Self { policy, supervisor }
    }

    fn finish(self) -> Result<Chosen, Refusal> {
        let policy = self.policy;
        let supervisor = self.supervisor?;
        let SupervisorReport::Ready {
            snapshot,
            stdio,
            proxy_address,
            segment_list,
        } = supervisor.await_step()?
        else {
            return Err(Code::Internal.because("the supervisor answered out of turn"));
        };
        let sandbox = ReadySandbox {
            proxy_address,
            supervisor,
            stdio,
            segment_list,
        };
        Ok(Chosen {
            policy,
            sandbox,
            snapshot: snapshot.0,
        })
    }
}
