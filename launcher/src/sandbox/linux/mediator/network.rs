//! `socket`, `bind` and `connect`: the agent reaches the proxy, its own servers and what the client named.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    os::{
        fd::{AsFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::PathBuf,
    sync::{Arc, Once},
    thread::{self, Scope},
    time::Duration,
};

use libc::{AF_INET, AF_INET6, AF_UNIX, AT_FDCWD, SOCK_CLOEXEC, SOCK_NONBLOCK, c_int};
use nix::sys::socket::{setsockopt, sockopt::BindToDevice};
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    fs::{OFlags, fcntl_getfl, fstat},
    io::Errno,
    net::{
        self, AddressFamily, Shutdown, SocketAddrAny, SocketAddrUnix, SocketFlags, SocketType,
        sockopt,
    },
    process::chdir,
};
use tokio::sync::Semaphore;

use super::{
    call::{Call, LastLink, Reply, handle_path, location},
    context::Context,
    guard::Guard,
    sockets::{Socket, Sockets, UnixName},
};
use crate::{notice::Area, sandbox::linux::filter::SOCKET_TYPE};

/// How soon a port that the agent has closed is free for the host again. The agent itself never waits for this.
const SWEEP_INTERVAL: Duration = Duration::from_millis(100);
/// Connections that may be waiting at once, each on a thread.
const MAX_CONNECTING: usize = 256;
const NOW: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 0,
};
const NOT_OWN: &str = "it is not a server that the agent started";

enum Address {
    Internet(SocketAddr),
    Path(PathBuf),
    Abstract(Vec<u8>),
    Other,
}

/// Where to connect, and what must stay alive until that is done.
struct Route {
    to: SocketAddrAny,
    _listener: Option<Arc<OwnedFd>>,
    _file: Option<OwnedFd>,
}

pub struct Network<'a> {
    context: Context<'a>,
    pub sockets: Sockets,
}

impl<'a> Network<'a> {
    pub fn new(context: Context<'a>, proxy: SocketAddr) -> Self {
        Self {
            context,
            sockets: Sockets::new(proxy),
        }
    }

    pub fn create_socket<'scope>(
        &'scope self,
        call: &Call,
        scope: &'scope Scope<'scope, '_>,
    ) -> io::Result<Reply> {
        let family =
            AddressFamily::from_raw(call.int(0).try_into().map_err(|_| Errno::AFNOSUPPORT)?);
        let kind = SocketType::from_raw((call.int(1) & SOCKET_TYPE).cast_unsigned());
        let socket = net::socket_with(family, kind, blocking_flag(call), None)?;
        if family != AddressFamily::UNIX {
            // Undoing this takes a capability. Whatever it binds to, no other machine can reach it or be reached.
            setsockopt(&socket, BindToDevice, &"lo".into())?;
        }
        self.sockets
            .give(call, socket, call.int(1) & SOCK_CLOEXEC != 0)?;
        static SWEEPER: Once = Once::new();
        SWEEPER.call_once(|| {
            scope.spawn(|| {
                loop {
                    thread::sleep(SWEEP_INTERVAL);
                    self.sockets.sweep();
                }
            });
        });
        Ok(Reply::Elsewhere)
    }

    pub fn bind(&self, call: &Call, guard: &Guard) -> io::Result<Reply> {
        // The supervisor's copy of a closed socket must not keep its address from this one.
        self.sockets.sweep();
        let (socket, name) = match (self.sockets.find(call), copy_address(call)?) {
            (Ok(socket), Address::Path(path)) => {
                let name = self.bind_path(call, guard, &socket, path)?;
                (socket, name)
            }
            (Ok(socket), Address::Abstract(name)) => {
                net::bind(
                    &socket.descriptor,
                    &SocketAddrUnix::new_abstract_name(&name)?,
                )?;
                (socket, Some(UnixName::Abstract(name)))
            }
            // TCP sockets are tied to loopback, and Landlock decides where a socket's file may go.
            _ => return Ok(Reply::Continue),
        };
        if let Some(name) = name {
            self.sockets.record_bound(&socket, name);
        }
        Ok(Reply::Done)
    }

    /// Binds as the agent would have, within the supervisor's Landlock domain. Gives the new file, unless the agent
    /// put another in its place before it could be looked at.
    fn bind_path(
        &self,
        call: &Call,
        guard: &Guard,
        socket: &Socket,
        path: PathBuf,
    ) -> io::Result<Option<UnixName>> {
        guard.create_socket_file(call, &path, || {
            chdir(call.descriptor_path(AT_FDCWD))?;
            Ok(net::bind(&socket.descriptor, &SocketAddrUnix::new(&path)?)?)
        })?;

        let file = call.resolve(AT_FDCWD, &path, LastLink::NoFollow)?;
        // The agent's socket cannot be listening yet, as its `bind` has not returned. One that answers is another's.
        let is_silent = || -> io::Result<bool> {
            let kind = sockopt::socket_type(&socket.descriptor)?;
            let probe = net::socket_with(AddressFamily::UNIX, kind, SocketFlags::NONBLOCK, None)?;
            Ok(
                net::connect(probe, &SocketAddrUnix::new(handle_path(file.as_fd()))?)
                    == Err(Errno::CONNREFUSED),
            )
        };
        (self.context.policy.can_change(&location(file.as_fd())?) && is_silent()?)
            .then(|| file_name(&file))
            .transpose()
    }

    pub fn connect<'scope>(
        &'scope self,
        call: &Call<'scope>,
        scope: &'scope Scope<'scope, '_>,
    ) -> io::Result<Reply> {
        let socket = self.sockets.find(call)?;
        let route = match copy_address(call)? {
            Address::Internet(written) => {
                let destination = canonical_destination(written);
                let listener = self.sockets.tcp_listener(destination);
                let to =
                    SocketAddr::new(in_family_of(written, destination.ip()), destination.port())
                        .into();
                if destination == self.sockets.proxy {
                    let connected = self
                        .sockets
                        .call_proxy(&socket, || net::connect(&socket.descriptor, &to));
                    return self.after_connect(&socket, connected);
                }
                if !destination.ip().is_loopback() {
                    let reason = "there is no direct route out; use the proxy in HTTPS_PROXY, with --allow-host";
                    return self
                        .context
                        .deny(Area::Network, destination, reason, Errno::ACCESS);
                }
                if listener.is_none() && !self.sockets.is_open(destination) {
                    // Clients try both loopback addresses, which is no news when the other one is the agent's.
                    let quiet = self.sockets.has_port(destination.port());
                    return if quiet {
                        Err(Errno::CONNREFUSED.into())
                    } else {
                        let reason = format!(
                            "{NOT_OWN}; --allow-host NAME --endpoint NAME=URL leads to one of yours"
                        );
                        self.context
                            .deny(Area::Network, destination, &reason, Errno::CONNREFUSED)
                    };
                }
                Route {
                    to,
                    _listener: listener,
                    _file: None,
                }
            }
            Address::Path(path) => {
                let file = call.resolve(AT_FDCWD, &path, LastLink::Follow)?;
                let Some(listener) = self.sockets.unix_listener(&file_name(&file)?) else {
                    return self.context.deny(
                        Area::Network,
                        path.display(),
                        NOT_OWN,
                        Errno::CONNREFUSED,
                    );
                };
                let to = SocketAddrUnix::new(handle_path(file.as_fd()))?.into();
                Route {
                    to,
                    _listener: Some(listener),
                    _file: Some(file),
                }
            }
            Address::Abstract(name) => {
                let to = SocketAddrUnix::new_abstract_name(&name)?.into();
                let subject = format!("@{}", String::from_utf8_lossy(&name));
                let Some(listener) = self.sockets.unix_listener(&UnixName::Abstract(name)) else {
                    return self
                        .context
                        .deny(Area::Network, subject, NOT_OWN, Errno::CONNREFUSED);
                };
                Route {
                    to,
                    _listener: Some(listener),
                    _file: None,
                }
            }
            Address::Other => return Err(Errno::AFNOSUPPORT.into()),
        };
        self.connect_by_route(*call, socket, route, scope)
    }

    /// A connection waits while the server's backlog is full, and that server may need the supervisor.
    fn connect_by_route<'scope>(
        &'scope self,
        call: Call<'scope>,
        socket: Socket,
        route: Route,
        scope: &'scope Scope<'scope, '_>,
    ) -> io::Result<Reply> {
        if !fcntl_getfl(&socket.descriptor)?.contains(OFlags::NONBLOCK) {
            wait_elsewhere(scope, move || {
                call.answer(
                    self.after_connect(&socket, net::connect(&socket.descriptor, &route.to)),
                );
                drop(route);
            })?;
            return Ok(Reply::Elsewhere);
        }
        let connected = net::connect(&socket.descriptor, &route.to);
        let pending = socket.descriptor.clone();
        let is_settled =
            move |wait| poll(&mut [PollFd::new(&pending, PollFlags::OUT)], wait) != Ok(0);
        // TCP tries again for minutes, so the listener must keep its port from the host's services until then.
        if connected == Err(Errno::INPROGRESS) && !is_settled(Some(&NOW)) {
            let held = wait_elsewhere(scope, move || drop((is_settled(None), route)));
            held.inspect_err(|_| _ = net::shutdown(&socket.descriptor, Shutdown::Both))?;
        }
        self.after_connect(&socket, connected)
    }

    fn after_connect(&self, socket: &Socket, connected: Result<(), Errno>) -> io::Result<Reply> {
        if matches!(connected, Ok(()) | Err(Errno::INPROGRESS)) {
            self.sockets.forget(socket);
        }
        Ok(connected.map(|()| Reply::Done)?)
    }
}

fn wait_elsewhere<'scope>(
    scope: &'scope Scope<'scope, '_>,
    wait: impl FnOnce() + Send + 'scope,
) -> io::Result<()> {
    static WAITING: Semaphore = Semaphore::const_new(MAX_CONNECTING);
    let permit = WAITING.try_acquire().map_err(|_| Errno::AGAIN)?;
    thread::Builder::new()
        .spawn_scoped(scope, move || {
            wait();
            drop(permit);
        })
        .map(drop)
}

/// A sequenced-packet pair in place of a datagram pair: it keeps message boundaries, and reaches only its other end.
pub fn create_pair(call: &Call) -> io::Result<Reply> {
    let (one, other) = net::socketpair(
        AddressFamily::UNIX,
        SocketType::SEQPACKET,
        blocking_flag(call),
        None,
    )?;
    let install = |end: OwnedFd| call.install(end.as_fd(), call.int(1) & SOCK_CLOEXEC != 0);
    call.write(
        3,
        [install(one)?, install(other)?]
            .map(c_int::to_ne_bytes)
            .as_flattened(),
    )?;
    Ok(Reply::Done)
}

fn blocking_flag(call: &Call) -> SocketFlags {
    if call.int(1) & SOCK_NONBLOCK == 0 {
        SocketFlags::empty()
    } else {
        SocketFlags::NONBLOCK
    }
}

fn file_name(file: &OwnedFd) -> io::Result<UnixName> {
    let status = fstat(file)?;
    Ok(UnixName::File {
        device: status.st_dev,
        inode: status.st_ino,
    })
}

fn copy_address(call: &Call) -> io::Result<Address> {
    let length = usize::try_from(call.int(2))
        .ok()
        .filter(|&length| length <= size_of::<libc::sockaddr_storage>());
    Ok(parse_address(&call.bytes(1, length.ok_or(Errno::INVAL)?)?).unwrap_or(Address::Other))
}

fn parse_address(bytes: &[u8]) -> Option<Address> {
    let (family, rest) = bytes.split_first_chunk()?;
    let internet = |ip: IpAddr| {
        Some(Address::Internet(SocketAddr::new(
            ip,
            u16::from_be_bytes(*rest.first_chunk()?),
        )))
    };
    match (c_int::from(u16::from_ne_bytes(*family)), rest) {
        (AF_INET, _) => internet((*rest.get(2..)?.first_chunk::<4>()?).into()),
        (AF_INET6, _) => internet((*rest.get(6..)?.first_chunk::<16>()?).into()),
        (AF_UNIX, [0, name @ ..]) => Some(Address::Abstract(name.into())),
        (AF_UNIX, [_, ..]) => Some(Address::Path(
            std::ffi::OsStr::from_bytes(rest.split(|&byte| byte == 0).next()?).into(),
        )),
        _ => None,
    }
}

/// The one spelling of a destination. Connecting to "any address" means loopback.
fn canonical_destination(written: SocketAddr) -> SocketAddr {
    let ip = match written.ip().to_canonical() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        ip => ip,
    };
    SocketAddr::new(ip, written.port())
}

fn in_family_of(written: SocketAddr, ip: IpAddr) -> IpAddr {
    match ip {
        IpAddr::V4(ip) if written.is_ipv6() => ip.to_ipv6_mapped().into(),
        ip => ip,
    }
}
