//! `socket`, `bind` and `connect`: the agent reaches its own servers, the granted services of the host, and the proxy.
//! A connection to any other machine goes to the proxy too, if the launcher admits it.

use std::{
    collections::{HashMap, HashSet},
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket},
    os::fd::{AsFd, OwnedFd},
    path::Path,
    sync::{
        Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    thread::Scope,
};

use libc::AT_FDCWD;
use rustix::{
    fs::{FileType, fstat},
    io::Errno,
    net::{self, AddressFamily, SocketAddrAny, SocketAddrUnix, SocketType, sockopt},
};

use super::{
    call::{Call, DeferredCall, LastLink, Reply, handle_path, location},
    connections::{Connections, End, Route},
    context::Context,
    datagrams,
    guard::Guard,
    socket_address::{Address, canonical_destination, in_family_of},
    socket_files,
    sockets::{Socket, Sockets, UnixName, blocking_flag, lock, new_socket},
};
use crate::{
    notice::Area,
    policy::network::DNS_PORT,
    sandbox::{
        egress::Egress,
        linux::{filter::SOCKET_TYPE, planned::open_planned},
    },
};

const NOT_OWN: &str = "it is not a server that the agent started";
/// Where the C library asks for names and users before it falls back on DNS and files. A refusal there is no news.
const NAME_SERVICES: [&str; 4] = [
    "/run/nscd",
    "/run/systemd/resolve",
    "/run/systemd/userdb",
    "/run/avahi-daemon",
];

/// A `connect` to another machine, about which the launcher has been asked.
struct Question {
    caller: DeferredCall,
    socket: Socket,
    written: SocketAddr,
}

pub struct Network<'a> {
    context: Context<'a>,
    egress: &'a dyn Egress,
    pub proxy: SocketAddr,
    connections: Connections,
    /// The addresses on the host's loopback that the agent may reach.
    opened: Mutex<HashSet<SocketAddr>>,
    /// The files of `--allow-socket`. While they are held, no other file can get their inode numbers.
    granted: Vec<(UnixName, OwnedFd)>,
    questions: Mutex<HashMap<u64, Question>>,
    next_question: AtomicU64,
    has_name_server: AtomicBool,
}

impl<'a> Network<'a> {
    /// It must be made before the agent starts, which could put another socket in the place of a granted one.
    pub fn new(context: Context<'a>, egress: &'a dyn Egress, proxy: SocketAddr) -> Self {
        let hold = |path| {
            let file = open_planned(path).ok()?;
            Some((UnixName::of_file(&file).ok()?, file))
        };
        // Building the Landlock rules has just shown that each socket can be opened.
        let paths = context.policy.services.sockets.iter();
        Self {
            context,
            egress,
            proxy,
            connections: Connections::default(),
            opened: Mutex::default(),
            granted: paths.filter_map(|path| hold(path)).collect(),
            questions: Mutex::default(),
            next_question: AtomicU64::new(0),
            has_name_server: AtomicBool::new(false),
        }
    }

    fn sockets(&self) -> &Sockets {
        &self.connections.sockets
    }

    fn has_namespace(&self) -> bool {
        self.context.policy.mode.has_namespaces()
    }

    pub fn open(&self, address: SocketAddr) {
        lock(&self.opened).insert(address);
    }

    pub fn is_open(&self, address: SocketAddr) -> bool {
        lock(&self.opened).contains(&address)
    }

    pub fn take_proxy_caller(&self, caller: SocketAddr) -> Option<SocketAddr> {
        self.connections.take_proxy_caller(caller)
    }

    /// The loopback address at which a server of the agent's listens on `port`.
    pub fn own_server(&self, port: u16) -> Option<SocketAddr> {
        let addresses: [SocketAddr; 2] = [
            (Ipv4Addr::LOCALHOST, port).into(),
            (Ipv6Addr::LOCALHOST, port).into(),
        ];
        let is_served = |&address: &SocketAddr| self.sockets().tcp_listener(address).is_some();
        addresses.into_iter().find(is_served)
    }

    pub fn create_socket<'scope>(
        &'scope self,
        call: &Call,
        scope: &'scope Scope<'scope, '_>,
    ) -> io::Result<Reply> {
        let family =
            AddressFamily::from_raw(call.int(0).try_into().map_err(|_| Errno::AFNOSUPPORT)?);
        let kind = SocketType::from_raw((call.int(1) & SOCKET_TYPE).cast_unsigned());
        if kind == SocketType::DGRAM {
            if !self.has_namespace() {
                return datagrams::create_mute(call, family);
            }
            self.start_name_server();
        }
        self.connections.start_tending(scope)?;
        let socket = new_socket(family, kind, blocking_flag(call))?;
        self.sockets().give(call, socket)?;
        Ok(Reply::Elsewhere)
    }

    /// Has the launcher answer where resolvers ask when they have no settings. Only in a network namespace.
    fn start_name_server(&self) {
        if !self.has_name_server.swap(true, Relaxed)
            && let Ok(socket) = UdpSocket::bind((Ipv4Addr::LOCALHOST, DNS_PORT))
        {
            self.egress.answer_queries(socket.into());
        }
    }

    pub fn bind(&self, call: &Call, guard: &Guard) -> io::Result<Reply> {
        match (self.sockets().find(call), Address::copy_from(call)?) {
            (Ok(socket), Address::Path(path)) => {
                let name =
                    socket_files::bind(&self.context, guard, call, &socket.descriptor, &path)?;
                if let Some(name) = name {
                    self.sockets().record_bound(&socket, name);
                }
            }
            (Ok(socket), Address::Abstract(name)) => {
                self.bind_to(&socket, SocketAddrUnix::new_abstract_name(&name)?.into())?;
                self.sockets()
                    .record_bound(&socket, UnixName::Abstract(name));
            }
            (Ok(socket), Address::Internet(address)) => self.bind_to(&socket, address.into())?,
            (Err(_), Address::Internet(address)) if datagrams::is_udp(call) => {
                return datagrams::bind_mute(call, address);
            }
            // Internet sockets are tied to loopback, and Landlock decides where a socket's file may go.
            _ => return Ok(Reply::Continue),
        }
        Ok(Reply::Done)
    }

    fn bind_to(&self, socket: &Socket, address: SocketAddrAny) -> Result<(), Errno> {
        match net::bind(&socket.descriptor, &address) {
            // The address may be taken only by the supervisor's copy of a socket that the agent has closed.
            Err(Errno::ADDRINUSE) => {
                self.connections.release_closed();
                net::bind(&socket.descriptor, &address)
            }
            outcome => outcome,
        }
    }

    pub fn connect(&self, call: &Call) -> io::Result<Reply> {
        let address = Address::copy_from(call)?;
        if datagrams::is_udp(call) {
            return self.connect_udp(call, &address);
        }
        let socket = self.sockets().find(call)?;
        let route = match address {
            Address::Internet(written) => match self.route_on_loopback(written)? {
                Some(route) => route,
                None => return self.ask_launcher(call, socket, written),
            },
            Address::Path(path) => self.route_to_file(call, &path)?,
            Address::Abstract(name) => self.route_to_abstract_name(name)?,
            Address::Unspecified | Address::Other => return Err(Errno::AFNOSUPPORT.into()),
        };
        self.connections.connect(call.defer()?, socket, route);
        Ok(Reply::Elsewhere)
    }

    fn connect_udp(&self, call: &Call, address: &Address) -> io::Result<Reply> {
        if let Address::Internet(to) = address
            && to.port() == DNS_PORT
            && !(self.has_namespace() && to.ip().is_loopback())
        {
            return datagrams::connect_to_pair(call, |end| self.egress.answer_queries(end));
        }
        // The supervisor keeps a UDP socket only in a network namespace, where no address leads out.
        let socket = self.sockets().find(call)?.descriptor;
        // The agent may have put another socket at that number since it was looked at.
        if sockopt::socket_type(&socket)? != SocketType::DGRAM {
            return Err(Errno::BADF.into());
        }
        match address {
            Address::Internet(to) => net::connect(&socket, to)?,
            Address::Unspecified => net::connect_unspec(&socket)?,
            _ => return Err(Errno::AFNOSUPPORT.into()),
        }
        Ok(Reply::Done)
    }

    /// Gives no route for what the launcher decides: other machines, and name servers.
    fn route_on_loopback(&self, written: SocketAddr) -> io::Result<Option<Route>> {
        let destination = canonical_destination(written);
        let port = destination.port();
        let end = if !destination.ip().is_loopback() {
            return Ok(None);
        } else if destination == self.proxy {
            End::Proxy {
                requested: self.proxy,
            }
        } else if let Some(server) = self.sockets().tcp_listener(destination) {
            End::Own(server)
        } else if self.is_open(destination) {
            // In a network namespace, the proxy carries the connection and records it.
            if !self.has_namespace() {
                self.egress.record_service(destination.to_string());
            }
            End::Host
        } else if port == DNS_PORT {
            return Ok(None);
        } else {
            return self.refuse_loopback(destination);
        };
        Ok(Some(Route {
            to: in_family_of(written, destination).into(),
            end,
            _file: None,
        }))
    }

    fn refuse_loopback<T>(&self, destination: SocketAddr) -> io::Result<T> {
        let port = destination.port();
        // Clients try both loopback addresses, which is no news when the other one is open to the agent.
        let is_open_otherwise = lock(&self.opened).iter().any(|open| open.port() == port);
        if port == 0 || is_open_otherwise || self.sockets().has_port(port) {
            return Err(Errno::CONNREFUSED.into());
        }
        let hint = self.context.policy.services.hint_for_port(destination);
        self.refuse(destination, &format!("{NOT_OWN}; {hint}"))
    }

    fn route_to_file(&self, call: &Call, path: &Path) -> io::Result<Route> {
        let file = call.resolve(AT_FDCWD, path, LastLink::Follow)?;
        let name = UnixName::of_file(&file)?;
        let end = if self.granted.iter().any(|(granted, _)| *granted == name) {
            let path = location(file.as_fd())?;
            self.egress.record_service(path.display().to_string());
            End::Host
        } else if let Some(server) = self.sockets().unix_listener(&name) {
            End::Own(server)
        } else {
            return self.refuse_file(&file);
        };
        Ok(Route {
            to: SocketAddrUnix::new(handle_path(file.as_fd()))?.into(),
            end,
            _file: Some(file),
        })
    }

    fn refuse_file<T>(&self, file: &OwnedFd) -> io::Result<T> {
        let path = location(file.as_fd())?;
        let is_socket = FileType::from_raw_mode(fstat(file)?.st_mode).is_socket();
        // A socket in the launch's own folders is one whose server has stopped.
        let is_own = self.context.policy.is_private(&path);
        if !is_socket || is_own || NAME_SERVICES.iter().any(|folder| path.starts_with(folder)) {
            return Err(Errno::CONNREFUSED.into());
        }
        let hint = self.context.policy.services.hint_for_socket(&path);
        self.refuse(path.display(), &format!("{NOT_OWN}; {hint}"))
    }

    fn route_to_abstract_name(&self, name: Vec<u8>) -> io::Result<Route> {
        let to = SocketAddrUnix::new_abstract_name(&name)?.into();
        let subject = format!("@{}", String::from_utf8_lossy(&name));
        let Some(server) = self.sockets().unix_listener(&UnixName::Abstract(name)) else {
            return self.refuse(subject, NOT_OWN);
        };
        Ok(Route {
            to,
            end: End::Own(server),
            _file: None,
        })
    }

    fn refuse<T>(&self, subject: impl ToString, reason: &str) -> io::Result<T> {
        self.context
            .deny(Area::Network, subject, reason, Errno::CONNREFUSED)
    }

    /// The launcher holds the rules, which can grow while the agent runs. It answers through [`Self::decide`].
    fn ask_launcher(&self, call: &Call, socket: Socket, written: SocketAddr) -> io::Result<Reply> {
        let question = Question {
            caller: call.defer()?,
            socket,
            written,
        };
        let id = self.next_question.fetch_add(1, Relaxed);
        lock(&self.questions).insert(id, question);
        self.egress.ask(id, canonical_destination(written));
        Ok(Reply::Elsewhere)
    }

    pub fn decide(&self, id: u64, is_admitted: bool) {
        let Some(question) = lock(&self.questions).remove(&id) else {
            return;
        };
        let Question {
            caller,
            socket,
            written,
        } = question;
        if !is_admitted {
            return caller.answer(Err(Errno::ACCESS.into()));
        }
        if written.is_ipv6() {
            // The proxy's port is on IPv4. If this fails, so does the connection, with an error of its own.
            let _ = sockopt::set_ipv6_v6only(&socket.descriptor, false);
        }
        let route = Route {
            to: in_family_of(written, self.proxy).into(),
            end: End::Proxy {
                requested: canonical_destination(written),
            },
            _file: None,
        };
        self.connections.connect(caller, socket, route);
    }
}
