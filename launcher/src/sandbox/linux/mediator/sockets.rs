//! The supervisor's record of the agent's sockets.
//!
//! It makes each socket and keeps a copy until that is connected or the agent has closed it. So it can connect the very
//! socket that the agent configured, and "the agent's own server" is simply a copy that is listening now.

use std::{
    collections::{HashMap, HashSet},
    io,
    net::{IpAddr, SocketAddr},
    os::fd::{AsFd, OwnedFd},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard},
};

use rustix::{
    io::Errno,
    net::{getsockname, sockopt},
};

use super::{
    call::{Call, location},
    descriptors::agent_descriptors,
};

/// Sockets that are listening or not yet connected. Connected ones do not count.
const MAX_KEPT: usize = 4096;

/// A UNIX socket's address: its file's device and inode, or its abstract name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum UnixName {
    File { device: u64, inode: u64 },
    Abstract(Vec<u8>),
}

struct Kept {
    socket: Arc<OwnedFd>,
    /// The link in `/proc` at which the agent last held it.
    seen_at: PathBuf,
    bound_to: Option<UnixName>,
}

/// A kept socket, with its name in `/proc`, such as `socket:[7]`.
pub struct Socket {
    name: PathBuf,
    pub descriptor: Arc<OwnedFd>,
}

pub struct Sockets {
    pub proxy: SocketAddr,
    kept: Mutex<HashMap<PathBuf, Kept>>,
    /// Where the connections come from that were made to the proxy and are not yet accepted.
    proxy_callers: Mutex<HashSet<SocketAddr>>,
    opened: Mutex<HashSet<SocketAddr>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no holder panics")
}

impl Sockets {
    pub fn new(proxy: SocketAddr) -> Self {
        Self {
            proxy,
            kept: Mutex::default(),
            proxy_callers: Mutex::default(),
            opened: Mutex::default(),
        }
    }

    /// Answers the call with `socket`, and keeps a copy.
    pub fn give(&self, call: &Call, socket: OwnedFd, close_on_exec: bool) -> io::Result<()> {
        if lock(&self.kept).len() >= MAX_KEPT && self.sweep() >= MAX_KEPT {
            return Err(Errno::MFILE.into());
        }
        let name = location(socket.as_fd())?;
        let number = call.install_and_answer(socket.as_fd(), close_on_exec)?;
        let seen_at = call.descriptor_path(number);
        lock(&self.kept).insert(
            name,
            Kept {
                socket: Arc::new(socket),
                seen_at,
                bound_to: None,
            },
        );
        Ok(())
    }

    /// The copy of the socket that is the call's first argument.
    pub fn find(&self, call: &Call) -> Result<Socket, Errno> {
        let name = call
            .descriptor_path(call.int(0))
            .read_link()
            .map_err(|_| Errno::BADF)?;
        match lock(&self.kept).get(&name) {
            Some(kept) => Ok(Socket {
                descriptor: kept.socket.clone(),
                name,
            }),
            None => Err(why_not_kept(&call.descriptor_path(call.int(0)))),
        }
    }

    /// Lets go of a connected socket, so that the agent's `close` ends the connection.
    pub fn forget(&self, socket: &Socket) {
        lock(&self.kept).remove(&socket.name);
    }

    pub fn record_bound(&self, socket: &Socket, name: UnixName) {
        lock(&self.kept)
            .entry(socket.name.clone())
            .and_modify(|kept| kept.bound_to = Some(name));
    }

    /// Closes the copies of sockets that the agent has closed, and gives how many are left.
    pub fn sweep(&self) -> usize {
        let mut kept = lock(&self.kept);
        let moved = kept
            .iter()
            .filter(|(name, kept)| !kept.seen_at.read_link().is_ok_and(|now| now == **name));
        let mut missing: HashSet<PathBuf> = moved.map(|(name, _)| name.clone()).collect();
        // Twice, since a process that forks or moves a descriptor during one search can be missed by it.
        for _ in 0..2 {
            if missing.is_empty() {
                break;
            }
            for held in agent_descriptors() {
                if missing.remove(&held.object) {
                    kept.entry(held.object)
                        .and_modify(|kept| kept.seen_at = held.link);
                }
            }
        }
        kept.retain(|name, _| !missing.contains(name));
        kept.len()
    }

    /// A listener of the agent's that `matches`. While the result lives, no other socket can take its address.
    fn listener(&self, matches: impl Fn(&Kept) -> bool) -> Option<Arc<OwnedFd>> {
        let find = || {
            let kept = lock(&self.kept);
            let (name, found) = kept.iter().find(|(_, kept)| {
                matches(kept) && sockopt::socket_acceptconn(&kept.socket) == Ok(true)
            })?;
            Some((
                found.socket.clone(),
                found.seen_at.read_link().is_ok_and(|now| now == *name),
            ))
        };
        match find()? {
            (listener, true) => Some(listener),
            (_, false) => {
                self.sweep();
                find().map(|(listener, _)| listener)
            }
        }
    }

    pub fn unix_listener(&self, name: &UnixName) -> Option<Arc<OwnedFd>> {
        self.listener(|kept| kept.bound_to.as_ref() == Some(name))
    }

    pub fn tcp_listener(&self, destination: SocketAddr) -> Option<Arc<OwnedFd>> {
        self.listener(|kept| {
            let dual_stack = || sockopt::ipv6_v6only(&kept.socket) == Ok(false);
            local_address(&kept.socket).is_some_and(|bound| serves(bound, dual_stack, destination))
        })
    }

    pub fn has_port(&self, port: u16) -> bool {
        lock(&self.kept)
            .values()
            .any(|kept| local_address(&kept.socket).is_some_and(|bound| bound.port() == port))
    }

    /// Runs `connect`, and notes the caller before the proxy's port can accept it.
    pub fn call_proxy(
        &self,
        socket: &Socket,
        connect: impl FnOnce() -> Result<(), Errno>,
    ) -> Result<(), Errno> {
        let mut callers = lock(&self.proxy_callers);
        let connected = connect();
        if matches!(connected, Ok(()) | Err(Errno::INPROGRESS)) {
            callers.extend(local_address(&socket.descriptor));
        }
        connected
    }

    pub fn take_proxy_caller(&self, caller: SocketAddr) -> bool {
        lock(&self.proxy_callers).remove(&caller)
    }

    pub fn open(&self, address: SocketAddr) {
        lock(&self.opened).insert(address);
    }

    pub fn is_open(&self, address: SocketAddr) -> bool {
        lock(&self.opened).contains(&address)
    }
}

/// The error for connecting a descriptor that the supervisor has no copy of.
fn why_not_kept(link: &Path) -> Errno {
    let mut protocol = [0; 32];
    match rustix::fs::getxattr(link, "system.sockprotoname", &mut protocol) {
        Ok(_) if protocol.starts_with(b"TCP") || protocol.starts_with(b"UNIX") => Errno::ISCONN,
        Ok(_) => Errno::ACCESS,
        Err(_) => Errno::NOTSOCK,
    }
}

fn local_address(socket: &OwnedFd) -> Option<SocketAddr> {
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
