//! Binding a UNIX socket to a path, as the agent would have.

use std::{
    io,
    os::fd::{AsFd, OwnedFd},
    path::Path,
};

use libc::AT_FDCWD;
use rustix::{
    fs::{self, Mode, OFlags},
    io::Errno,
    net::{self, AddressFamily, SocketAddrUnix, SocketFlags, sockopt},
    process::{chdir, fchdir},
};

use super::{
    call::{Call, handle_path, location},
    context::Context,
    guard::Guard,
    sockets::UnixName,
};

/// Binds within the supervisor's Landlock domain. Gives the new file, unless the agent put another in its place
/// before it could be looked at.
pub fn bind(
    context: &Context,
    guard: &Guard,
    call: &Call,
    socket: &OwnedFd,
    path: &Path,
) -> io::Result<Option<UnixName>> {
    let create = |folder: &OwnedFd| create_file(call, socket, path, folder);
    let file = guard.create_socket_file(call, path, create)?;
    if context.policy.can_change(&location(file.as_fd())?) && is_silent(socket, &file)? {
        Ok(Some(UnixName::of_file(&file)?))
    } else {
        Ok(None)
    }
}

/// Gives a handle on the file. It changes the working directory, which only one thread at a time may do.
fn create_file(
    call: &Call,
    socket: &OwnedFd,
    path: &Path,
    folder: &OwnedFd,
) -> io::Result<OwnedFd> {
    let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
        return Err(Errno::ADDRINUSE.into());
    };
    chdir(call.descriptor_path(AT_FDCWD))?;
    // `getsockname` gives the path as it was bound, so the agent's spelling is kept wherever it means the same here.
    let address = if leads_to(&Path::new(".").join(parent), folder) {
        SocketAddrUnix::new(path)?
    } else {
        fchdir(folder)?;
        SocketAddrUnix::new(name)?
    };
    net::bind(socket, &address)?;
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(fs::openat(folder, name, flags, Mode::empty())?)
}

/// Whether `path` leads to `folder` for the supervisor too. One through `/proc/self` does not.
fn leads_to(path: &Path, folder: &OwnedFd) -> bool {
    let Ok(reached) = fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()) else {
        return false;
    };
    UnixName::of_file(&reached).ok() == UnixName::of_file(folder).ok()
}

/// The agent's socket cannot be listening yet, as its `bind` has not returned. One that answers is another's.
fn is_silent(socket: &OwnedFd, file: &OwnedFd) -> io::Result<bool> {
    let kind = sockopt::socket_type(socket)?;
    let probe = net::socket_with(AddressFamily::UNIX, kind, SocketFlags::NONBLOCK, None)?;
    let address = SocketAddrUnix::new(handle_path(file.as_fd()))?;
    Ok(net::connect(probe, &address) == Err(Errno::CONNREFUSED))
}
