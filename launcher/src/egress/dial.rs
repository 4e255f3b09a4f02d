//! Opening connections to other machines, directly or through the operator's proxy.

use std::{
    env, io,
    net::{Ipv4Addr, SocketAddr},
    sync::{Arc, OnceLock},
    time::Duration,
};

use bytes::Bytes;
use http_body_util::Empty;
use hyper::{Request, Uri, client::conn::http1, header};
use hyper_util::{
    client::proxy::matcher::{Intercept, Matcher},
    rt::TokioIo,
};
use rustls::{ClientConfig, pki_types::ServerName};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpStream, lookup_host},
    task::JoinSet,
    time::timeout,
};
use tokio_rustls::{TlsConnector, client::TlsStream};

use super::{failure::Failure, rules::SharedRules, target::Target, trust::Roots};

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
    roots: Roots,
    tls: OnceLock<ClientConfig>,
    /// A setting that cannot be read must not mean "no proxy".
    operator: Result<Matcher, Failure>,
}

impl Dialer {
    pub fn new(rules: SharedRules, roots: Roots) -> Self {
        let setting = |name: &str| {
            let values = [name.to_owned(), name.to_lowercase()].into_iter().flat_map(env::var);
            values.map(|value| value.trim().to_owned()).find(|value| !value.is_empty()).unwrap_or_default()
        };
        let operator = Matcher::builder().all(setting("ALL_PROXY")).no(setting("NO_PROXY"));
        let operator = operator.https(setting("HTTPS_PROXY")).http(setting("HTTP_PROXY")).build_strict();
        let operator = operator.map_err(|cause| Failure::upstream("correct the launcher's proxy variables", &cause));
        Self { rules, roots, tls: OnceLock::new(), operator }
    }

    /// The operator's proxy, if the way to `target` leads through it.
    pub fn proxy_for(&self, target: &Target, chooser: Chooser, plain: bool) -> Result<Option<Intercept>, Failure> {
        // A plain endpoint gets real credentials, which no third party should see.
        if chooser == Chooser::Caller && (plain || is_loopback(&target.host)) {
            return Ok(None);
        }
        let operator = self.operator.as_ref().map_err(Failure::clone)?;
        Ok(target.origin(!plain).parse().ok().and_then(|url: Uri| operator.intercept(&url)))
    }

    pub async fn dial(&self, target: &Target, chooser: Chooser, carrying: Carrying) -> Result<Dialed, Failure> {
        let late = || Failure::Upstream(format!("no connection within {} s", CONNECT_LIMIT.as_secs()));
        timeout(CONNECT_LIMIT, self.connect(target, chooser, carrying)).await.map_err(|_| late())?
    }

    async fn connect(&self, target: &Target, chooser: Chooser, carrying: Carrying) -> Result<Dialed, Failure> {
        let plain = carrying == Carrying::Http;
        let proxy = self.proxy_for(target, chooser, plain)?;
        let addresses = match proxy {
            // The proxy resolves the name for itself. What is known of it here is checked all the same.
            Some(_) => {
                timeout(LOOKUP_LIMIT_BEHIND_A_PROXY, resolve(target)).await.into_iter().flatten().flatten().collect()
            }
            None => resolve(target).await?,
        };
        if chooser == Chooser::Agent {
            let rules = self.rules.now();
            addresses.iter().try_for_each(|address| rules.admit_address(target, address.ip()))?;
        }
        let stream: Stream = match &proxy {
            Some(proxy) if plain => self.reach_proxy(proxy).await?,
            Some(proxy) => ask_for_tunnel(self.reach_proxy(proxy).await?, proxy, target).await?,
            None => Box::new(first_to_answer(addresses).await?),
        };
        let Carrying::Https { http2 } = carrying else {
            return Ok(Dialed { stream, http2: false, at_proxy: proxy.is_some() && plain });
        };
        let stream = self.secure(stream, &target.host, http2).await?;
        let http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
        Ok(Dialed { stream: Box::new(stream), http2, at_proxy: false })
    }

    async fn reach_proxy(&self, proxy: &Intercept) -> Result<Stream, Failure> {
        let blame = |cause: &str| Failure::Upstream(format!("the operator's proxy {}: {cause}", proxy.uri()));
        let (target, tls) = Target::of_url(proxy.uri()).ok_or_else(|| blame("use an http or https proxy"))?;
        let reach = async {
            let stream: Stream = Box::new(first_to_answer(resolve(&target).await?).await?);
            Ok(if tls { Box::new(self.secure(stream, &target.host, false).await?) } else { stream })
        };
        reach.await.map_err(|failure: Failure| blame(&failure.to_string()))
    }

    async fn secure(&self, stream: Stream, host: &str, http2: bool) -> Result<TlsStream<Stream>, Failure> {
        let verifying = || {
            let builder =
                ClientConfig::builder_with_provider(super::trust::cryptography()).with_safe_default_protocol_versions();
            builder
                .expect("ring speaks the default versions")
                .with_root_certificates(self.roots.parse())
                .with_no_client_auth()
        };
        let mut config = self.tls.get_or_init(verifying).clone();
        config.alpn_protocols = http2.then(|| b"h2".into()).into_iter().chain([b"http/1.1".into()]).collect();
        let name = ServerName::try_from(host.to_owned()).map_err(|cause| Failure::upstream("TLS failed", &cause))?;
        TlsConnector::from(Arc::new(config)).connect(name, stream).await.map_err(|cause| {
            let unverified = matches!(tls_error(&cause), Some(rustls::Error::InvalidCertificate(_)));
            let remedy = if unverified { "; if its CA is your own, name that in SSL_CERT_FILE" } else { "" };
            Failure::Upstream(format!("TLS failed: {cause}{remedy}"))
        })
    }
}

pub fn tls_error(error: &io::Error) -> Option<&rustls::Error> {
    error.get_ref()?.downcast_ref()
}

fn is_loopback(host: &str) -> bool {
    host.parse().map_or(host.rsplit('.').next() == Some("localhost"), |address: std::net::IpAddr| address.is_loopback())
}

async fn resolve(target: &Target) -> Result<Vec<SocketAddr>, Failure> {
    match lookup_host((target.host.as_str(), target.port)).await {
        Ok(addresses) => Ok(addresses.collect()),
        // Names under `localhost` are loopback by definition, though not every resolver knows.
        Err(_) if is_loopback(&target.host) => Ok(vec![(Ipv4Addr::LOCALHOST, target.port).into()]),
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

async fn ask_for_tunnel(stream: Stream, proxy: &Intercept, target: &Target) -> Result<Stream, Failure> {
    let step = format!("the operator's proxy {}", proxy.uri());
    let broken = |cause: hyper::Error| Failure::upstream(&step, &cause);
    let mut request = Request::connect(target.to_string()).header(header::HOST, target.to_string());
    if let Some(login) = proxy.basic_auth() {
        request = request.header(header::PROXY_AUTHORIZATION, login);
    }
    let request = request.body(Empty::<Bytes>::new()).map_err(|cause| Failure::upstream(&step, &cause))?;
    let (mut sender, connection) =
        http1::Builder::new().title_case_headers(true).handshake(TokioIo::new(stream)).await.map_err(broken)?;
    tokio::spawn(connection.with_upgrades());
    let response = sender.send_request(request).await.map_err(broken)?;
    if !response.status().is_success() {
        return Err(Failure::Upstream(format!(
            "{step} answered {}; check HTTPS_PROXY and NO_PROXY",
            response.status()
        )));
    }
    Ok(Box::new(TokioIo::new(hyper::upgrade::on(response).await.map_err(broken)?)))
}
