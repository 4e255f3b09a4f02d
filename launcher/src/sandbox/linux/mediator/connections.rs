//! Making the connections that have been allowed, without ever waiting for one.
//!
//! A connection waits while its server's backlog is full, and that server may need the supervisor. So each `connect`
//! returns at once, and one thread tries the waiting ones again. It also closes what the agent has closed.

use std::{
    collections::{HashMap, HashSet},
    io,
    net::SocketAddr,
    os::fd::OwnedFd,
    sync::{Condvar, Mutex},
    thread::{self, Scope},
    time::{Duration, Instant},
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    fs::{OFlags, fcntl_getfl, fcntl_setfl},
    io::Errno,
    net::{self, AddressFamily, Shutdown, SocketAddrAny, sockopt},
};

use super::{
    call::{DeferredCall, Reply},
    reply::ERESTARTSYS,
    sockets::{MAX_KEPT, Socket, Sockets, local_address, lock},
};
use crate::sandbox::linux::processes::has_signal_to_handle;

/// How soon a port that the agent has closed is free for the host again. The agent itself never waits for this.
const SWEEP_INTERVAL: Duration = Duration::from_millis(100);
const RETRY_INTERVAL: Duration = Duration::from_millis(5);

/// Where to connect, and what must stay alive until that is done.
pub struct Route {
    pub to: SocketAddrAny,
    pub end: End,
    /// The socket's file, if `to` leads through this handle.
    pub _file: Option<OwnedFd>,
}

pub enum End {
    /// The agent's own server. Holding it keeps its address from the host's services, since TCP tries for minutes.
    Own(Socket),
    /// A service of the host that the agent may use.
    Host,
    /// The proxy's port, in place of the address that the agent asked for.
    Proxy { requested: SocketAddr },
}

/// A connection that is not made yet.
struct Attempt {
    socket: Socket,
    route: Route,
    /// Absent once the call has returned EINPROGRESS.
    caller: Option<DeferredCall>,
    /// When the socket's own time limit ends the caller's wait.
    deadline: Option<Instant>,
    /// A signal has ended the caller's wait. The kernel may restart its call, which must still find the socket.
    is_interrupted: bool,
}

#[derive(Default)]
pub struct Connections {
    pub sockets: Sockets,
    waiting: Mutex<Vec<Attempt>>,
    began_waiting: Condvar,
    /// For each connection to the proxy's port that is not yet accepted: where it comes from, and what it was meant for.
    proxy_callers: Mutex<HashMap<SocketAddr, SocketAddr>>,
    is_tended: Mutex<bool>,
}

impl Connections {
    /// Starts the thread that retries and sweeps, unless it runs. If it cannot start, the next call tries again.
    pub fn start_tending<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) -> io::Result<()> {
        let mut is_tended = lock(&self.is_tended);
        if !*is_tended {
            thread::Builder::new().spawn_scoped(scope, || self.tend())?;
            *is_tended = true;
        }
        Ok(())
    }

    fn tend(&self) {
        let mut last_sweep = Instant::now();
        loop {
            let waiting = lock(&self.waiting);
            let pause = if waiting.is_empty() {
                SWEEP_INTERVAL
            } else {
                RETRY_INTERVAL
            };
            drop(self.began_waiting.wait_timeout(waiting, pause));
            if last_sweep.elapsed() >= SWEEP_INTERVAL {
                self.sockets.sweep();
                self.interrupt_signalled();
                last_sweep = Instant::now();
            }
            self.advance_all();
        }
    }

    /// Lets go of every socket that the agent has closed, so that its address is free.
    pub fn release_closed(&self) {
        self.sockets.sweep();
        self.advance_all();
    }

    /// Connects, and answers `caller` now or once the connection is made.
    pub fn connect(&self, caller: DeferredCall, socket: Socket, route: Route) {
        let is_blocking =
            fcntl_getfl(&socket.descriptor).is_ok_and(|flags| !flags.contains(OFlags::NONBLOCK));
        let mut outcome = self.begin(&socket, &route);
        if is_blocking && outcome == Err(Errno::INPROGRESS) {
            // On loopback, the handshake is nearly always over by now.
            outcome = connect_at_once(&socket.descriptor, &route.to);
        }
        let limit = sockopt::socket_timeout(&socket.descriptor, sockopt::Timeout::Send);
        let mut attempt = Attempt {
            socket,
            route,
            caller: None,
            is_interrupted: false,
            deadline: limit
                .unwrap_or_default()
                .and_then(|limit| Instant::now().checked_add(limit)),
        };
        if is_blocking && is_pending(outcome) {
            attempt.caller = Some(caller);
            return self.wait(attempt);
        }
        if outcome == Err(Errno::INPROGRESS) && !is_settled(&attempt.socket) {
            self.wait(attempt);
        } else if matches!(outcome, Ok(()) | Err(Errno::INPROGRESS)) {
            self.sockets.forget(&attempt.socket);
        }
        caller.answer(reply(outcome));
    }

    /// The first try. A caller of the proxy is noted before the proxy's port can accept it.
    fn begin(&self, socket: &Socket, route: &Route) -> Result<(), Errno> {
        let End::Proxy { requested } = route.end else {
            return connect_at_once(&socket.descriptor, &route.to);
        };
        let mut callers = lock(&self.proxy_callers);
        let outcome = connect_at_once(&socket.descriptor, &route.to);
        if matches!(outcome, Ok(()) | Err(Errno::INPROGRESS))
            && let Some(caller) = local_address(&socket.descriptor)
        {
            callers.insert(caller, requested);
        }
        outcome
    }

    /// What the connection from `caller` to the proxy's port was meant for, if the agent made it.
    pub fn take_proxy_caller(&self, caller: SocketAddr) -> Option<SocketAddr> {
        lock(&self.proxy_callers).remove(&caller)
    }

    fn wait(&self, mut attempt: Attempt) {
        let mut waiting = lock(&self.waiting);
        if waiting.len() >= MAX_KEPT {
            return self.abort(&mut attempt, Errno::AGAIN);
        }
        if waiting.is_empty() {
            self.began_waiting.notify_one();
        }
        waiting.push(attempt);
    }

    /// The kernel holds a signal back while a supervised call waits, so such a call must be ended from here.
    fn interrupt_signalled(&self) {
        lock(&self.waiting).retain_mut(|attempt| {
            let is_signalled = |caller: &mut DeferredCall| has_signal_to_handle(caller.thread());
            let Some(caller) = attempt.caller.take_if(is_signalled) else {
                return true;
            };
            attempt.is_interrupted = true;
            caller.answer(Err(io::Error::from_raw_os_error(ERESTARTSYS)));
            // As in the kernel: a UNIX socket gives up, and TCP goes on trying.
            attempt.route.to.address_family() != AddressFamily::UNIX
        });
    }

    fn advance_all(&self) {
        let mut full_servers = HashSet::new();
        lock(&self.waiting).retain_mut(|attempt| {
            let server = match &attempt.route.end {
                End::Own(server) => Some(server.clone()),
                End::Host | End::Proxy { .. } => None,
            };
            let is_abandoned = !self.sockets.is_kept(&attempt.socket);
            let has_lost_server = server
                .as_ref()
                .is_some_and(|server| !self.sockets.is_kept(server));
            if is_abandoned || has_lost_server {
                self.abort(attempt, Errno::CONNREFUSED);
                return false;
            }
            // The oldest caller gets the next free place, so the later ones need not try.
            let server_name = server.map(|server| server.name);
            let outcome = match &server_name {
                Some(name) if full_servers.contains(name) => Err(Errno::AGAIN),
                _ => retry(attempt),
            };
            if let (Err(Errno::AGAIN), Some(name)) = (outcome, server_name) {
                full_servers.insert(name);
            }
            self.settle(attempt, outcome)
        });
    }

    /// Answers the caller if its wait is over. Gives whether the attempt goes on.
    fn settle(&self, attempt: &mut Attempt, outcome: Result<(), Errno>) -> bool {
        if is_pending(outcome) {
            let is_late = attempt.deadline.is_some_and(|at| at <= Instant::now());
            let Some(caller) = attempt.caller.take_if(|_| is_late) else {
                return true;
            };
            // As in the kernel: a UNIX socket gives up, and TCP goes on trying.
            let gives_up = outcome == Err(Errno::AGAIN);
            let errno = if gives_up {
                Errno::AGAIN
            } else {
                Errno::INPROGRESS
            };
            caller.answer(Err(errno.into()));
            return !gives_up;
        }
        if outcome.is_ok() && !attempt.is_interrupted {
            self.sockets.forget(&attempt.socket);
        }
        if let Some(caller) = attempt.caller.take() {
            caller.answer(reply(outcome));
        }
        false
    }

    /// Stops TCP from trying again, which could reach whoever has the port next.
    fn abort(&self, attempt: &mut Attempt, errno: Errno) {
        let socket = &attempt.socket;
        if let Some(caller) = local_address(&socket.descriptor)
            && !is_settled(socket)
        {
            let _ = net::shutdown(&socket.descriptor, Shutdown::Both);
            self.take_proxy_caller(caller);
        }
        if let Some(caller) = attempt.caller.take() {
            caller.answer(Err(errno.into()));
        }
    }
}

fn retry(attempt: &Attempt) -> Result<(), Errno> {
    if attempt.caller.is_some() {
        return connect_at_once(&attempt.socket.descriptor, &attempt.route.to);
    }
    // The agent will ask the socket how its connection went, and `connect` would use that answer up.
    if is_settled(&attempt.socket) {
        Ok(())
    } else {
        Err(Errno::ALREADY)
    }
}

/// The agent shares the socket's flags, but its thread is held in `connect` while they differ.
fn connect_at_once(socket: &OwnedFd, to: &SocketAddrAny) -> Result<(), Errno> {
    let flags = fcntl_getfl(socket)?;
    if flags.contains(OFlags::NONBLOCK) {
        return net::connect(socket, to);
    }
    fcntl_setfl(socket, flags | OFlags::NONBLOCK)?;
    let outcome = net::connect(socket, to);
    fcntl_setfl(socket, flags)?;
    outcome
}

fn is_pending(outcome: Result<(), Errno>) -> bool {
    matches!(
        outcome,
        Err(Errno::INPROGRESS | Errno::ALREADY | Errno::AGAIN)
    )
}

/// Whether a TCP socket has stopped trying, with or without success.
fn is_settled(socket: &Socket) -> bool {
    let mut state = [PollFd::new(&socket.descriptor, PollFlags::OUT)];
    poll(&mut state, Some(&Timespec::default())) == Ok(1)
}

fn reply(outcome: Result<(), Errno>) -> io::Result<Reply> {
    outcome?;
    Ok(Reply::Done)
}
