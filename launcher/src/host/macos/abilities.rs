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
