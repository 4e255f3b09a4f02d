//! The supervisor's record of the agent's sockets.
//!
//! It makes each socket and keeps a copy until that is connected or the agent has closed it. So it can connect the very
//! socket that the agent configured, and "the agent's own server" is simply a copy that is listening now.

use std::{
    collections::HashMap,
    io,
    net::{IpAddr, SocketAddr},
    os::fd::{AsFd, OwnedFd},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard},
};

use libc::{SOCK_CLOEXEC, SOCK_NONBLOCK};
use nix::sys::socket::{setsockopt, sockopt::BindToDevice};
use rustix::{
    fs::fstat,
    io::Errno,
    net::{self, AddressFamily, SocketFlags, SocketType, getsockname, sockopt},
};

use super::{
    call::{Call, location},
    descriptors::agent_descriptors,
};

/// Sockets that are listening or not yet connected. Connected ones do not count.
pub const MAX_KEPT: usize = 4096;

/// A UNIX socket's address: its file's device and inode, or its abstract name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum UnixName {
    File { device: u64, inode: u64 },
    Abstract(Vec<u8>),
}

impl UnixName {
    pub fn of_file(file: &OwnedFd) -> io::Result<Self> {
        let status = fstat(file)?;
        Ok(Self::File {
            device: status.st_dev,
            inode: status.st_ino,
        })
    }
}

struct Kept {
    socket: Socket,
    /// The link in `/proc` at which the agent last held it. Absent while it is on its way to the agent.
    seen_at: Option<PathBuf>,
    bound_to: Option<UnixName>,
}

/// A kept socket, with its name in `/proc`, such as `socket:[7]`.
#[derive(Clone)]
pub struct Socket {
    pub name: PathBuf,
    pub descriptor: Arc<OwnedFd>,
}

#[derive(Default)]
pub struct Sockets {
    kept: Mutex<HashMap<PathBuf, Kept>>,
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no holder panics")
}

/// A socket for the agent. Whatever it binds to, no other machine can reach it or be reached.
pub fn new_socket(
    family: AddressFamily,
    kind: SocketType,
    flags: SocketFlags,
) -> io::Result<OwnedFd> {
    let socket = net::socket_with(family, kind, flags, None)?;
    if family != AddressFamily::UNIX {
        // Undoing this takes a capability.
        setsockopt(&socket, BindToDevice, &"lo".into())?;
    }
    Ok(socket)
}

/// Of a `socket` or `socketpair` call.
pub fn blocking_flag(call: &Call) -> SocketFlags {
    if call.int(1) & SOCK_NONBLOCK == 0 {
        SocketFlags::empty()
    } else {
        SocketFlags::NONBLOCK
    }
}

/// Of a `socket` or `socketpair` call.
pub fn closes_on_exec(call: &Call) -> bool {
    call.int(1) & SOCK_CLOEXEC != 0
}

impl Sockets {
    /// Answers a `socket` call with `descriptor`, and keeps a copy.
    pub fn give(&self, call: &Call, descriptor: OwnedFd) -> io::Result<()> {
        let is_full = || lock(&self.kept).len() >= MAX_KEPT;
        if is_full() {
            self.sweep();
            if is_full() {
                return Err(Errno::MFILE.into());
            }
        }
        let socket = Socket {
            name: location(descriptor.as_fd())?,
            descriptor: Arc::new(descriptor),
        };
        // The record comes first, since another thread may be serving the agent's next call before this one goes on.
        let kept = Kept {
            socket: socket.clone(),
            seen_at: None,
            bound_to: None,
        };
        lock(&self.kept).insert(socket.name.clone(), kept);
        let number = call
            .install_and_answer(socket.descriptor.as_fd(), closes_on_exec(call))
            .inspect_err(|_| self.forget(&socket))?;
        self.record_seen(&socket.name, call.descriptor_path(number));
        Ok(())
    }

    /// The copy of the socket that is the call's first argument.
    pub fn find(&self, call: &Call) -> Result<Socket, Errno> {
        let link = call.descriptor_path(call.int(0));
        let name = link.read_link().map_err(|_| Errno::BADF)?;
        let socket = lock(&self.kept).get(&name).map(|kept| kept.socket.clone());
        socket.ok_or_else(|| why_not_kept(&link))
    }

    pub fn is_kept(&self, socket: &Socket) -> bool {
        lock(&self.kept).contains_key(&socket.name)
    }

    /// Lets go of a connected socket, so that the agent's `close` ends the connection.
    pub fn forget(&self, socket: &Socket) {
        lock(&self.kept).remove(&socket.name);
    }

    pub fn record_bound(&self, socket: &Socket, name: UnixName) {
        if let Some(kept) = lock(&self.kept).get_mut(&socket.name) {
            kept.bound_to = Some(name);
        }
    }

    fn record_seen(&self, name: &Path, link: PathBuf) {
        if let Some(kept) = lock(&self.kept).get_mut(name) {
            kept.seen_at = Some(link);
        }
    }

    /// Closes the copies of sockets that the agent has closed. The search holds no lock, so other calls go on.
    pub fn sweep(&self) {
        let mut missing = HashMap::new();
        for (name, kept) in lock(&self.kept).iter() {
            if let Some(link) = &kept.seen_at {
                missing.insert(name.clone(), link.clone());
            }
        }
        missing.retain(|name, link| !leads_to(link, name));
        // Twice, since a process that forks or moves a descriptor during one search can be missed by it.
        for _ in 0..2 {
            if missing.is_empty() {
                return;
            }
            for held in agent_descriptors() {
                if missing.remove(&held.object).is_some() {
                    self.record_seen(&held.object, held.link);
                }
            }
        }
        let mut kept = lock(&self.kept);
        for name in missing.keys() {
            kept.remove(name);
        }
    }

    /// A listener of the agent's that `matches`. While the result lives, no other socket can take its address.
    fn listener(&self, matches: impl Fn(&Kept) -> bool) -> Option<Socket> {
        let find = || {
            let kept = lock(&self.kept);
            let found = kept.values().find(|kept| {
                matches(kept) && sockopt::socket_acceptconn(&kept.socket.descriptor) == Ok(true)
            })?;
            Some((found.socket.clone(), found.seen_at.clone()))
        };
        let (listener, seen_at) = find()?;
        if seen_at.is_none_or(|link| leads_to(&link, &listener.name)) {
            return Some(listener);
        }
        self.sweep();
        find().map(|(listener, _)| listener)
    }

    pub fn unix_listener(&self, name: &UnixName) -> Option<Socket> {
        self.listener(|kept| kept.bound_to.as_ref() == Some(name))
    }

    pub fn tcp_listener(&self, destination: SocketAddr) -> Option<Socket> {
        self.listener(|kept| {
            let socket = &kept.socket.descriptor;
            let dual_stack = || sockopt::ipv6_v6only(socket) == Ok(false);
            local_address(socket).is_some_and(|bound| serves(bound, dual_stack, destination))
        })
    }

    pub fn has_port(&self, port: u16) -> bool {
        let is_on_port = |kept: &Kept| {
            local_address(&kept.socket.descriptor).is_some_and(|bound| bound.port() == port)
        };
        lock(&self.kept).values().any(is_on_port)
    }
}

fn leads_to(link: &Path, name: &Path) -> bool {
    link.read_link().is_ok_and(|object| object == name)
}

/// The kernel's name for the protocol of the socket at `link`, such as `TCPv6`.
pub fn protocol_name(link: &Path) -> Option<String> {
    let mut name = [0; 32];
    let length = rustix::fs::getxattr(link, "system.sockprotoname", &mut name).ok()?;
    let name = String::from_utf8_lossy(&name[..length]);
    Some(name.trim_end_matches('\0').to_owned())
}

/// The error for connecting a descriptor that the supervisor has no copy of.
fn why_not_kept(link: &Path) -> Errno {
    match protocol_name(link) {
        Some(name) if name.starts_with("TCP") || name.starts_with("UNIX") => Errno::ISCONN,
        Some(_) => Errno::ACCESS,
        None => Errno::NOTSOCK,
    }
}

pub fn local_address(socket: &OwnedFd) -> Option<SocketAddr> {
    let address = SocketAddr::try_from(getsockname(socket).ok()?).ok()?;
    Some(SocketAddr::new(address.ip().to_canonical(), address.port()))
}

/// Whether a listener bound to `bound` gets the connections to `destination`.
fn serves(bound: SocketAddr, dual_stack: impl FnOnce() -> bool, destination: SocketAddr) -> bool {
    bound.port() == destination.port()
        && match (bound.ip(), destination.ip()) {
            (one, other) if !one.is_unspecified() => one == other,
            (IpAddr::V6(_), IpAddr::V4(_)) => dual_stack(),
            (any, other) => any.is_ipv4() == other.is_ipv4(),
        }
}
