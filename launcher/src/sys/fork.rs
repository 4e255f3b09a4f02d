//! Forking. The child goes on to allocate and lock, so only a process with one thread may fork.

use std::{
    io,
    os::fd::{AsRawFd, BorrowedFd, RawFd},
    panic::{AssertUnwindSafe, catch_unwind},
};

use rustix::process::Pid;

#[cfg(target_os = "linux")]
use super::linux::thread_count;
#[cfg(target_os = "macos")]
use super::macos::thread_count;
use super::{descriptors::close_all_but, result::checked};
use crate::refusal::EXIT_REFUSED;

/// Runs `body` in a child process that holds no descriptor but `keep` and the standard three, and then exits.
pub fn fork(keep: &[BorrowedFd], body: impl FnOnce()) -> io::Result<Pid> {
    require_one_thread()?;
    // SAFETY: with one thread, no lock is held and no structure is half written when the process is copied.
    let result = unsafe { libc::fork() };
    run_if_child(result, keep, body)
}

/// As [`fork`], with the child as the first process of new namespaces.
#[cfg(target_os = "linux")]
pub fn fork_into(
    namespaces: rustix::thread::UnshareFlags,
    keep: &[BorrowedFd],
    body: impl FnOnce(),
) -> io::Result<Pid> {
    let flags = u64::from(namespaces.bits() | libc::SIGCHLD.cast_unsigned());
    require_one_thread()?;
    // SAFETY: with no new stack and no flag that shares memory, `clone` is `fork`, and the caller has one thread.
    let result = unsafe { libc::syscall(libc::SYS_clone, flags, 0usize, 0usize, 0usize, 0usize) };
    run_if_child(
        result.try_into().expect("a process id is an int"),
        keep,
        body,
    )
}

fn require_one_thread() -> io::Result<()> {
    if thread_count()? == 1 {
        Ok(())
    } else {
        Err(io::Error::other("a thread has been started"))
    }
}

fn run_if_child(result: libc::pid_t, keep: &[BorrowedFd], body: impl FnOnce()) -> io::Result<Pid> {
    if let Some(child) = Pid::from_raw(checked(result)?) {
        return Ok(child);
    }
    let keep: Vec<RawFd> = keep.iter().map(AsRawFd::as_raw_fd).collect();
    // SAFETY: the values that own the closed descriptors are in frames that the child never returns to.
    let closed = unsafe { close_all_but(&keep) };
    let finished = closed.is_ok() && catch_unwind(AssertUnwindSafe(body)).is_ok();
    exit(if finished { 0 } else { EXIT_REFUSED })
}

/// Ends a forked process without running the clean-up that belongs to its parent.
pub fn exit(status: u8) -> ! {
    // SAFETY: `_exit` takes no pointer and does not return.
    unsafe { libc::_exit(status.into()) }
}
