//! Calls aimed at another process: limits, scheduling, and below Landlock ABI 6 signals. Only at the agent's own.

use std::io;

use libc::*;
use rustix::{
    io::Errno,
    process::{Pid, Signal},
};

use super::{
    super::processes::{descendants, group_members, is_descendant, signal_descendant, status_pid},
    Mediator,
    call::{Call, Reply},
};
use crate::{notice::Area, sys};

/// Nothing, if the call is not of this kind.
pub fn mediate(mediator: &Mediator, call: &Call) -> Option<io::Result<Reply>> {
    // The target is in a register, so the agent cannot change it after the check.
    let target = match call.number() {
        SYS_kill => return Some(kill(mediator, call)),
        SYS_tkill | SYS_tgkill | SYS_rt_sigqueueinfo | SYS_rt_tgsigqueueinfo | SYS_prlimit64 => {
            call.int(0)
        }
        SYS_sched_setaffinity | SYS_sched_setscheduler | SYS_sched_setparam | SYS_sched_setattr => {
            call.int(0)
        }
        SYS_setpriority | SYS_ioprio_set => call.int(1),
        SYS_fcntl => call.int(2),
        _ => return None,
    };
    Some(match positive(target) {
        Some(pid) if is_descendant(pid) => Ok(Reply::Continue),
        _ => refuse(mediator, target),
    })
}

/// The supervisor sends the signal itself, by pidfd, since an id could pass to a process outside in between.
fn kill(mediator: &Mediator, call: &Call) -> io::Result<Reply> {
    let (target, caller) = (call.int(0), status_pid(call.thread, "Tgid"));
    // Signal 0 only asks whether the target exists, and the caller's own id cannot pass on while it waits.
    if call.int(1) == 0 || positive(target).is_some_and(|target| Some(target) == caller) {
        return Ok(Reply::Continue);
    }
    let signal: Signal = sys::linux::signal_by_number(call.int(1)).ok_or(Errno::INVAL)?;
    let mut recipients = match (positive(target), positive(target.saturating_neg())) {
        (Some(process), _) => vec![process],
        _ if target == -1 => descendants()
            .into_iter()
            .filter(|&pid| Some(pid) != caller)
            .collect(),
        (_, group) => group.map(group_members).unwrap_or_default(),
    };
    // The caller goes last, lest it be killed before the others.
    recipients.sort_by_key(|&pid| Some(pid) == caller);
    let reached = recipients
        .into_iter()
        .filter(|&pid| signal_descendant(pid, signal).is_ok())
        .count();
    if reached > 0 {
        Ok(Reply::Done)
    } else {
        refuse(mediator, target)
    }
}

fn positive(id: c_int) -> Option<Pid> {
    Pid::from_raw(id.max(0))
}

fn refuse(mediator: &Mediator, target: c_int) -> io::Result<Reply> {
    if positive(target.saturating_abs())
        .and_then(|pid| status_pid(pid, "Pid"))
        .is_none_or(is_descendant)
    {
        return Err(Errno::SRCH.into());
    }
    mediator.deny(
        Area::Process,
        format_args!("process {target}"),
        "it is not one that the agent started",
        EPERM,
    )
}
