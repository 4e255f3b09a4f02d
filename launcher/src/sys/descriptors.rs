//! Descriptors that this process inherited.

use std::{
    fs, io,
    os::fd::{FromRawFd, OwnedFd, RawFd},
};

use super::result::checked;

/// Owns the inherited descriptors that are named, and closes all others but the standard three.
///
/// It must be called once, before the process opens anything. A number that is standard, repeated or not open
/// gives `None`.
pub fn adopt_inherited<const N: usize>(
    numbers: [Option<RawFd>; N],
) -> io::Result<[Option<OwnedFd>; N]> {
    let named: Vec<RawFd> = numbers.into_iter().flatten().collect();
    // SAFETY: the process has opened nothing yet, so no value owns any of these descriptors.
    unsafe { close_all_but(&named) }?;
    Ok(std::array::from_fn(|index| {
        let number = numbers[index]?;
        let is_repeated = numbers[..index].contains(&Some(number));
        if number <= libc::STDERR_FILENO || is_repeated {
            return None;
        }
        // SAFETY: F_SETFD takes no pointer, and fails on a number that is not open.
        checked(unsafe { libc::fcntl(number, libc::F_SETFD, libc::FD_CLOEXEC) }).ok()?;
        // SAFETY: the descriptor is open and inherited, so nothing else in this process owns it.
        Some(unsafe { OwnedFd::from_raw_fd(number) })
    }))
}

/// Closes every descriptor but `keep` and the standard three.
///
/// # Safety
///
/// No value that owns one of the closed descriptors may be used or dropped afterwards.
pub unsafe fn close_all_but(keep: &[RawFd]) -> io::Result<()> {
    let mut open: Vec<RawFd> = Vec::new();
    for entry in fs::read_dir("/dev/fd")? {
        if let Ok(number) = entry?.file_name().to_string_lossy().parse() {
            open.push(number);
        }
    }
    for number in open {
        if number > libc::STDERR_FILENO && !keep.contains(&number) {
            // SAFETY: the caller vouches that nothing will use this descriptor again.
            unsafe { libc::close(number) };
        }
    }
    Ok(())
}
