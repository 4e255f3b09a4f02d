//! The guardian: whatever becomes of the launcher, it ends the tree, audits git and removes the launch's folder.

use std::{
    fs::File,
    io,
    net::SocketAddr,
    os::fd::{AsFd, OwnedFd},
};

use acpack_format::scratch;
use rustix::{
    process::setsid,
    stdio::{dup2_stdin, dup2_stdout},
};

use super::{Channel, supervisor};
use crate::{
    events::{Cause, Events, Exit},
    git::Survey,
    policy::Policy,
    process::stdio::Wiring,
    refusal::{Code, OrRefuse, Refusal},
    sandbox,
};

pub fn main(
    policies: &[Policy],
    wiring: Wiring,
    launcher: &Channel,
    supervisors_line: &Channel,
    events: &Events,
) {
    let enclosed = detach().or_refuse(Code::Internal, "detach the guardian");
    let enclosed = enclosed.and_then(|()| enclose(policies, wiring, supervisors_line));
    // Only the supervisor may hold this end, or the launcher would not notice its death.
    let _ = release(supervisors_line);
    match enclosed {
        Ok((ready, descriptors)) => launcher.tell(
            Ok(ready),
            &descriptors.iter().map(AsFd::as_fd).collect::<Vec<_>>(),
        ),
        Err(refusal) => launcher.tell::<()>(Err(refusal), &[]),
    }

    // The policies differ only by mode.
    let Policy {
        audited,
        layout,
        workspace,
        ..
    } = &policies[0];
    let survey = launcher.receive::<()>().is_ok().then(|| {
        let survey = Survey::take(audited, workspace, &layout.home);
        launcher.tell(survey.as_ref().map(drop).map_err(Refusal::clone), &[]);
        layout.scratch.parent().into_iter().for_each(|launches| {
            let launches = launches.to_owned();
            // What killed launches left. Should this launch end first, the next one carries on.
            let _ = std::thread::Builder::new().spawn(move || scratch::sweep(&launches));
        });
        // The launcher sends nothing more: this returns when it closes the channel, or dies.
        let _ = launcher.receive::<()>();
        survey
    });

    sandbox::end_descendants(layout);
    let (findings, _) = rayon::join(
        || {
            survey
                .and_then(Result::ok)
                .map(Survey::audit)
                .unwrap_or_default()
        },
        || scratch::remove_tree(&layout.scratch),
    );
    if launcher.send(&findings, &[]).is_err() {
        findings
            .into_iter()
            .for_each(|notice| events.notice(notice));
        events.exit(&Exit::killed(Cause::LauncherLost));
    }
}

/// Leaves the launcher's process group and terminal, and lets go of the client's pipes.
fn detach() -> io::Result<()> {
    setsid()?;
    let null = File::options().read(true).write(true).open("/dev/null")?;
    dup2_stdin(&null)?;
    dup2_stdout(&null)?;
    sandbox::become_keeper(c"acpack-guardian")
}

/// Closes what `channel` refers to, and leaves its number harmless, since the value cannot be dropped from here.
fn release(channel: &Channel) -> io::Result<()> {
    crate::sys::replace_descriptor(channel.as_fd(), rustix::stdio::stdin())
}

/// Starts a supervisor for each policy in turn, until one's whole set-up succeeds.
fn enclose(
    policies: &[Policy],
    wiring: Wiring,
    line: &Channel,
) -> Result<((usize, SocketAddr), Vec<OwnedFd>), Refusal> {
    let mut obstacles = Vec::new();
    for (index, policy) in policies.iter().enumerate() {
        let (supervisor, guardian) =
            Channel::pair().or_refuse(Code::Internal, "start the supervisor")?;
        let keep = [guardian.as_fd(), line.as_fd()];
        let forked = sandbox::fork_supervisor(policy.mode, &keep, |placed| {
            supervisor::main(placed, policy, wiring, &guardian, line)
        });
        drop(guardian);
        match forked.and_then(|()| supervisor.outcome("the supervisor")) {
            Ok((proxy, descriptors)) => return Ok(((index, proxy), descriptors)),
            Err(refusal)
                if index + 1 < policies.len() || refusal.code == Code::IsolationUnavailable =>
            {
                obstacles.push(format!("{}: {}", policy.mode, refusal.message));
                sandbox::end_descendants(&policy.layout);
            }
            Err(refusal) => return Err(refusal),
        }
    }
    Err(Code::IsolationUnavailable.because(obstacles.join(". ")))
}
