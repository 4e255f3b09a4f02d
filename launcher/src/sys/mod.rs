//! All of the launcher's `unsafe`: system calls that no library wraps safely.

#![allow(unsafe_code)]

pub mod blocking;
#[cfg(target_os = "linux")]
pub mod linux;
#[cfg(target_os = "macos")]
pub mod macos;

use std::{
    fs, io,
    os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd},
    panic::{AssertUnwindSafe, catch_unwind},
};

use nix::sys::signal::{SigHandler, Signal, signal};
use rustix::process::Pid;

use crate::refusal::EXIT_REFUSED;
#[cfg(target_os = "linux")]
use linux as os;
#[cfg(target_os = "macos")]
use macos as os;

pub use os::PEER_CLOSED;

/// Runs `body` in a child process that holds no descriptor but `keep` and the standard three, and then exits.
///
/// It fails if the caller has started a thread, since the child goes on to allocate and lock.
pub fn fork(keep: &[BorrowedFd], body: impl FnOnce()) -> io::Result<Pid> {
    require_one_thread()?;
    // SAFETY: with one thread, no lock is held and no structure is half written when the process is copied.
    forked(unsafe { libc::fork() }, keep, body)
}

fn require_one_thread() -> io::Result<()> {
    if os::thread_count()? == 1 {
        Ok(())
    } else {
        Err(io::Error::other("a thread has been started"))
    }
}

fn forked(result: libc::pid_t, keep: &[BorrowedFd], body: impl FnOnce()) -> io::Result<Pid> {
    match Pid::from_raw(checked(result)?) {
        Some(child) => Ok(child),
        None => {
            let keep: Vec<RawFd> = keep.iter().map(AsRawFd::as_raw_fd).collect();
            // The values that own the closed descriptors are in frames that the child never returns to.
            let finished =
                close_all_but(&keep).is_ok() && catch_unwind(AssertUnwindSafe(body)).is_ok();
            exit(if finished { 0 } else { EXIT_REFUSED })
        }
    }
}

/// Ends a forked process without running the clean-up that belongs to its parent.
pub fn exit(status: u8) -> ! {
    // SAFETY: `_exit` takes no pointer and does not return.
    unsafe { libc::_exit(status.into()) }
}

/// Owns the inherited descriptors that are named, and closes all others but the standard three.
///
/// It must be called once, before the process opens anything. A number that is standard, repeated or not open
/// gives `None`.
pub fn adopt_inherited<const N: usize>(
    numbers: [Option<RawFd>; N],
) -> io::Result<[Option<OwnedFd>; N]> {
    close_all_but(&numbers.into_iter().flatten().collect::<Vec<_>>())?;
    Ok(std::array::from_fn(|index| {
        let number = numbers[index]
            .filter(|&number| number > 2 && !numbers[..index].contains(&Some(number)))?;
        // SAFETY: F_SETFD takes no pointer, and fails on a number that is not open.
        checked(unsafe { libc::fcntl(number, libc::F_SETFD, libc::FD_CLOEXEC) }).ok()?;
        // SAFETY: the descriptor is open and inherited, so nothing else in this process owns it.
        Some(unsafe { OwnedFd::from_raw_fd(number) })
    }))
}

fn close_all_but(keep: &[RawFd]) -> io::Result<()> {
    let names: Vec<_> = fs::read_dir("/dev/fd")?
        .map(|entry| Ok(entry?.file_name()))
        .collect::<io::Result<_>>()?;
    for number in names.iter().filter_map(|name| name.to_str()?.parse().ok()) {
        if number > 2 && !keep.contains(&number) {
            // SAFETY: both callers know that no value which owns this descriptor will be used again.
            unsafe { libc::close(number) };
        }
    }
    Ok(())
}

/// Makes `descriptor` refer to what `with` does, which lets go of what it referred to.
pub fn replace_descriptor(descriptor: BorrowedFd, with: BorrowedFd) -> io::Result<()> {
    // SAFETY: both are open, and stay so: the owner of `descriptor` can still use and close its number.
    checked(unsafe { libc::dup2(with.as_raw_fd(), descriptor.as_raw_fd()) }).map(drop)
}

/// Undoes a caller's choice to ignore these signals, which a process inherits.
pub fn heed(signals: impl IntoIterator<Item = Signal>) -> io::Result<()> {
    for ignored in signals
        .into_iter()
        .filter(|it| ![Signal::SIGKILL, Signal::SIGSTOP].contains(it))
    {
        // SAFETY: the default disposition runs no code of ours.
        unsafe { signal(ignored, SigHandler::SigDfl) }?;
    }
    Ok(())
}

fn checked<T: Default + PartialOrd>(result: T) -> io::Result<T> {
    if result < T::default() {
        Err(io::Error::last_os_error())
    } else {
        Ok(result)
    }
}
