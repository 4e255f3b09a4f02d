//! Opening connections to other machines, directly or through the operator's proxy.

use std::{
    io,
    net::SocketAddr,
    os::fd::{AsFd, OwnedFd},
    sync::{Arc, OnceLock},
    time::Duration,
};

use hyper::Uri;
use hyper_util::client::proxy::matcher::Intercept;
use rustls::{ClientConfig, pki_types::ServerName};
use tokio::{io::BufReader, net::TcpStream, task::JoinSet, time::timeout};
use tokio_rustls::{TlsConnector, client::TlsStream};

use super::{
    failure::Failure,
    operator::{OperatorProxies, ask_for_tunnel},
    resolver::{Resolver, means_this_machine},
    shared_rules::SharedRules,
    stream::Stream,
    trust::{TrustRoots, crypto_provider},
};
use crate::policy::network::Destination;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// Where all traffic goes through a proxy, the resolver often just never answers.
const LOOKUP_TIMEOUT_BEHIND_A_PROXY: Duration = Duration::from_secs(1);
/// How long one address of a host is tried alone.
const HEAD_START: Duration = Duration::from_millis(250);
/// Without a buffer, rustls would read only 4 KiB with each system call.
const TLS_READ_BUFFER_BYTES: usize = 64 << 10;

/// Who chose the destination.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChosenBy {
    /// The agent asked for the destination, so its addresses are checked.
    Agent,
    /// The caller gave the destination with `--endpoint`, so it may have any address.
    Caller,
}

/// What a connection carries.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    /// Bytes that the proxy does not read.
    Tunnel,
    Http,
    Https {
        http2: bool,
    },
}

/// An open connection to another machine.
pub struct Dialed {
    pub stream: Stream,
    /// The socket under a stream that carries requests straight to the host.
    pub socket: Option<OwnedFd>,
    pub http2: bool,
    /// The stream ends at the operator's proxy, which takes absolute URLs.
    pub at_proxy: bool,
}

pub struct Dialer {
    rules: SharedRules,
    roots: TrustRoots,
    tls: OnceLock<ClientConfig>,
    operator: OperatorProxies,
    resolver: Resolver,
}

impl Dialer {
    pub fn new(rules: SharedRules, roots: TrustRoots) -> Self {
        Self {
            rules,
            roots,
            tls: OnceLock::new(),
            operator: OperatorProxies::from_environment(),
            resolver: Resolver::new(),
        }
    }

    /// The operator's proxy, if the way to `destination` leads through it.
    pub fn proxy_for(
        &self,
        destination: &Destination,
        chosen_by: ChosenBy,
        plain: bool,
    ) -> Result<Option<Intercept>, Failure> {
        // A plain endpoint gets real credentials, which no third party should see.
        if (chosen_by == ChosenBy::Caller && plain) || means_this_machine(&destination.host) {
            return Ok(None);
        }
        self.operator.proxy_for(destination, !plain)
    }

    pub async fn dial(
        &self,
        destination: &Destination,
        chosen_by: ChosenBy,
        protocol: Protocol,
    ) -> Result<Dialed, Failure> {
        let connecting = self.connect(destination, chosen_by, protocol);
        match timeout(CONNECT_TIMEOUT, connecting).await {
            Ok(outcome) => outcome,
            Err(_elapsed) => Err(Failure::Upstream(format!(
                "no connection within {} s",
                CONNECT_TIMEOUT.as_secs()
            ))),
        }
    }

    async fn connect(
        &self,
        destination: &Destination,
        chosen_by: ChosenBy,
        protocol: Protocol,
    ) -> Result<Dialed, Failure> {
        let plain = protocol == Protocol::Http;
        let proxy = self.proxy_for(destination, chosen_by, plain)?;
        let addresses = if proxy.is_some() {
            // The operator's proxy resolves the name itself. Any addresses that are known here are still checked.
            let lookup = self.resolver.resolve(destination);
            match timeout(LOOKUP_TIMEOUT_BEHIND_A_PROXY, lookup).await {
                Ok(Ok(addresses)) => addresses,
                Ok(Err(_)) | Err(_) => Vec::new(),
            }
        } else {
            self.resolver.resolve(destination).await?
        };
        if chosen_by == ChosenBy::Agent {
            for address in &addresses {
                self.rules.admit_address(destination, address.ip())?;
            }
        }
        let mut socket = None;
        let stream: Stream = match &proxy {
            Some(proxy) if plain => self.connect_to_proxy(proxy).await?,
            Some(proxy) => {
                let to_proxy = self.connect_to_proxy(proxy).await?;
                ask_for_tunnel(to_proxy, proxy, destination).await?
            }
            None => {
                let stream = first_to_answer(addresses).await?;
                if protocol != Protocol::Tunnel {
                    socket = stream.as_fd().try_clone_to_owned().ok();
                }
                Box::new(stream)
            }
        };
        let Protocol::Https { http2 } = protocol else {
            return Ok(Dialed {
                stream,
                socket,
                http2: false,
                at_proxy: proxy.is_some() && plain,
            });
        };
        let stream = self.start_tls(stream, &destination.host, http2).await?;
        let (_, session) = stream.get_ref();
        let http2 = session.alpn_protocol() == Some(b"h2");
        Ok(Dialed {
            stream: Box::new(stream),
            socket,
            http2,
            at_proxy: false,
        })
    }

    async fn connect_to_proxy(&self, proxy: &Intercept) -> Result<Stream, Failure> {
        let outcome = self.connect_to_proxy_url(proxy.uri()).await;
        outcome.map_err(|cause| {
            Failure::Upstream(format!("the operator's proxy {}: {cause}", proxy.uri()))
        })
    }

    async fn connect_to_proxy_url(&self, url: &Uri) -> Result<Stream, Failure> {
        let Some((destination, tls)) = Destination::of_url(url) else {
            return Err(Failure::Upstream("use an http or https proxy".into()));
        };
        let addresses = self.resolver.resolve(&destination).await?;
        let stream: Stream = Box::new(first_to_answer(addresses).await?);
        if !tls {
            return Ok(stream);
        }
        let stream = self.start_tls(stream, &destination.host, false).await?;
        Ok(Box::new(stream))
    }

    async fn start_tls(
        &self,
        stream: Stream,
        host: &str,
        offer_http2: bool,
    ) -> Result<TlsStream<BufReader<Stream>>, Failure> {
        let mut config = self.tls_config().clone();
        if offer_http2 {
            config.alpn_protocols.push(b"h2".into());
        }
        config.alpn_protocols.push(b"http/1.1".into());
        let name = ServerName::try_from(host.to_owned())
            .map_err(|cause| Failure::upstream("TLS failed", &cause))?;
        let stream = BufReader::with_capacity(TLS_READ_BUFFER_BYTES, stream);
        let connector = TlsConnector::from(Arc::new(config));
        connector
            .connect(name, stream)
            .await
            .map_err(handshake_failure)
    }

    /// The roots are parsed for the first TLS connection, so that a launch does not wait for that.
    fn tls_config(&self) -> &ClientConfig {
        self.tls.get_or_init(|| {
            ClientConfig::builder_with_provider(crypto_provider())
                .with_safe_default_protocol_versions()
                .expect("ring speaks the default versions")
                .with_root_certificates(self.roots.parse())
                .with_no_client_auth()
        })
    }
}

fn handshake_failure(cause: io::Error) -> Failure {
    let remedy = match tls_error(&cause) {
        Some(rustls::Error::InvalidCertificate(_)) => {
            "; if its CA is your own, name that in SSL_CERT_FILE"
        }
        _ => "",
    };
    Failure::Upstream(format!("TLS failed: {cause}{remedy}"))
}

/// The TLS error inside `error`, if it holds one.
pub fn tls_error(error: &io::Error) -> Option<&rustls::Error> {
    error.get_ref()?.downcast_ref()
}

/// Tries the addresses in order, without waiting long on one that stays silent.
pub async fn first_to_answer(addresses: Vec<SocketAddr>) -> Result<TcpStream, Failure> {
    let mut untried = addresses.into_iter();
    let mut attempts = JoinSet::new();
    let mut last_error = io::Error::other("the name has no address");
    loop {
        if let Some(address) = untried.next() {
            attempts.spawn(connect_tcp(address));
        }
        let Ok(finished) = timeout(HEAD_START, attempts.join_next()).await else {
            // The attempts so far go on, and the next address joins them.
            continue;
        };
        let Some(attempt) = finished else {
            return Err(Failure::upstream("cannot connect", &last_error));
        };
        match attempt {
            Ok(Ok(stream)) => return Ok(stream),
            Ok(Err(connect_error)) => last_error = connect_error,
            Err(task_error) => last_error = task_error.into(),
        }
    }
}

async fn connect_tcp(address: SocketAddr) -> io::Result<TcpStream> {
    let stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}
