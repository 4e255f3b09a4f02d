//! The launcher's hold on the guardian, and through it on all the other processes.

use std::{
    io,
    os::{fd::OwnedFd, unix::process::CommandExt},
    process::{Child, Command, Stdio},
    sync::Arc,
};

use rustix::process::Signal;

use super::{
    channel::Channel,
    descriptor::Descriptor,
    guardian,
    inbox::HANDLED_SIGNALS,
    protocol::{GuardianOrder, GuardianReport, Ward},
    supervisor_handle::Supervisor,
};
use crate::{
    events::{Events, Tally},
    policy::{Mode, SandboxPolicy},
    refusal::{Code, OrRefuse, Refusal},
    state::{launch_folder::LaunchFolder, session::SessionLock},
    sys::{self, signals},
};

/// Dropping it ends the whole tree, and waits until the guardian has cleaned up.
pub struct Guardian {
    process: Child,
    channel: Arc<Channel<GuardianOrder, GuardianReport>>,
    /// The launcher's own locks, which go only after the guardian has.
    locks: Option<(LaunchFolder, Option<SessionLock>)>,
}

impl Guardian {
    pub fn spawn() -> Result<Self, Refusal> {
        Self::execute().or_refuse(Code::Internal, "start the guardian")
    }

    fn execute() -> io::Result<Self> {
        // Ignoring SIGCHLD would hide how children end, and free their ids early.
        signals::reset_handler(Signal::CHILD)?;
        let (channel, guardians_end) = Channel::pair()?;
        let process = Command::new(sys::own_executable()?)
            .arg0(guardian::NAME)
            .env_clear()
            .stdin(OwnedFd::from(guardians_end))
            .stdout(Stdio::null())
            .spawn()?;
        Ok(Self {
            process,
            channel: Arc::new(channel),
            locks: None,
        })
    }

    /// Puts the launch in the guardian's care. From here on, a signal to the launcher waits for an `Inbox`.
    pub fn adopt(
        &mut self,
        folder: LaunchFolder,
        session: Option<SessionLock>,
        events: &Events,
    ) -> Result<(), Refusal> {
        let send = || {
            signals::set_blocked(&HANDLED_SIGNALS)?;
            let session_lock = session.as_ref().map(SessionLock::shared_part);
            let ward = Ward {
                layout: folder.layout.clone(),
                folder_lock: Descriptor::copy_of(folder.lock())?,
                session_lock: session_lock.map(Descriptor::copy_of).transpose()?,
                events: events.descriptor().map(Descriptor::copy_of).transpose()?,
            };
            self.channel.send(&GuardianOrder::Adopt(Box::new(ward)))
        };
        send().or_refuse(Code::Internal, "reach the guardian")?;
        self.locks = Some((folder, session));
        Ok(())
    }

    /// Returns at once, and must come before [`Self::adopt`]. A supervisor needs no policy to get its namespaces,
    /// so the first does that while the launcher plans.
    pub fn start_supervisor(&self, mode: Mode) {
        self.channel.post(&GuardianOrder::StartSupervisor(mode));
    }

    pub(super) fn await_supervisor(&self) -> Result<Supervisor, Refusal> {
        match self.await_report()? {
            GuardianReport::SupervisorStarted { channel } => Ok(Supervisor::new(channel.0.into())),
            _ => Err(Code::Internal.because("the guardian has given up")),
        }
    }

    /// Has the guardian end the tree, which is already running, once that passes a limit.
    pub(super) fn watch(&self, policy: &SandboxPolicy) -> Result<(), Refusal> {
        if policy.limits.need_sampling() {
            let order = GuardianOrder::Watch(Box::new(policy.clone()));
            self.channel.post(&order);
            self.await_report()?;
        }
        Ok(())
    }

    fn await_report(&self) -> Result<GuardianReport, Refusal> {
        let report = self.channel.receive();
        match report.or_refuse(Code::Internal, "hear from the guardian")? {
            GuardianReport::Failed(refusal) => Err(refusal),
            report => Ok(report),
        }
    }

    /// Gives a function that returns when the guardian has finished or died.
    pub(super) fn end_waiter(&self) -> impl FnOnce() + use<> {
        let channel = self.channel.clone();
        move || channel.await_message()
    }

    /// Ends the tree, and returns once the guardian has cleaned up, or with nothing if it has died.
    pub(super) fn finish(&self) -> Option<Tally> {
        self.channel.close();
        match self.channel.receive() {
            Ok(GuardianReport::CleanedUp(tally)) => Some(tally),
            _ => None,
        }
    }
}

impl Drop for Guardian {
    fn drop(&mut self) {
        self.channel.close();
        let _ = self.process.wait();
    }
}
