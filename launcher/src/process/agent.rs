//! The process that becomes the agent: it confines itself, waits for admission, and executes.

use std::{
    io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::process::CommandExt,
    },
    process::Command,
};

use nix::sys::signal::{SigSet, Signal};
use rustix::{
    fs::{Access, access},
    process::{chdir, geteuid, ioctl_tiocsctty, setsid},
    stdio::{dup2_stderr, dup2_stdin, dup2_stdout},
};

use super::{Channel, Invocation};
use crate::{
    policy::Policy,
    process::stdio::Wiring,
    refusal::{Code, OrRefuse, Refusal},
    sandbox::Sandbox,
    sys,
};

pub fn main(
    policy: &Policy,
    sandbox: &Sandbox,
    wiring: Wiring,
    stdio: &[OwnedFd; 3],
    supervisor: &Channel,
) {
    let confined = take_stdio(wiring, stdio).or_refuse(Code::Internal, "give the agent its stdio");
    match confined
        .and_then(|()| enter_folders(policy))
        .and_then(|()| sandbox.enter())
    {
        Ok(calls) => supervisor.tell(Ok(()), &calls.iter().map(AsFd::as_fd).collect::<Vec<_>>()),
        Err(refusal) => return supervisor.tell::<()>(Err(refusal), &[]),
    }
    let Ok((Invocation { argv, environment }, _)) = supervisor.receive() else {
        return;
    };
    let failure = Command::new(&argv[0])
        .args(&argv[1..])
        .env_clear()
        .envs(environment)
        .exec();
    let remedy = match failure.kind() {
        io::ErrorKind::NotFound => "; it, or the interpreter that it names, is not in the sandbox",
        io::ErrorKind::PermissionDenied => {
            "; it must be executable, and in the pack, the workspace or a folder on PATH"
        }
        _ => "",
    };
    let refusal = Code::StartFailed.because(format_args!(
        "cannot start {}: {failure}{remedy}",
        argv[0].display()
    ));
    let _ = supervisor.send(&refusal, &[]);
}

/// A session of its own keeps the agent from the caller's terminal and process group. It also starts with no signal
/// blocked or ignored.
fn take_stdio(wiring: Wiring, [input, output, errors]: &[OwnedFd; 3]) -> io::Result<()> {
    setsid()?;
    if wiring == Wiring::Terminal {
        ioctl_tiocsctty(input)?;
    }
    dup2_stdin(input)?;
    dup2_stdout(output)?;
    dup2_stderr(errors)?;
    sys::heed(Signal::iterator())?;
    Ok(SigSet::empty().thread_set_mask()?)
}

/// The privileges are gone by now, so root finds out here what it cannot do in another user's folders.
fn enter_folders(policy: &Policy) -> Result<(), Refusal> {
    let (read, change) = (
        Access::READ_OK | Access::EXEC_OK,
        Access::WRITE_OK | Access::EXEC_OK,
    );
    let (private, workspace) = (&policy.layout.private, &policy.workspace);
    access(private, change).or_refuse(
        Code::ScratchUnusable,
        format_args!("use {} without privileges", private.display()),
    )?;
    let entered = access(workspace, if policy.read_only { read } else { change })
        .and_then(|()| chdir(workspace));
    entered.map_err(|cause| {
        let remedy = match policy.workspace_owner {
            owner if owner != geteuid().as_raw() => {
                format!("run the launcher as its owner, user {owner}")
            }
            _ => "change its mode, or pass --read-only".into(),
        };
        Code::WorkspaceRefused.because(format_args!(
            "the agent holds no privileges, and so cannot use the workspace {}: {cause}; {remedy}",
            workspace.display()
        ))
    })
}
