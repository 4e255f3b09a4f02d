//! The agent's only way out: an HTTP proxy that admits allowed hosts and brokers credentials.
//!
//! `rules` and `address` decide, purely. `front` reads what the agent asks for. A host that takes no credential gets
//! a `tunnel`; for one that does, TLS ends here and `forward` handles each request. Only `dial` opens a connection to
//! another machine, and only `forward` puts a real value into a request.

mod authority;
mod dial;
mod failure;
mod forward;
mod front;
mod headers;
pub mod mask;
mod operator;
mod pool;
mod relayed;
mod shared_rules;
pub mod trust;
mod tunnel;

use std::{
    future, io,
    net::{self, SocketAddr},
    path::Path,
    sync::{Arc, OnceLock},
    thread,
};

use acpack_format::host::HostPattern;
use tokio::{net::TcpStream, runtime, sync::Semaphore};

use self::{
    authority::Authority, dial::Dialer, failure::Failure, pool::Pools, shared_rules::SharedRules,
    trust::TrustRoots,
};
pub use crate::policy::network::{Endpoint, Rules, proxy_environment as environment};
use crate::{
    credentials::Bound,
    notice::Notify,
    refusal::{Code, OrRefuse, Refusal},
};

/// Each costs two descriptors, and a process often may hold only 1024.
const MAX_CONNECTIONS: usize = 384;
/// HTTP/2 carries many requests on one connection, so they have a bound of their own.
const MAX_REQUESTS: usize = 384;
const MAX_RESOLVER_THREADS: usize = 8;

/// A handle on the proxy. Its thread starts with the first connection.
#[derive(Clone)]
pub struct Proxy(Arc<Shared>);

struct Shared {
    rules: SharedRules,
    credentials: Vec<Arc<Bound>>,
    authority: Authority,
    dialer: Arc<Dialer>,
    pools: OnceLock<Pools>,
    runtime: OnceLock<io::Result<runtime::Handle>>,
    connections: Arc<Semaphore>,
    requests: Arc<Semaphore>,
    notify: Notify,
}

impl Proxy {
    /// Makes this launch's certificate authority, and writes the files that [`environment`] names.
    pub fn start(
        rules: Rules,
        credentials: Vec<Bound>,
        trust_folder: &Path,
        notify: Notify,
    ) -> Result<Self, Refusal> {
        let (authority, certificate) =
            Authority::new().or_refuse(Code::Internal, "make a certificate authority")?;
        let roots = TrustRoots::read()?;
        roots
            .publish(&certificate, trust_folder)
            .or_refuse(Code::ScratchUnusable, "write the CA certificates")?;
        let rules = SharedRules::new(rules);
        Ok(Self(Arc::new(Shared {
            dialer: Arc::new(Dialer::new(rules.clone(), roots)),
            rules,
            credentials: credentials.into_iter().map(Arc::new).collect(),
            authority,
            pools: OnceLock::new(),
            runtime: OnceLock::new(),
            connections: Arc::new(Semaphore::new(MAX_CONNECTIONS)),
            requests: Arc::new(Semaphore::new(MAX_REQUESTS)),
            notify,
        })))
    }

    /// Takes over a connection that the agent made to the proxy's port.
    pub fn serve(&self, agent: net::TcpStream) {
        let shared = self.0.clone();
        self.spawn(agent, "the proxy".into(), async move |agent| {
            front::serve(shared, agent).await;
            Ok(())
        });
    }

    /// Joins a connection of the agent's to `to`, which the caller vouches for.
    pub fn relay(&self, agent: net::TcpStream, to: SocketAddr) {
        self.spawn(agent, to.to_string(), async move |agent| {
            tunnel::join(agent, dial::first_to_answer(vec![to]).await?).await;
            Ok(())
        });
    }

    /// Allows a host from now on, as `--allow-host` would have.
    pub fn allow_named(&self, host: HostPattern) {
        self.0.rules.allow_named(host);
    }

    fn spawn<Work>(
        &self,
        agent: net::TcpStream,
        subject: String,
        work: impl FnOnce(TcpStream) -> Work + Send + 'static,
    ) where
        Work: Future<Output = Result<(), Failure>> + Send,
    {
        let notify = self.0.notify.clone();
        let Ok(place) = self.0.connections.clone().try_acquire_owned() else {
            return notify(Failure::Busy(MAX_CONNECTIONS, "connections").notice(&subject));
        };
        let runtime = match self.0.runtime.get_or_init(start_runtime) {
            Ok(runtime) => runtime,
            Err(cause) => {
                return notify(Failure::upstream("the proxy cannot start", cause).notice(&subject));
            }
        };
        runtime.spawn(async move {
            // A socket that cannot be set up is one that the agent has already closed.
            if let Ok(agent) = adopt(agent)
                && let Err(failure) = work(agent).await
            {
                notify(failure.notice(&subject));
            }
            drop(place);
        });
    }
}

impl Shared {
    fn report(&self, subject: impl ToString, failure: &Failure) {
        (self.notify)(failure.notice(&subject.to_string()));
    }
}

fn start_runtime() -> io::Result<runtime::Handle> {
    let runtime = runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(MAX_RESOLVER_THREADS)
        .build()?;
    let handle = runtime.handle().clone();
    thread::Builder::new()
        .name("egress".into())
        .spawn(move || runtime.block_on(future::pending::<()>()))?;
    Ok(handle)
}

fn adopt(stream: net::TcpStream) -> io::Result<TcpStream> {
    stream.set_nonblocking(true)?;
    stream.set_nodelay(true)?;
    TcpStream::from_std(stream)
}
