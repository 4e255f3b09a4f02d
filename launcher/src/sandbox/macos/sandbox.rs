//! The confinement that the agent's process takes on before it executes.

use std::{
    ffi::CString,
    fs::File,
    io::{self, IsTerminal},
    net::SocketAddr,
    os::fd::{BorrowedFd, OwnedFd},
};

use rustix::process::{Pid, getpid, test_kill_process};

use super::processes::Mark;
use crate::{
    host::macos::spelling,
    policy::{Layout, Mode, SandboxPolicy},
    refusal::{Code, OrRefuse, Refusal},
    sandbox::seatbelt::{Attempt, Canaries, Profile, Subject, self_check},
    sys::macos,
};

/// Gives the snapshot's folder, open for admission to write in.
pub fn enclose(policy: &SandboxPolicy) -> Result<OwnedFd, Refusal> {
    File::open(policy.layout.snapshot_grant())
        .map(Into::into)
        .or_refuse(Code::ScratchUnusable, "open the snapshot's folder")
}

/// Empty under `--isolation none`.
pub struct Sandbox(Option<Confinement>);

struct Confinement {
    profile: CString,
    parameters: Vec<CString>,
    canaries: Canaries,
    mark: Mark,
    supervisor: Pid,
}

impl Sandbox {
    /// Runs in the supervisor.
    pub fn new(
        policy: &SandboxPolicy,
        [input, ..]: &[OwnedFd; 3],
        proxy: SocketAddr,
    ) -> Result<Self, Refusal> {
        if policy.mode == Mode::None {
            return Ok(Self(None));
        }
        let confinement = Confinement::new(policy, input, proxy)
            .or_refuse(Code::IsolationUnavailable, "prepare the Seatbelt profile")?;
        Ok(Self(Some(confinement)))
    }

    /// What must stay open in the agent's process until it has entered.
    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    /// Runs in the agent's process. No call is supervised, so it gives no descriptor.
    pub fn enter(&self) -> Result<Option<OwnedFd>, Refusal> {
        if let Some(confinement) = &self.0 {
            confinement.enter().map_err(unavailable)?;
        }
        Ok(None)
    }

    /// Runs in the supervisor once the agent's process has entered. Ending the tree and guarding the proxy both rest
    /// on the mark.
    pub fn confirm(&self, agent: Pid) -> Result<(), Refusal> {
        match &self.0 {
            Some(Confinement {
                mark, supervisor, ..
            }) if !mark.is_on(agent) || mark.is_on(*supervisor) => Err(unavailable(
                "the self-check cannot tell the sandbox's processes from others".into(),
            )),
            _ => Ok(()),
        }
    }
}

impl Confinement {
    fn new(policy: &SandboxPolicy, input: &OwnedFd, proxy: SocketAddr) -> io::Result<Self> {
        let Layout {
            private,
            handed_in,
            trust,
            tmp,
            ..
        } = &policy.layout;
        let terminal = input
            .is_terminal()
            .then(|| spelling::name_of(input))
            .transpose()?;
        let mark = Mark::of(&policy.layout);
        let Profile { text, parameters } = Profile::render(&Subject {
            grants: &policy.grants,
            guarded: &policy.guarded,
            git_files: &policy.protection.git_files,
            services: &policy.services,
            private,
            terminal: terminal.as_deref(),
            proxy_port: proxy.port(),
            mark: &mark.allowed.to_string_lossy(),
        });
        let mut names_and_values = Vec::new();
        for parameter in parameters {
            names_and_values.push(CString::new(parameter.name)?);
            names_and_values.push(CString::new(parameter.value.into_encoded_bytes())?);
        }
        Ok(Self {
            profile: CString::new(text)?,
            parameters: names_and_values,
            canaries: Canaries::create(handed_in, trust, tmp)?,
            mark,
            supervisor: getpid(),
        })
    }

    fn enter(&self) -> Result<(), String> {
        let mut attempts = self.canaries.attempts();
        attempts.push(Attempt::new("signal a process outside", || {
            Ok(test_kill_process(self.supervisor)?)
        }));
        attempts.push(Attempt::new("read the launcher's environment", || {
            macos::read_arguments(self.supervisor)
        }));
        self_check(&attempts, || {
            macos::enter_seatbelt(&self.profile, &self.parameters)
                .map_err(|cause| format!("cannot apply the Seatbelt profile: {cause}"))
        })
    }
}

fn unavailable(problem: String) -> Refusal {
    let remedy = "Sandboxes do not nest, so start the launcher outside any other. If it already is, report this \
                  message with the version of macOS";
    Code::IsolationUnavailable.because(format_args!("{problem}. {remedy}"))
}
