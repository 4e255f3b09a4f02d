//! The process that becomes the agent: it confines itself, waits for admission, and executes.

use std::{
    io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::process::CommandExt,
    },
    process::Command,
};

use rustix::{
    fs::{Access, access},
    process::{chdir, geteuid, ioctl_tiocsctty, setsid},
    stdio::{dup2_stderr, dup2_stdin, dup2_stdout},
};

use super::{
    channel::Channel, descriptor::Descriptor, invocation::Invocation, protocol::AgentReport,
    stdio::Wiring,
};
use crate::{
    policy::SandboxPolicy,
    refusal::{Code, OrRefuse, Refusal},
    sandbox::Sandbox,
    sys::{job, signals},
};

/// Returns only if the agent was not started.
pub fn main(
    policy: &SandboxPolicy,
    sandbox: &Sandbox,
    wiring: Wiring,
    stdio: &[OwnedFd; 3],
    supervisor: &Channel<AgentReport, Invocation>,
) {
    match confine(policy, sandbox, wiring, stdio) {
        Ok(calls) => supervisor.post(&AgentReport::Confined { calls }),
        Err(refusal) => return supervisor.post(&AgentReport::Failed(refusal)),
    }
    #[cfg(target_os = "linux")]
    if policy.mode != crate::policy::Mode::None
        && let Err(refusal) = crate::sandbox::self_check::make_trial_call()
    {
        return supervisor.post(&AgentReport::Failed(refusal));
    }
    let Ok(invocation) = supervisor.receive() else {
        return;
    };
    if invocation.is_job
        && let Err(refusal) =
            job::anchor_group(supervisor.as_fd()).or_refuse(Code::Internal, "set up job control")
    {
        return supervisor.post(&AgentReport::Failed(refusal));
    }
    let refusal = execute(invocation);
    supervisor.post(&AgentReport::Failed(refusal));
}

/// Gives the descriptor on which this process's supervised calls arrive.
fn confine(
    policy: &SandboxPolicy,
    sandbox: &Sandbox,
    wiring: Wiring,
    stdio: &[OwnedFd; 3],
) -> Result<Option<Descriptor>, Refusal> {
    take_stdio(wiring, stdio).or_refuse(Code::Internal, "give the agent its stdio")?;
    signals::reset_signal_handlers().or_refuse(Code::Internal, "reset the agent's signals")?;
    signals::set_blocked(&[]).or_refuse(Code::Internal, "unblock the agent's signals")?;
    enter_workspace(policy)?;
    let calls = sandbox.enter()?;
    Ok(calls.map(Descriptor))
}

fn take_stdio(wiring: Wiring, [input, output, errors]: &[OwnedFd; 3]) -> io::Result<()> {
    // A session of its own keeps the agent from the caller's terminal and process group.
    setsid()?;
    if wiring == Wiring::Terminal {
        ioctl_tiocsctty(input)?;
    }
    dup2_stdin(input)?;
    dup2_stdout(output)?;
    dup2_stderr(errors)?;
    Ok(())
}

/// The capabilities are gone by now, so root finds out here what it cannot do in another user's folders.
fn enter_workspace(policy: &SandboxPolicy) -> Result<(), Refusal> {
    let to_read = Access::READ_OK | Access::EXEC_OK;
    let to_change = Access::WRITE_OK | Access::EXEC_OK;
    let private = &policy.layout.private;
    access(private, to_change).or_refuse(
        Code::ScratchUnusable,
        format_args!("use {} without privileges", private.display()),
    )?;

    let workspace = &policy.workspace;
    let needed = if policy.read_only { to_read } else { to_change };
    let Err(cause) = access(workspace, needed).and_then(|()| chdir(workspace)) else {
        return Ok(());
    };
    if cause == rustix::io::Errno::ROFS {
        return Err(Code::WorkspaceRefused.because(format_args!(
            "the workspace {} is mounted read-only; mount it for writing, or pass --read-only",
            workspace.display()
        )));
    }
    let remedy = if policy.workspace_owner == geteuid().as_raw() {
        "change its mode, or pass --read-only".to_owned()
    } else {
        format!(
            "run the launcher as its owner, user {}",
            policy.workspace_owner
        )
    };
    Err(Code::WorkspaceRefused.because(format_args!(
        "the agent holds no privileges, and so cannot use the workspace {}: {cause}; {remedy}",
        workspace.display()
    )))
}

/// Returns only if `exec` fails.
fn execute(
    Invocation {
        argv, environment, ..
    }: Invocation,
) -> Refusal {
    let program = &argv[0];
    let failure = Command::new(program)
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
    Code::StartFailed.because(format_args!(
        "cannot start {}: {failure}{remedy}",
        program.display()
    ))
}
