//! The ports that the supervisor listens on, and the way of their connections to the launcher.

use std::{
    io,
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{
        Mutex,
        mpsc::{self, Receiver, Sender},
    },
    thread::{self, Scope},
    time::Duration,
};

use super::{
    channel::Channel,
    descriptor::Descriptor,
    protocol::{SupervisorOrder, SupervisorReport},
};
use crate::{
    notice::Notice,
    policy::{HostServices, loopback_addresses},
    refusal::{Code, Refusal},
    sandbox::Mediator,
};

/// How long to wait after `accept` has failed, most likely for want of descriptors.
const ACCEPT_RETRY: Duration = Duration::from_millis(10);
/// How long a published server's full backlog may hold up the host's connection.
const PUBLISHED_TIMEOUT: Duration = Duration::from_secs(10);
/// The kernel lowers this to its own limit.
const BACKLOG: i32 = 4096;

pub type ToLauncher = Channel<SupervisorReport, SupervisorOrder>;

pub struct Ports<'a> {
    launcher: &'a ToLauncher,
    mediator: &'a Mediator<'a>,
    taken: Sender<()>,
    await_taken: Mutex<Receiver<()>>,
}

/// The proxy's port, which is none of those that the caller has given a use.
pub fn listen_for_proxy(services: &HostServices) -> io::Result<(TcpListener, SocketAddr)> {
    loop {
        let listener = TcpListener::bind(SocketAddr::from(([127, 0, 0, 1], 0)))?;
        let address = listener.local_addr()?;
        if !services.ports.contains(&address) && !services.published.contains(&address.port()) {
            rustix::net::listen(&listener, BACKLOG)?;
            return Ok((listener, address));
        }
    }
}

impl<'a> Ports<'a> {
    pub fn new(launcher: &'a ToLauncher, mediator: &'a Mediator<'a>) -> Self {
        let (taken, await_taken) = mpsc::channel();
        Self {
            launcher,
            mediator,
            taken,
            await_taken: Mutex::new(await_taken),
        }
    }

    pub fn pass_proxy_connections(&self, proxy: &TcpListener, proxy_address: SocketAddr) {
        loop {
            let (connection, peer) = accept(proxy);
            match self.mediator.intended_destination(peer) {
                Some(address) if address == proxy_address => {
                    self.hand_over(&SupervisorReport::ProxyConnection { connection });
                }
                Some(address) => self.hand_over(&SupervisorReport::DirectConnection {
                    connection,
                    address,
                }),
                None => {}
            }
        }
    }

    /// Opens the services that the caller granted. A machine without IPv6 has only one address for `localhost`.
    pub fn open_services<'scope>(
        &'scope self,
        services: &HostServices,
        scope: &'scope Scope<'scope, '_>,
    ) -> Result<(), Refusal> {
        for &address in &services.ports {
            if let Err(cause) = self.open_loopback(address, scope)
                && self.open_twin(address).is_none()
            {
                return Err(Code::StartFailed.because(format_args!(
                    "--allow-host {address}: cannot open it in the sandbox: {cause}"
                )));
            }
        }
        Ok(())
    }

    pub fn open_loopback<'scope>(
        &'scope self,
        destination: SocketAddr,
        scope: &'scope Scope<'scope, '_>,
    ) -> io::Result<()> {
        let Some(stand_in) = self.mediator.open(destination)? else {
            return Ok(());
        };
        thread::Builder::new().spawn_scoped(scope, move || {
            loop {
                let (connection, _) = accept(&stand_in);
                self.hand_over(&SupervisorReport::LoopbackConnection {
                    connection,
                    destination,
                    // The client has its connection, so it will not try the other address by itself.
                    fallback: self.open_twin(destination),
                });
            }
        })?;
        Ok(())
    }

    /// The other address of `localhost`, if the agent may reach it.
    fn open_twin(&self, address: SocketAddr) -> Option<SocketAddr> {
        let both = loopback_addresses("localhost", address.port());
        let twin = *both.iter().find(|&&other| other != address)?;
        (both.contains(&address) && self.mediator.is_open(twin)).then_some(twin)
    }

    /// Leads each connection to `outside`, which listens on the host, to the agent's server on the same port.
    pub fn publish<'scope>(
        &'scope self,
        outside: TcpListener,
        port: u16,
        scope: &'scope Scope<'scope, '_>,
    ) {
        let started = thread::Builder::new().spawn_scoped(scope, move || {
            loop {
                let (host, _) = accept(&outside);
                if let Some(server) = self.mediator.own_server(port)
                    && let Ok(agent) = TcpStream::connect_timeout(&server, PUBLISHED_TIMEOUT)
                {
                    let agent = Descriptor::new(agent);
                    self.hand_over(&SupervisorReport::PublishedConnection { host, agent });
                }
            }
        });
        if let Err(cause) = started {
            self.launcher
                .post(&SupervisorReport::Notice(Notice::UpstreamFailure {
                    host: format!("published port {port}"),
                    reason: format!("cannot start a thread: {cause}"),
                }));
        }
    }

    /// The launcher has the last connection that was handed over.
    pub fn note_taken(&self) {
        let _ = self.taken.send(());
    }

    /// Returns once the launcher has the connection. On macOS, a socket that is closed on its way can arrive dead.
    fn hand_over(&self, report: &SupervisorReport) {
        let await_taken = self.await_taken.lock().expect("no holder panics");
        if self.launcher.send(report).is_ok() {
            let _ = await_taken.recv();
        }
    }
}

/// The next connection, and its peer's address.
fn accept(listener: &TcpListener) -> (Descriptor, SocketAddr) {
    loop {
        match listener.accept() {
            Ok((connection, peer)) => return (Descriptor::new(connection), peer),
            Err(_) => thread::sleep(ACCEPT_RETRY),
        }
    }
}
