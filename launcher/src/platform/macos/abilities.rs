//! What macOS offers, and the launcher's own limits there.

use std::{io, path::Path};

use nix::{
    mount::MntFlags,
    sys::{signal::Signal, statfs::statfs},
};
use rustix::process::{Resource, Rlimit, geteuid, getrlimit, setrlimit};

use crate::{
    cli::Isolation,
    policy::Mode,
    refusal::{Code, OrRefuse, Refusal},
    sys,
};

/// `OPEN_MAX`, the most that every version accepts.
const MOST_DESCRIPTORS: u64 = 10240;

pub fn modes(isolation: Isolation) -> Result<Vec<Mode>, Refusal> {
    let problem = match isolation {
        Isolation::None => return Ok(vec![Mode::None]),
        Isolation::Namespaces | Isolation::Landlock => {
            "that mode is Linux's; on macOS pass --isolation auto"
        }
        _ if geteuid().is_root() => {
            "root cannot give up its privileges on macOS; run the launcher as another user"
        }
        Isolation::Auto | Isolation::Seatbelt => return Ok(vec![Mode::Seatbelt]),
    };
    Err(Code::IsolationUnavailable.because(problem))
}

pub fn allows_execution(folder: &Path) -> io::Result<bool> {
    Ok(!statfs(folder)?.flags().contains(MntFlags::MNT_NOEXEC))
}

/// An ordinary user has none to drop, which leaves the defaults that do not suit the launcher's own process.
pub fn drop_privileges(_: Mode) -> Result<(), Refusal> {
    // The default of 256 is too few for the proxy. Under a lower hard limit it makes do.
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(
        Resource::Nofile,
        Rlimit {
            current: limit.current.map(|it| it.max(MOST_DESCRIPTORS)),
            ..limit
        },
    );
    sys::macos::keep_signal(Signal::SIGWINCH)
        .or_refuse(Code::Internal, "watch the terminal's size")?;
    // Credentials are in this memory.
    setrlimit(
        Resource::Core,
        Rlimit {
            current: Some(0),
            maximum: Some(0),
        },
    )
    .or_refuse(Code::IsolationUnavailable, "turn off core dumps")
}
