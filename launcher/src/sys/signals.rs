//! Signal masks and dispositions, which rustix leaves to the C library.

use std::{io, mem, ptr};

use rustix::process::Signal;

/// Blocks exactly these signals, in this thread and in all that it starts.
pub fn set_blocked(signals: &[Signal]) -> io::Result<()> {
    let set = set_of(signals);
    // SAFETY: the call only reads `set`, and the old mask is not asked for.
    zero_or_error(unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &set, ptr::null_mut()) })
}

/// Waits for one of these signals, which every thread must have blocked.
pub fn wait_for(signals: &[Signal]) -> io::Result<Signal> {
    let set = set_of(signals);
    let mut number = 0;
    // SAFETY: the call reads `set` and writes one int.
    zero_or_error(unsafe { libc::sigwait(&set, &mut number) })?;
    Signal::from_named_raw(number).ok_or_else(|| io::Error::other("an unknown signal came"))
}

/// Who gets a signal that this process sends itself.
#[derive(Clone, Copy)]
pub enum Whom {
    Process,
    Group,
}

/// Has `signal` do what it would if this thread did not block it. Afterwards the thread blocks exactly `blocked`.
pub fn take_default_action(signal: Signal, whom: Whom, blocked: &[Signal]) -> io::Result<()> {
    let mut others = blocked.to_vec();
    others.retain(|&other| other != signal);
    set_blocked(&others)?;
    match whom {
        // SAFETY: this call takes no pointer, and the signal has no handler of ours.
        Whom::Process => unsafe { libc::raise(signal.as_raw()) },
        // SAFETY: the same holds for this call.
        Whom::Group => unsafe { libc::kill(0, signal.as_raw()) },
    };
    set_blocked(blocked)
}

/// Undoes a caller's choice to ignore a signal, which a process inherits.
pub fn reset_handler(signal: Signal) -> io::Result<()> {
    // SAFETY: the default disposition runs no code of ours.
    let previous = unsafe { libc::signal(signal.as_raw(), libc::SIG_DFL) };
    if previous == libc::SIG_ERR {
        Err(io::Error::last_os_error())
    } else {
        Ok(())
    }
}

/// As [`reset_handler`], for every standard signal that can be ignored.
pub fn reset_signal_handlers() -> io::Result<()> {
    for signal in (1..32).filter_map(Signal::from_named_raw) {
        if signal != Signal::KILL && signal != Signal::STOP {
            reset_handler(signal)?;
        }
    }
    Ok(())
}

/// Gives a signal a handler that does nothing. macOS discards a signal that would be ignored, even if it is awaited.
#[cfg(target_os = "macos")]
pub fn keep_deliverable(signal: Signal) -> io::Result<()> {
    extern "C" fn nothing(_: libc::c_int) {}
    // SAFETY: the handler touches nothing.
    let previous =
        unsafe { libc::signal(signal.as_raw(), nothing as *const () as libc::sighandler_t) };
    if previous == libc::SIG_ERR {
        Err(io::Error::last_os_error())
    } else {
        Ok(())
    }
}

fn set_of(signals: &[Signal]) -> libc::sigset_t {
    // SAFETY: a `sigset_t` is all integers, and with every bit clear it is the empty set.
    let mut set: libc::sigset_t = unsafe { mem::zeroed() };
    for signal in signals {
        // SAFETY: `set` is initialised, and a `Signal` holds a valid number.
        unsafe { libc::sigaddset(&mut set, signal.as_raw()) };
    }
    set
}

/// The thread functions give their error as their result, not in `errno`.
fn zero_or_error(result: libc::c_int) -> io::Result<()> {
    if result == 0 {
        Ok(())
    } else {
        Err(io::Error::from_raw_os_error(result))
    }
}
