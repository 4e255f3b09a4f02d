//! Job control for a program that leads its own session.
//!
//! The kernel discards SIGTSTP for an orphaned process group: one in which no member has a parent in another group
//! of the same session. A terminal interface that answers Ctrl-Z with that signal would then wait for ever to be
//! continued. Two idle processes, confined like the agent, keep its group from being orphaned.

use std::{
    io::{self, Read},
    os::fd::{AsRawFd, BorrowedFd},
    thread,
    time::Duration,
};

use rustix::process::{Pid, Signal, WaitOptions, getpgrp, setpgid, waitpid};

use super::{fork::exit, result::checked, signals};

/// How many processes [`anchor_group`] leaves.
pub const ANCHORS: usize = 2;

/// Lets this process's group be stopped. The caller has one thread, and the new processes do not hold `channel`.
pub fn anchor_group(channel: BorrowedFd) -> io::Result<()> {
    let group = getpgrp();
    let (mut ready, not_ready) = io::pipe()?;
    // The first child exits at once, so that the agent has no child that it does not know of.
    let Some(first) = fork()? else {
        // SAFETY: the descriptor's owner is in a frame that this process never returns to.
        unsafe { libc::close(channel.as_raw_fd()) };
        if let Ok(None) = fork() {
            let _ = run_anchors(group, not_ready);
        }
        exit(0)
    };
    drop(not_ready);
    waitpid(Some(first), WaitOptions::empty())?;
    ready.read_to_end(&mut Vec::new())?;
    Ok(())
}

/// This process leaves `group`, and its child joins it again. Both last until the group is killed.
fn run_anchors(group: Pid, not_ready: io::PipeWriter) -> io::Result<()> {
    let every_signal: Vec<Signal> = (1..32).filter_map(Signal::from_named_raw).collect();
    signals::set_blocked(&every_signal)?;
    setpgid(None, None)?;
    if let Some(member) = fork()? {
        drop(not_ready);
        waitpid(Some(member), WaitOptions::empty())?;
        return Ok(());
    }
    setpgid(None, Some(group))?;
    drop(not_ready);
    loop {
        thread::sleep(Duration::MAX);
    }
}

/// Gives nothing in the child. Unlike [`super::fork`] it opens no file, since the supervisor answers no call yet.
fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: the agent's process has one thread, so no lock is held when it is copied.
    let result = unsafe { libc::fork() };
    Ok(Pid::from_raw(checked(result)?))
}
