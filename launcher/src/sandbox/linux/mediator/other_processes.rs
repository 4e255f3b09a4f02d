//! Calls aimed at another process: limits, scheduling, and below Landlock ABI 6 signals. Only at the agent's own.

use std::io;

use libc::c_int;
use rustix::{
    io::Errno,
    process::{Pid, Signal},
};

use super::{
    call::{Call, Reply},
    context::Context,
};
use crate::{
    notice::Area,
    sandbox::linux::processes::{
        descendants, group_members, is_descendant, signal_descendant, status_pid,
    },
    sys,
};

/// Lets a call go on if `id` is one of the agent's processes. The id is in a register, so the agent cannot change it
/// after the check.
pub fn allow_if_own(context: &Context, id: c_int) -> io::Result<Reply> {
    if positive(id).is_some_and(is_descendant) {
        Ok(Reply::Continue)
    } else {
        refuse(context, id)
    }
}

/// The supervisor sends the signal itself, by pidfd, since an id could pass to a process outside in between.
pub fn kill(context: &Context, call: &Call) -> io::Result<Reply> {
    let id = call.int(0);
    let signal_number = call.int(1);
    let caller = status_pid(call.caller.thread, "Tgid");
    let is_to_itself = caller.is_some() && positive(id) == caller;
    // Signal 0 only asks whether a process exists, and the caller's own id cannot pass on while it waits.
    if signal_number == 0 || is_to_itself {
        return Ok(Reply::Continue);
    }
    let signal: Signal = sys::linux::signal_by_number(signal_number).ok_or(Errno::INVAL)?;
    let mut recipients = recipients(id, caller);
    // The caller goes last, so that it is not killed before the others.
    recipients.sort_by_key(|&pid| Some(pid) == caller);
    let mut reached_any = false;
    for pid in recipients {
        reached_any |= signal_descendant(pid, signal).is_ok();
    }
    if reached_any {
        Ok(Reply::Done)
    } else {
        refuse(context, id)
    }
}

/// The processes that the first argument of `kill` names: one process, all but the caller, or a group.
fn recipients(id: c_int, caller: Option<Pid>) -> Vec<Pid> {
    if let Some(process) = positive(id) {
        return vec![process];
    }
    if id == -1 {
        let mut all = descendants();
        all.retain(|&pid| Some(pid) != caller);
        return all;
    }
    let group = positive(id.saturating_neg());
    group.map(group_members).unwrap_or_default()
}

fn positive(id: c_int) -> Option<Pid> {
    Pid::from_raw(id.max(0))
}

/// Reports a denial only for a process that exists outside the sandbox.
fn refuse(context: &Context, id: c_int) -> io::Result<Reply> {
    let existing = positive(id.saturating_abs()).and_then(|pid| status_pid(pid, "Pid"));
    if existing.is_none_or(is_descendant) {
        return Err(Errno::SRCH.into());
    }
    let reason = "it is not one that the agent started";
    context.deny(
        Area::Process,
        format_args!("process {id}"),
        reason,
        Errno::PERM,
    )
}
