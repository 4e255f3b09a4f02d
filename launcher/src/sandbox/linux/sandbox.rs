//! The confinement that the agent's process takes on before it executes.

use std::{
    io::{self, IsTerminal},
    net::SocketAddr,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
};

use libc::sock_filter;
use rustix::process::{
    DumpableBehavior, Pid, Signal, set_dumpable_behavior, set_parent_process_death_signal,
};
use seccompiler::BpfProgram;

use super::{bpf, filter, landlock, privileges::drop_capabilities, refused};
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
            .ok_or_else(|| Code::IsolationUnavailable.because("Landlock made no ruleset"))?;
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
        // The supervisor may have kept one.
        drop_capabilities()?;
        // The supervisor must read this process's trial call. Executing the agent opens the process in the same way.
        set_dumpable_behavior(DumpableBehavior::Dumpable).or_refuse(
            Code::IsolationUnavailable,
            "open the agent to its supervisor",
        )?;
        sys::linux::enter_landlock(confinement.ruleset.as_fd())
            .or_refuse(Code::IsolationUnavailable, "apply Landlock")?;
        // The main filter goes last, so that its error is the one returned for a call that both filters refuse.
        seccompiler::apply_filter(&confinement.refused_calls)
            .or_refuse(Code::IsolationUnavailable, "install a seccomp filter")?;
        let listener = sys::linux::install_filter(&confinement.main_filter).map_err(no_listener)?;
        Ok(Some(listener))
    }

    /// Runs in the supervisor once the agent's process has entered. The kernel has already vouched for each step.
    pub fn confirm(&self, _agent: Pid) -> Result<(), Refusal> {
        Ok(())
    }
}

fn no_listener(cause: io::Error) -> Refusal {
    let reason = if cause.kind() == io::ErrorKind::ResourceBusy {
        "; a program above the launcher already has one, and the kernel allows no second"
    } else {
        ""
    };
    Code::IsolationUnavailable.because(format_args!(
        "cannot get a seccomp listener: {cause}{reason}"
    ))
}
