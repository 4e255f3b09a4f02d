//! What this kernel offers.

use std::{env, fs, io, path::Path};

use rustix::fs::{StatVfsMountFlags, statvfs};

use crate::{
    policy::{Isolation, Mode},
    refusal::{Code, OrRefuse, Refusal},
    sys,
};

/// Linux 5.19. Below it Landlock forbids every rename between folders.
const OLDEST_ABI: i32 = 2;
/// The newest whose rights the launcher uses.
const NEWEST_ABI: i32 = 10;
/// Caps the ABI, to try what an older kernel would do. Seccomp makes up the difference, so nothing is weakened.
const ABI_CAP: &str = "ACPACK_LANDLOCK_ABI";

/// The modes to try, strongest first. Whether namespaces work shows only in setting them up.
pub fn modes(isolation: Isolation) -> Result<Vec<Mode>, Refusal> {
    let namespaces = |landlock_abi| Mode::Namespaces { landlock_abi };
    let landlock = |landlock_abi| Mode::Landlock { landlock_abi };
    match isolation {
        Isolation::Auto => usable_abi().map(|abi| vec![namespaces(abi), landlock(abi)]),
        Isolation::Namespaces => usable_abi().map(|abi| vec![namespaces(abi)]),
        Isolation::Landlock => usable_abi().map(|abi| vec![landlock(abi)]),
        Isolation::Seatbelt => Err(Code::IsolationUnavailable
            .because("that mode is macOS's; on Linux pass --isolation auto")),
        Isolation::None => Ok(vec![Mode::None]),
    }
}

/// What works less well on this kernel than on others.
pub fn kernel_caveat() -> Option<&'static str> {
    let caveat = "this kernel lets a signal interrupt a supervised call at any moment; see \"Signals on RHEL 9\" in the manual";
    (!sys::linux::can_defer_signals()).then_some(caveat)
}

/// The Landlock ABI to use, if the kernel has all that both modes need.
fn usable_abi() -> Result<i32, Refusal> {
    let cap = abi_cap()?;
    let abi = sys::linux::landlock_abi().map_err(no_landlock)?.min(cap);
    if abi < OLDEST_ABI {
        return Err(Code::IsolationUnavailable.because(format_args!(
            "Landlock ABI {abi} is too old; use Linux 5.19 or later"
        )));
    }
    fs::metadata("/proc/thread-self/children")
        .or_refuse(Code::IsolationUnavailable, "list child processes in /proc")?;
    Ok(abi)
}

fn abi_cap() -> Result<i32, Refusal> {
    let Ok(text) = env::var(ABI_CAP) else {
        return Ok(NEWEST_ABI);
    };
    let cap: i32 = text
        .trim()
        .parse()
        .or_refuse(Code::IsolationUnavailable, format_args!("read {ABI_CAP}"))?;
    Ok(cap.min(NEWEST_ABI))
}

fn no_landlock(cause: io::Error) -> Refusal {
    let remedy = match cause.raw_os_error() {
        Some(libc::EOPNOTSUPP) => {
            "it is turned off, so add landlock to the kernel's lsm= boot parameter"
        }
        Some(libc::ENOSYS) => {
            "use Linux 5.19 or later and allow the landlock_* calls. Without Landlock only --isolation none runs, \
             and it confines nothing"
        }
        _ => "allow the landlock_* calls",
    };
    Code::IsolationUnavailable.because(format_args!("Landlock is not available: {cause}; {remedy}"))
}

/// Yama's `kernel.yama.ptrace_scope`, on a kernel that has it.
pub fn ptrace_scope() -> Option<u8> {
    let scope = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").ok()?;
    scope.trim().parse().ok()
}

pub fn allows_execution(folder: &Path) -> io::Result<bool> {
    Ok(!statvfs(folder)?.f_flag.contains(StatVfsMountFlags::NOEXEC))
}
