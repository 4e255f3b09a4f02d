//! What the kernel knows of a TCP connection.

use std::{
    io,
    os::fd::{AsRawFd, BorrowedFd},
};

use libc::c_int;

use super::result::checked;

/// How many of the bytes written to `socket` its peer has not acknowledged.
#[cfg(target_os = "linux")]
pub fn unacknowledged_bytes(socket: BorrowedFd) -> io::Result<c_int> {
    let mut bytes: c_int = 0;
    // SAFETY: TIOCOUTQ writes one `int`.
    checked(unsafe { libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &mut bytes) })?;
    Ok(bytes)
}

/// How many of the bytes written to `socket` its peer has not acknowledged.
#[cfg(target_os = "macos")]
pub fn unacknowledged_bytes(socket: BorrowedFd) -> io::Result<c_int> {
    let mut bytes: c_int = 0;
    let mut size: libc::socklen_t = c_int::BITS / 8;
    // SAFETY: SO_NWRITE writes one `int`, and `size` is that of `bytes`.
    checked(unsafe {
        libc::getsockopt(
            socket.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_NWRITE,
            (&raw mut bytes).cast(),
            &mut size,
        )
    })?;
    Ok(bytes)
}

/// How many of the bytes written to `socket` have never left this machine.
#[cfg(target_os = "linux")]
pub fn unsent_bytes(socket: BorrowedFd) -> io::Result<c_int> {
    let mut bytes: c_int = 0;
    // SAFETY: SIOCOUTQNSD writes one `int`.
    checked(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCOUTQNSD, &mut bytes) })?;
    Ok(bytes)
}

/// macOS does not count those bytes apart from the unacknowledged ones.
#[cfg(target_os = "macos")]
pub fn unsent_bytes(_socket: BorrowedFd) -> io::Result<c_int> {
    Err(io::ErrorKind::Unsupported.into())
}
