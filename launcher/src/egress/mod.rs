//! The agent's only way out: an HTTP proxy that admits allowed hosts and brokers credentials.
//!
//! `policy::network` decides. `front` reads what the agent asks for. A host that no credential guards gets a
//! `tunnel`; for a guarded one, TLS ends here and `forward` handles each request. Only `dial` opens a connection to
//! another machine, and only `broker` and `mcp_forward` put a real value into a request.

mod agent_connection;
mod answer;
mod asking;
mod authority;
pub mod authorization;
mod broker;
mod dial;
pub mod direct;
mod failure;
mod foreign;
mod forward;
mod front;
mod headers;
mod issued;
pub mod mask;
mod masked_body;
pub mod mcp;
mod mcp_forward;
mod metered;
mod operator;
mod pool;
mod pooled;
mod record;
mod replay;
mod resolver;
mod retry;
mod room;
mod runtime;
mod shared_rules;
mod shared_work;
mod state;
mod stream;
pub mod trust;
mod tunnel;

use std::{
    net::{self, SocketAddr},
    path::Path,
    sync::Arc,
};

use acpack_format::host::HostPattern;

use self::{
    agent_connection::AgentConnection, authority::Authority, failure::Failure,
    runtime::LazyRuntime, state::ProxyState, trust::TrustRoots,
};
use crate::{
    credentials::Bound,
    events::Traffic,
    mcp_access::McpAccess,
    notice::Notify,
    policy::network::{Destination, Rules},
    question::Ask,
    refusal::{Code, OrRefuse, Refusal},
};

/// A handle on the proxy. Its thread starts with the first connection.
#[derive(Clone)]
pub struct Proxy {
    state: Arc<ProxyState>,
    runtime: Arc<LazyRuntime>,
}

impl Proxy {
    /// Makes this launch's certificate authority, and writes the files that the agent's programs need to trust it.
    pub fn start(
        rules: Rules,
        credentials: Vec<Arc<Bound>>,
        trust_folder: &Path,
        notify: Notify,
        traffic: Option<Arc<Traffic>>,
    ) -> Result<Self, Refusal> {
        let (authority, certificate) =
            Authority::new().or_refuse(Code::Internal, "make a certificate authority")?;
        let roots = TrustRoots::read()?;
        roots
            .publish(&certificate, trust_folder)
            .or_refuse(Code::ScratchUnusable, "write the CA certificates")?;
        let state = ProxyState::new(rules, credentials, authority, roots, notify, traffic);
        Ok(Self {
            state: Arc::new(state),
            runtime: Arc::default(),
        })
    }

    /// Takes over a connection that the agent made to the proxy's port.
    pub fn serve(&self, agent: net::TcpStream) {
        let state = self.state.clone();
        self.spawn(agent, None, async move |agent| {
            front::serve(state, agent).await;
            Ok(())
        });
    }

    /// Takes over a connection that a program made to `destination` itself, knowing no proxy. It is served as if its
    /// CONNECT had been answered. If it is denied or the host is unreachable, that is reported and it is closed.
    pub fn serve_direct(&self, connection: net::TcpStream, destination: Destination) {
        let state = self.state.clone();
        self.spawn(connection, Some(destination.clone()), move |agent| {
            front::serve_direct(state, agent, destination)
        });
    }

    /// Gives the way to ask the user, for rules that have `--ask`.
    pub fn ask_with(&self, ask: Ask) {
        self.state.admission.ask_with(ask);
    }

    /// Joins a connection of the agent's to `to`, or else to `fallback`. The caller vouches for both.
    pub fn relay(&self, agent: net::TcpStream, to: SocketAddr, fallback: Option<SocketAddr>) {
        let destination = Destination {
            host: to.ip().to_string(),
            port: to.port(),
        };
        let state = self.state.clone();
        self.spawn(agent, Some(destination), async move |agent| {
            let mut addresses = vec![to];
            if let Some(fallback) = fallback {
                addresses.push(fallback);
            }
            let connecting = async { Ok(Box::new(dial::first_to_answer(addresses).await?) as _) };
            let host = record::tunnel(&state, to, connecting).await?;
            tunnel::join(agent, host).await;
            Ok(())
        });
    }

    /// Records a connection to a granted service that the proxy does not carry.
    pub fn record_service(&self, service: String) {
        record::connection(&self.state, service);
    }

    /// Allows a host from now on, as `--allow-host` would have.
    pub fn allow_named(&self, host: HostPattern) {
        self.state.rules.allow_named(host);
    }

    /// Gives the way to an MCP server that leads through the proxy's own port, which the agent has at `address`.
    pub fn link_mcp_server(
        &self,
        access: McpAccess,
        address: SocketAddr,
    ) -> Result<McpAccess, Refusal> {
        self.state.mcp_links.name(access, address)
    }

    /// Runs `work` on the proxy's thread until it ends or the agent abandons the connection, and reports its failure.
    fn spawn<Work>(
        &self,
        agent: net::TcpStream,
        destination: Option<Destination>,
        work: impl FnOnce(AgentConnection) -> Work + Send + 'static,
    ) where
        Work: Future<Output = Result<(), Failure>> + Send,
    {
        let state = self.state.clone();
        let subject = match &destination {
            Some(destination) => destination.to_string(),
            None => "the proxy".to_owned(),
        };
        let counted = match state.count_connection(destination.as_ref()) {
            Ok(counted) => counted,
            Err(failure) => {
                state.report(subject, &failure);
                return;
            }
        };
        let runtime = match self.runtime.handle() {
            Ok(runtime) => runtime,
            Err(failure) => {
                state.report(subject, &failure);
                return;
            }
        };
        runtime.spawn(async move {
            // A socket that cannot be set up is one that the agent has already closed.
            let Ok(agent) = AgentConnection::new(agent, counted) else {
                return;
            };
            let outcome = tokio::select! {
                outcome = work(agent.clone()) => outcome,
                () = agent.abandoned() => Ok(()),
            };
            if let Err(failure) = outcome {
                state.report(subject, &failure);
            }
        });
    }
}
