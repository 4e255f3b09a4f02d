//! The way to the proxy for programs that ignore its variables.
//!
//! Such a program looks a name up, and gets a made-up address. When it connects, the supervisor asks here whether that
//! address stands for an allowed host, and if so connects it to the proxy's port. From there on, the rules are those
//! that apply after CONNECT.

mod choice;
pub mod dns;
pub mod java;
mod name_server;
mod names;

use std::{
    net::{self, SocketAddr},
    os::fd::OwnedFd,
    sync::Arc,
};

use tokio::{net::TcpStream, sync::Semaphore};

use self::names::Names;
use super::{Proxy, asking::is_worth_asking, failure::Failure, tunnel};
use crate::policy::network::{DNS_PORT, Denial, Destination};

/// The sockets that are held here and not by the proxy: those of resolvers, and of published servers.
const MAX_SOCKETS: usize = 1024;

#[derive(Clone)]
pub struct Direct {
    proxy: Proxy,
    names: Arc<Names>,
    sockets: Arc<Semaphore>,
}

impl Direct {
    pub fn new(proxy: Proxy) -> Self {
        Self {
            proxy,
            names: Arc::default(),
            sockets: Arc::new(Semaphore::new(MAX_SOCKETS)),
        }
    }

    /// Whether the agent may connect to `address`. A denial is reported.
    pub fn admits(&self, address: SocketAddr) -> bool {
        match self.candidates(address) {
            Ok(_) => true,
            Err(_) if address.port() == DNS_PORT => true,
            Err((destination, denial)) => {
                self.proxy.state.report(destination, &denial.into());
                false
            }
        }
    }

    /// The hosts that `address` may stand for: the allowed ones, then those that the user would be asked about. If there
    /// is neither kind, the first host with the reason.
    fn candidates(&self, address: SocketAddr) -> Result<Vec<Destination>, (Destination, Denial)> {
        let rules = self.proxy.state.rules.current();
        let port = address.port();
        let mut allowed = Vec::new();
        let mut to_ask = Vec::new();
        let mut denied = Vec::new();
        for host in self.names.hosts_at(address.ip()) {
            let destination = Destination { host, port };
            match rules.admit(&destination) {
                Ok(()) => allowed.push(destination),
                // The launcher answers in a name server's place, so there is nothing to ask.
                Err(_) if port != DNS_PORT && is_worth_asking(&rules, &destination) => {
                    to_ask.push(destination);
                }
                Err(denial) => denied.push((destination, denial)),
            }
        }
        if allowed.is_empty() && to_ask.is_empty() {
            return Err(denied.remove(0));
        }
        // On the web's ports the client names its host at once, so a question or a denial can name the right one at no
        // cost. On another port, waiting for that would delay a server that speaks first.
        if matches!(port, 80 | 443) {
            allowed.append(&mut to_ask);
            allowed.extend(denied.into_iter().map(|(destination, _)| destination));
        }
        Ok(if allowed.is_empty() { to_ask } else { allowed })
    }

    /// Takes over a connection that was meant for `address`, which [`Self::admits`] has admitted.
    pub fn serve(&self, agent: net::TcpStream, address: SocketAddr) {
        let Self { proxy, names, .. } = self.clone();
        match self.candidates(address) {
            Ok(hosts) => self.spawn(address, async move {
                let agent = into_async(agent)?;
                let destination = choice::choose(&agent, hosts).await?;
                proxy.serve_direct(agent.into_std().ok()?, destination);
                Some(())
            }),
            Err(_) => self.spawn("DNS", async move {
                name_server::serve_stream(&names, into_async(agent)?).await
            }),
        }
    }

    pub fn answer_queries(&self, socket: OwnedFd) {
        let names = self.names.clone();
        self.spawn("DNS", async move {
            name_server::serve_datagrams(&names, socket).await.ok()
        });
    }

    /// Joins a connection from the host to one that leads to the agent's published server.
    pub fn join_published(&self, host: net::TcpStream, agent: net::TcpStream) {
        self.spawn("a published port", async move {
            tunnel::join(into_async(agent)?, into_async(host)?).await;
            Some(())
        });
    }

    /// Runs `work` on the proxy's thread. It gives `None` when its socket has broken, which needs no report.
    fn spawn(
        &self,
        subject: impl ToString,
        work: impl Future<Output = Option<()>> + Send + 'static,
    ) {
        let state = &self.proxy.state;
        let Ok(permit) = self.sockets.clone().try_acquire_owned() else {
            let busy = Failure::Busy {
                limit: MAX_SOCKETS,
                what: "connections",
            };
            return state.report(subject, &busy);
        };
        let runtime = match self.proxy.runtime.handle() {
            Ok(runtime) => runtime,
            Err(failure) => return state.report(subject, &failure),
        };
        runtime.spawn(async move {
            work.await;
            drop(permit);
        });
    }
}

fn into_async(stream: net::TcpStream) -> Option<TcpStream> {
    stream.set_nonblocking(true).ok()?;
    stream.set_nodelay(true).ok()?;
    TcpStream::from_std(stream).ok()
}
