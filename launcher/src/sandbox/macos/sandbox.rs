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
    host::macos::paths,
    policy::{Layout, Mode, SandboxPolicy},
    refusal::{Code, OrRefuse, Refusal},
    sandbox::seatbelt::{Attempt, Canaries, Profile, Subject, self_check},
    sys::macos,
};

/// Gives the snapshot's folder, open for admission to write in.
pub fn enclose(policy: &SandboxPolicy) -> Result<OwnedFd, Refusal> {
    File::open(&policy.layout.snapshot)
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
        let confinement =
            (policy.mode != Mode::None).then(|| Confinement::new(policy, input, proxy));
        confinement
            .transpose()
            .map(Self)
            .or_refuse(Code::IsolationUnavailable, "prepare the Seatbelt profile")
    }

    /// What must stay open in the agent's process until it has entered.
    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    /// Runs in the agent's process. No call is supervised, so it gives no descriptor.
    pub fn enter(&self) -> Result<Option<OwnedFd>, Refusal> {
        self.0
            .as_ref()
            .map_or(Ok(()), Confinement::enter)
            .map(|()| None)
            .map_err(unavailable)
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
            .then(|| paths::name_of(input))
            .transpose()?;
        let mark = Mark::of(&policy.layout);
        let Profile { text, parameters } = Profile::render(&Subject {
            grants: &policy.grants,
            private,
            terminal: terminal.as_deref(),
            proxy_port: proxy.port(),
            mark: &mark.allowed.to_string_lossy(),
        });
        let parameters = parameters
            .into_iter()
            .flat_map(|(name, value)| [name.into_bytes(), value.into_encoded_bytes()]);
        Ok(Self {
            profile: CString::new(text)?,
            parameters: parameters.map(CString::new).collect::<Result<_, _>>()?,
            canaries: Canaries::place(handed_in, trust, tmp)?,
            mark,
            supervisor: getpid(),
        })
    }

    fn enter(&self) -> Result<(), String> {
        let on_processes: [Attempt; 2] = [
            (
                "signal a process outside",
                Box::new(|| Ok(test_kill_process(self.supervisor)?)),
            ),
            (
                "read the launcher's environment",
                Box::new(|| macos::read_arguments(self.supervisor)),
            ),
        ];
        let mut attempts = self.canaries.attempts();
        attempts.extend(on_processes);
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
