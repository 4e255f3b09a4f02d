//! What macOS offers.

use std::{io, path::Path};

use nix::{mount::MntFlags, sys::statfs::statfs};
use rustix::process::geteuid;

use crate::{
    policy::{Isolation, Mode, macos},
    refusal::{Code, Refusal},
};

pub fn modes(isolation: Isolation) -> Result<Vec<Mode>, Refusal> {
    let mode = macos::mode(isolation)?;
    if mode == Mode::Seatbelt && geteuid().is_root() {
        return Err(Code::IsolationUnavailable.because(
            "root cannot give up its privileges on macOS; run the launcher as another user",
        ));
    }
    Ok(vec![mode])
}

pub fn allows_execution(folder: &Path) -> io::Result<bool> {
    Ok(!statfs(folder)?.flags().contains(MntFlags::MNT_NOEXEC))
}

/// What works less well on this kernel than on others.
pub fn kernel_caveat() -> Option<&'static str> {
    None
}
