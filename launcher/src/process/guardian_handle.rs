//! The launcher's hold on the guardian, and through it on all the other processes.

use std::{
    io,
    os::{fd::OwnedFd, unix::process::CommandExt},
    process::{Child, Command, Stdio},
    sync::{
        Arc,
        mpsc::{self, Receiver},
    },
};

use rustix::process::{Signal, getpid};

use super::{
    channel::Channel,
    descriptor::Descriptor,
    guardian,
    inbox::HANDLED_SIGNALS,
    protocol::{GuardianOrder, GuardianReport, Ward},
    supervisor_handle::Supervisor,
};
use crate::{
    events::Events,
    notice::Notify,
    policy::{Mode, SandboxPolicy},
    refusal::{Code, OrRefuse, Refusal},
    sandbox::Cgroup,
    state::{launch_folder::LaunchFolder, session::SessionLock},
    sys::{self, signals},
    usage::Tally,
};

/// Dropping it ends the whole tree, and waits until the guardian has cleaned up.
pub struct Guardian {
    process: Child,
    channel: Arc<Channel<GuardianOrder, GuardianReport>>,
    /// The launcher's own locks, which go only after the guardian has.
    locks: Option<(LaunchFolder, Option<SessionLock>)>,
    /// The guardian removes it, unless the guardian is killed.
    cgroup: Option<Cgroup>,
    /// Where the guardian's last report arrives, once [`Self::follower`] has been called.
    tally: Option<Receiver<Tally>>,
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
            cgroup: None,
            tally: None,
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

    /// Puts the agent's waiting process in a cgroup where that can be done, and says so in the policy's limits.
    pub fn contain(&mut self, policy: &mut SandboxPolicy) -> Result<(), Refusal> {
        if !policy.limits.suit_cgroup(policy.mode) {
            return Ok(());
        }
        self.channel.post(&GuardianOrder::Contain {
            limits: policy.limits.clone(),
            launcher: getpid().as_raw_pid(),
        });
        if let GuardianReport::Contained(Some(cgroup)) = self.await_report()? {
            self.cgroup = Some(cgroup);
            policy.limits.leave_to_cgroup();
        }
        Ok(())
    }

    /// Has the guardian end the tree, which is already running, once that passes a limit.
    pub(super) fn watch(
        &self,
        policy: &SandboxPolicy,
        segment_list: Option<Descriptor>,
        notify: &Notify,
    ) -> Result<(), Refusal> {
        if policy.limits.need_sampling() {
            let order = GuardianOrder::Watch {
                policy: Box::new(policy.clone()),
                segment_list,
            };
            self.channel.post(&order);
            // The first sample can be quicker than the answer.
            while let GuardianReport::Notice(notice) = self.await_report()? {
                notify(notice);
            }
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

    /// Gives a function that passes on the guardian's notices, and returns when the guardian has finished or died.
    pub(super) fn follower(&mut self, notify: Notify) -> impl FnOnce() + use<> {
        let channel = self.channel.clone();
        let (sender, receiver) = mpsc::channel();
        self.tally = Some(receiver);
        move || loop {
            match channel.receive() {
                Ok(GuardianReport::Notice(notice)) => notify(notice),
                Ok(GuardianReport::CleanedUp(tally)) => {
                    // Nobody waits for it if the launch has been refused.
                    let _ = sender.send(tally);
                    return;
                }
                _ => return,
            }
        }
    }

    /// Ends the tree, and returns once the guardian has cleaned up, or with nothing if it has died.
    pub(super) fn finish(&self) -> Option<Tally> {
        self.channel.close();
        self.tally.as_ref()?.recv().ok()
    }
}

impl Drop for Guardian {
    fn drop(&mut self) {
        self.channel.close();
        let _ = self.process.wait();
        if let Some(cgroup) = &self.cgroup {
            cgroup.remove();
        }
    }
}
