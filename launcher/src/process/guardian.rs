//! The guardian's process. Whatever becomes of the launcher, it ends the tree and removes the launch's folder.

use std::{fs::File, io, os::fd::AsFd, process::ExitCode, sync::Arc};

use acpack_format::scratch;
use rustix::{
    net::{Shutdown, shutdown},
    process::{WaitOptions, setsid, wait},
    stdio::{dup2_stdin, stdin},
};

use super::{
    channel::Channel,
    descriptor::Descriptor,
    guardian_account::Account,
    inbox::HANDLED_SIGNALS,
    protocol::{GuardianOrder, GuardianReport, Ward},
    supervisor,
};
use crate::{
    events::{Cause, Events, Exit},
    notice::Notify,
    policy::Mode,
    refusal::{Code, EXIT_REFUSED, OrRefuse, Refusal},
    sandbox,
    sys::signals,
};

/// The first and only argument of the guardian's process, by which `main` knows what to be.
pub const NAME: &str = "acpack-guardian";

type ToLauncher = Channel<GuardianReport, GuardianOrder>;

pub fn main() -> ExitCode {
    let Ok(launcher) = detach().map(Arc::new) else {
        return EXIT_REFUSED.into();
    };
    let Ok(GuardianOrder::StartSupervisor(mode)) = launcher.receive() else {
        return ExitCode::SUCCESS;
    };
    let report = start_supervisor(mode).unwrap_or_else(GuardianReport::Failed);
    launcher.post(&report);
    let mut account = Account::open();
    let Ok(GuardianOrder::Adopt(ward)) = launcher.receive() else {
        dismiss_supervisor(&report);
        return ExitCode::SUCCESS;
    };

    // On macOS, a socket that is closed while it is on its way can arrive dead. So each report is kept.
    let mut reports = vec![report];
    while let Ok(order) = launcher.receive() {
        let outcome = match order {
            GuardianOrder::Adopt(_) => break,
            GuardianOrder::StartSupervisor(mode) => {
                sandbox::end_descendants(&ward.layout);
                start_supervisor(mode)
            }
            GuardianOrder::Contain { limits, launcher } => Ok(GuardianReport::Contained(
                account.contain(&limits, launcher),
            )),
            GuardianOrder::Watch {
                policy,
                segment_list,
            } => account
                .watch(
                    &policy,
                    segment_list,
                    launcher.as_fd(),
                    notifier(launcher.clone()),
                )
                .map(|()| GuardianReport::Watching)
                .or_refuse(Code::Internal, "watch the agent's limits"),
        };
        let report = outcome.unwrap_or_else(GuardianReport::Failed);
        launcher.post(&report);
        reports.push(report);
    }
    clean_up(*ward, account, &launcher);
    ExitCode::SUCCESS
}

/// Leaves the launcher's process group and terminal, and takes the channel that it left on stdin.
fn detach() -> io::Result<ToLauncher> {
    setsid()?;
    sandbox::forbid_core_dumps()?;
    // With these blocked, only SIGKILL ends the guardian or the supervisor.
    signals::set_blocked(&HANDLED_SIGNALS)?;
    sandbox::adopt_orphans(c"acpack-guardian")?;
    let launcher = stdin().try_clone_to_owned()?;
    dup2_stdin(File::options().read(true).write(true).open("/dev/null")?)?;
    Ok(launcher.into())
}

fn notifier(launcher: Arc<ToLauncher>) -> Notify {
    Arc::new(move |notice| launcher.post(&GuardianReport::Notice(notice)))
}

fn start_supervisor(mode: Mode) -> Result<GuardianReport, Refusal> {
    let (to_launcher, launchers_end) =
        Channel::pair().or_refuse(Code::Internal, "start the supervisor")?;
    let forked = sandbox::fork_supervisor(mode, &[to_launcher.as_fd()], |entered| {
        supervisor::main(entered, mode, &to_launcher);
    });
    // Root needs a capability to map itself into a user namespace, and none after that. An unconfined agent keeps
    // root's capabilities, so there the guardian needs them to end it.
    if mode != Mode::None {
        sandbox::drop_capabilities()?;
    }
    forked?;
    Ok(GuardianReport::SupervisorStarted {
        channel: Descriptor::new(launchers_end),
    })
}

/// Ends the supervisor of a launch that was refused in planning. It has had no policy, so it has started nothing, and
/// exits at the end of its channel.
fn dismiss_supervisor(report: &GuardianReport) {
    if let GuardianReport::SupervisorStarted { channel } = report {
        let _ = shutdown(&channel.0, Shutdown::Write);
    }
    let _ = wait(WaitOptions::empty());
}

fn clean_up(ward: Ward, account: Account, launcher: &ToLauncher) {
    let tally = account.end_tree(&ward.layout);
    #[cfg(target_os = "linux")]
    sandbox::shm_links::remove_all(&ward.layout);
    // What cannot be removed now is left for the next launch's sweep.
    for (folder, _) in ward.layout.random_folders() {
        let _ = scratch::remove_tree(folder);
    }
    if launcher.send(&GuardianReport::CleanedUp(tally)).is_err() {
        let events = Events::new(ward.events.map(|events| events.0.into()));
        events.exit(&Exit::killed(Cause::LauncherLost).with_tally(tally));
    }
}
