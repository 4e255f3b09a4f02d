//! Opening connections to other machines, directly or through the operator's proxy.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::{Arc, OnceLock},
    time::Duration,
};

use hyper_util::client::proxy::matcher::Intercept;
use rustls::{ClientConfig, pki_types::ServerName};
use tokio::{
    io::{AsyncRead, AsyncWrite, BufReader},
    net::{TcpStream, lookup_host},
    task::JoinSet,
    time::timeout,
};
use tokio_rustls::{TlsConnector, client::TlsStream};

use super::{
    failure::Failure,
    operator::{Operator, ask_for_tunnel},
    shared_rules::SharedRules,
    trust::TrustRoots,
};
use crate::policy::network::Destination;

const CONNECT_LIMIT: Duration = Duration::from_secs(30);
/// Where all traffic goes through a proxy, the resolver often just never answers.
const LOOKUP_LIMIT_BEHIND_A_PROXY: Duration = Duration::from_secs(1);
/// How long one address of a host is tried alone.
const HEAD_START: Duration = Duration::from_millis(250);

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}
pub type Stream = Box<dyn Duplex>;

/// Who chose the destination.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Chooser {
    /// Its addresses are checked.
    Agent,
    /// An endpoint, which may be anywhere.
    Caller,
}

/// What a connection is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Carrying {
    Tunnel,
    Http,
    Https { http2: bool },
}

pub struct Dialed {
    pub stream: Stream,
    pub http2: bool,
    /// The stream ends at the operator's proxy, which takes absolute URLs.
    pub at_proxy: bool,
}

pub struct Dialer {
    rules: SharedRules,
    roots: TrustRoots,
    tls: OnceLock<ClientConfig>,
    operator: Operator,
}

impl Dialer {
    pub fn new(rules: SharedRules, roots: TrustRoots) -> Self {
        Self {
            rules,
            roots,
            tls: OnceLock::new(),
            operator: Operator::from_environment(),
        }
    }

    /// The operator's proxy, if the way to `destination` leads through it.
    pub fn proxy_for(
        &self,
        destination: &Destination,
        chooser: Chooser,
        plain: bool,
    ) -> Result<Option<Intercept>, Failure> {
        // A plain endpoint gets real credentials, which no third party should see.
        if chooser == Chooser::Caller && (plain || is_loopback(&destination.host)) {
            return Ok(None);
        }
        self.operator.proxy_for(destination, !plain)
    }

    pub async fn dial(
        &self,
        destination: &Destination,
        chooser: Chooser,
        carrying: Carrying,
    ) -> Result<Dialed, Failure> {
        let late = || {
            Failure::Upstream(format!(
                "no connection within {} s",
                CONNECT_LIMIT.as_secs()
            ))
        };
        timeout(CONNECT_LIMIT, self.connect(destination, chooser, carrying))
            .await
            .map_err(|_| late())?
    }

    async fn connect(
        &self,
        destination: &Destination,
        chooser: Chooser,
        carrying: Carrying,
    ) -> Result<Dialed, Failure> {
        let plain = carrying == Carrying::Http;
        let proxy = self.proxy_for(destination, chooser, plain)?;
        let addresses = match proxy {
            // The proxy resolves the name for itself. What is known of it here is checked all the same.
            Some(_) => timeout(LOOKUP_LIMIT_BEHIND_A_PROXY, resolve(destination))
                .await
                .into_iter()
                .flatten()
                .flatten()
                .collect(),
            None => resolve(destination).await?,
        };
        if chooser == Chooser::Agent {
            let rules = self.rules.current();
            addresses
                .iter()
                .try_for_each(|address| rules.admit_address(destination, address.ip()))?;
        }
        let stream: Stream = match &proxy {
            Some(proxy) if plain => self.reach_proxy(proxy).await?,
            Some(proxy) => {
                ask_for_tunnel(self.reach_proxy(proxy).await?, proxy, destination).await?
            }
            None => Box::new(first_to_answer(addresses).await?),
        };
        let Carrying::Https { http2 } = carrying else {
            return Ok(Dialed {
                stream,
                http2: false,
                at_proxy: proxy.is_some() && plain,
            });
        };
        let stream = self.secure(stream, &destination.host, http2).await?;
        let http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
        Ok(Dialed {
            stream: Box::new(stream),
            http2,
            at_proxy: false,
        })
    }

    async fn reach_proxy(&self, proxy: &Intercept) -> Result<Stream, Failure> {
        let blame = |cause: &str| {
            Failure::Upstream(format!("the operator's proxy {}: {cause}", proxy.uri()))
        };
        let (destination, tls) =
            Destination::of_url(proxy.uri()).ok_or_else(|| blame("use an http or https proxy"))?;
        let reach = async {
            let stream: Stream = Box::new(first_to_answer(resolve(&destination).await?).await?);
            Ok(if tls {
                Box::new(self.secure(stream, &destination.host, false).await?)
            } else {
                stream
            })
        };
        reach
            .await
            .map_err(|failure: Failure| blame(&failure.to_string()))
    }

    async fn secure(
        &self,
        stream: Stream,
        host: &str,
        http2: bool,
    ) -> Result<TlsStream<BufReader<Stream>>, Failure> {
        let verifying = || {
            let builder = ClientConfig::builder_with_provider(super::trust::cryptography())
                .with_safe_default_protocol_versions();
            builder
                .expect("ring speaks the default versions")
                .with_root_certificates(self.roots.parse())
                .with_no_client_auth()
        };
        let mut config = self.tls.get_or_init(verifying).clone();
        config.alpn_protocols = http2
            .then(|| b"h2".into())
            .into_iter()
            .chain([b"http/1.1".into()])
            .collect();
        let name = ServerName::try_from(host.to_owned())
            .map_err(|cause| Failure::upstream("TLS failed", &cause))?;
        // rustls would read 4 KiB with each system call.
        let stream = BufReader::with_capacity(64 << 10, stream);
        TlsConnector::from(Arc::new(config))
            .connect(name, stream)
            .await
            .map_err(|cause| {
                let unverified = matches!(
                    tls_error(&cause),
                    Some(rustls::Error::InvalidCertificate(_))
                );
                let remedy = if unverified {
                    "; if its CA is your own, name that in SSL_CERT_FILE"
                } else {
                    ""
                };
                Failure::Upstream(format!("TLS failed: {cause}{remedy}"))
            })
    }
}

pub fn tls_error(error: &io::Error) -> Option<&rustls::Error> {
    error.get_ref()?.downcast_ref()
}

fn is_loopback(host: &str) -> bool {
    host.parse().map_or(
        host.rsplit('.').next() == Some("localhost"),
        |address: std::net::IpAddr| address.is_loopback(),
    )
}

async fn resolve(destination: &Destination) -> Result<Vec<SocketAddr>, Failure> {
    match lookup_host((destination.host.as_str(), destination.port)).await {
        Ok(addresses) => Ok(addresses.collect()),
        // Names under `localhost` are loopback by definition, though not every resolver knows.
        Err(_) if is_loopback(&destination.host) => {
            Ok(vec![(Ipv4Addr::LOCALHOST, destination.port).into()])
        }
        Err(cause) => Err(Failure::upstream("cannot resolve the name", &cause)),
    }
}

/// Tries the addresses in order, without waiting long on one that stays silent.
pub async fn first_to_answer(addresses: Vec<SocketAddr>) -> Result<TcpStream, Failure> {
    let (mut untried, mut attempts) = (addresses.into_iter(), JoinSet::new());
    let mut last_error = io::Error::other("the name has no address");
    loop {
        if let Some(address) = untried.next() {
            attempts.spawn(async move {
                let stream = TcpStream::connect(address).await?;
                stream.set_nodelay(true).map(|()| stream)
            });
        }
        match timeout(HEAD_START, attempts.join_next()).await {
            Ok(Some(attempt)) => match attempt.unwrap_or_else(|cause| Err(cause.into())) {
                Ok(stream) => return Ok(stream),
                Err(error) => last_error = error,
            },
            Ok(None) => return Err(Failure::upstream("cannot connect", &last_error)),
            Err(_still_waiting) => {}
        }
    }
}
