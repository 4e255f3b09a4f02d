//! The confinement that the agent's process takes on before it executes.

use std::{
    io::IsTerminal,
    net::SocketAddr,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
};

use libc::sock_filter;
use rustix::process::{Pid, Signal, set_parent_process_death_signal};
use seccompiler::BpfProgram;

use super::{bpf, filter, landlock, refused};
use crate::{
    policy::{Mode, SandboxPolicy},
    refusal::{Code, OrRefuse, Refusal},
    sys,
};

/// Empty under `--isolation none`.
pub struct Sandbox(Option<Confinement>);

struct Confinement {
    ruleset: OwnedFd,
    refused_calls: BpfProgram,
    main_filter: Vec<sock_filter>,
}

impl Sandbox {
    /// Runs in the supervisor, which takes on its own Landlock domain here.
    pub fn new(
        policy: &SandboxPolicy,
        [input, ..]: &[OwnedFd; 3],
        _proxy: SocketAddr,
    ) -> Result<Self, Refusal> {
        let (Mode::Namespaces { landlock_abi } | Mode::Landlock { landlock_abi }) = policy.mode
        else {
            return Ok(Self(None));
        };
        let terminal = input.is_terminal().then(|| input.as_fd());
        let domains = landlock::domains(policy, landlock_abi, terminal)
            .or_refuse(Code::IsolationUnavailable, "build the Landlock rules")?;
        domains
            .supervisor
            .restrict_self()
            .or_refuse(Code::IsolationUnavailable, "apply Landlock")?;
        let ruleset = Option::from(domains.agent)
            .ok_or_else(|| Refusal::no_isolation("Landlock made no ruleset"))?;
        let refused_calls =
            refused::compile().or_refuse(Code::Internal, "compile the seccomp filter")?;
        Ok(Self(Some(Confinement {
            ruleset,
            refused_calls,
            main_filter: bpf::compile(&filter::rules(policy, landlock_abi)),
        })))
    }

    /// What must stay open in the agent's process until it has entered.
    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.0
            .as_ref()
            .map(|confinement| confinement.ruleset.as_fd())
    }

    /// Runs in the agent's process. Gives the descriptor on which its supervised calls arrive.
    pub fn enter(&self) -> Result<Option<OwnedFd>, Refusal> {
        set_parent_process_death_signal(Some(Signal::KILL))
            .or_refuse(Code::Internal, "tie the agent to its parent")?;
        let Some(confinement) = &self.0 else {
            return Ok(None);
        };
        sys::linux::enter_landlock(confinement.ruleset.as_fd())
            .or_refuse(Code::IsolationUnavailable, "apply Landlock")?;
        // The main filter goes last, so that its error is the one returned for a call that both filters refuse.
        seccompiler::apply_filter(&confinement.refused_calls).map_err(|cause| {
            Refusal::no_isolation(format!(
                "cannot install a filter, and so cannot get a seccomp listener: {cause}"
            ))
        })?;
        sys::linux::install_filter(&confinement.main_filter)
            .map(Some)
            .map_err(|cause| {
                let hint =
                    "another supervisor may hold the only one, as under WSL2's mirrored networking";
                Refusal::no_isolation(format!("cannot get a seccomp listener: {cause}; {hint}"))
            })
    }

    /// Runs in the supervisor once the agent's process has entered. The kernel has already vouched for each step.
    pub fn confirm(&self, _agent: Pid) -> Result<(), Refusal> {
        Ok(())
    }
}
