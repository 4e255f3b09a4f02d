//! What macOS offers.

use std::{io, path::Path};

use nix::{mount::MntFlags, sys::statfs::statfs};
use rustix::process::geteuid;

use crate::{
    policy::{Isolation, Mode},
    refusal::{Code, Refusal},
};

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
