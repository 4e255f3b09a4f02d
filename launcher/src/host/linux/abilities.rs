//! What this kernel offers.

use std::{env, io, path::Path};

use rustix::fs::{StatVfsMountFlags, statvfs};

use crate::{
    cli::Isolation,
    policy::Mode,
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
    if isolation == Isolation::None {
        return Ok(vec![Mode::None]);
    }
    if isolation == Isolation::Seatbelt {
        return Err(Code::IsolationUnavailable
            .because("that mode is macOS's; on Linux pass --isolation auto"));
    }
    let landlock_abi = landlock_abi()?;
    std::fs::metadata("/proc/thread-self/children")
        .or_refuse(Code::IsolationUnavailable, "list child processes in /proc")?;
    let (namespaces, landlock) = (
        Mode::Namespaces { landlock_abi },
        Mode::Landlock { landlock_abi },
    );
    Ok(match isolation {
        Isolation::Namespaces => vec![namespaces],
        Isolation::Landlock => vec![landlock],
        _ => vec![namespaces, landlock],
    })
}

fn landlock_abi() -> Result<i32, Refusal> {
    let cap = env::var(ABI_CAP).map_or(Ok(NEWEST_ABI), |cap| cap.trim().parse());
    let cap = cap
        .or_refuse(Code::IsolationUnavailable, format_args!("read {ABI_CAP}"))?
        .min(NEWEST_ABI);
    let problem = match sys::linux::landlock_abi().map(|abi| abi.min(cap)) {
        Ok(abi) if abi >= OLDEST_ABI => return Ok(abi),
        Ok(abi) => format!("Landlock ABI {abi} is too old; use Linux 5.19 or later"),
        Err(cause) if cause.raw_os_error() == Some(libc::EOPNOTSUPP) => {
            "Landlock is turned off; add landlock to the kernel's lsm= boot parameter".into()
        }
        Err(cause) => {
            format!(
                "Landlock is not available ({cause}); use Linux 5.19 or later, and allow the landlock_* calls"
            )
        }
    };
    Err(Refusal::no_isolation(problem))
}

pub fn allows_execution(folder: &Path) -> io::Result<bool> {
    Ok(!statvfs(folder)?.f_flag.contains(StatVfsMountFlags::NOEXEC))
}
