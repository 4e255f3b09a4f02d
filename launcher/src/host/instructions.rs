//! Reading the file of `--instructions`.

use std::{
    fs::File,
    io::{self, Read},
    os::fd::OwnedFd,
    path::Path,
};

use rustix::fs::{Mode, OFlags};

use super::paths::{not_found, resolve};
use crate::{
    policy::{InstructionsFile, Origin},
    refusal::Refusal,
};

const MAX_BYTES: usize = 1 << 20;

pub fn read(path: &Path) -> Result<InstructionsFile, Refusal> {
    let refuse = |problem: &str| Origin::Instructions.refuse(path, problem);
    let resolved = resolve(path).map_err(|cause| refuse(&not_found(path, &cause)))?;
    if !resolved.path.is_file() {
        return Err(refuse("is not a regular file"));
    }
    let bytes =
        read_start(&resolved.path).map_err(|cause| refuse(&format!("cannot be read: {cause}")))?;
    if bytes.len() > MAX_BYTES {
        return Err(refuse("is over the limit of 1 MiB"));
    }
    let text = match str::from_utf8(&bytes) {
        Ok(text) if !text.contains('\0') => text,
        _ => return Err(refuse("is not text in UTF-8; save it as that")),
    };
    let text = text.trim_start_matches('\u{feff}');
    Ok(InstructionsFile {
        resolved,
        text: text.replace("\r\n", "\n").replace('\r', "\n"),
    })
}

fn read_start(path: &Path) -> io::Result<Vec<u8>> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(open_through_no_link(path, flags)?);
    let mut bytes = Vec::new();
    file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Another launch's agent may have put a link on the way since the path was resolved.
#[cfg(target_os = "linux")]
fn open_through_no_link(path: &Path, flags: OFlags) -> rustix::io::Result<OwnedFd> {
    use rustix::fs::{open, openat};

    // A host that is a sandbox itself may lack `openat2`.
    let way = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let mut names = path.iter();
    let last = names.next_back().unwrap_or_default();
    let mut folder = open("/", way, Mode::empty())?;
    for name in names {
        folder = openat(&folder, name, way, Mode::empty())?;
    }
    openat(&folder, last, flags | OFlags::NOFOLLOW, Mode::empty())
}

#[cfg(target_os = "macos")]
fn open_through_no_link(path: &Path, flags: OFlags) -> rustix::io::Result<OwnedFd> {
    let no_links = OFlags::from_bits_retain(libc::O_NOFOLLOW_ANY.cast_unsigned());
    rustix::fs::open(path, flags | no_links, Mode::empty())
}
