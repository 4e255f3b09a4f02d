//! HTTP for every command: the system's roots, the proxy variables, stall timeouts, redirects and retries.

use std::{env, io::Read, sync::Arc, thread, time::Duration};

use acpack_format::{host, trust_roots};
use anyhow::{Context, Result, anyhow, bail, ensure};
use ureq::{
    Agent, Body, Proxy,
    http::{Response, StatusCode, header},
    tls::{Certificate, PemItem, RootCerts, TlsConfig, parse_pem},
};
use url::Url;

pub const CONNECTIONS: usize = 12;
const ATTEMPTS: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 10;
const DEFAULT_STALL_SECONDS: u64 = 60;

/// An answer other than success.
#[derive(Debug, thiserror::Error)]
#[error("the server answered {code}")]
struct Status {
    code: StatusCode,
    retry_after: Option<Duration>,
}

/// A failure of the network, which another attempt may not meet.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Interrupted(pub String);

pub struct Http {
    /// It follows no redirect, and gives every status as a response.
    pub agent: Agent,
}

impl Http {
    pub fn new() -> Result<Self> {
        Self::through(Proxy::try_from_env(), Vec::new())
    }

    /// For a server on this machine, which a proxy could not reach.
    pub fn without_proxy() -> Result<Self> {
        Self::through(None, Vec::new())
    }

    /// `authorities` are PEM certificates to trust beside the system's.
    pub fn through(proxy: Option<Proxy>, authorities: Vec<u8>) -> Result<Self> {
        let seconds = match env::var("ACPACK_STALL_SECONDS") {
            Ok(text) => text
                .parse()
                .context("ACPACK_STALL_SECONDS must be a whole number")?,
            Err(_) => DEFAULT_STALL_SECONDS,
        };
        let stall = Some(Duration::from_secs(seconds));
        #[allow(
            deprecated,
            reason = "ring is the provider that links for macOS without Apple's frameworks"
        )]
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::Specific(Arc::new(roots(authorities))))
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let config = Agent::config_builder()
            .proxy(proxy)
            .tls_config(tls.build())
            .user_agent(concat!("acpack/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .max_redirects(0)
            .max_idle_connections(CONNECTIONS)
            .max_idle_connections_per_host(CONNECTIONS)
            .timeout_resolve(stall)
            .timeout_connect(stall)
            .timeout_recv_response(stall)
            .timeout_per_read(stall)
            .timeout_per_write(stall);
        Ok(Self {
            agent: config.build().new_agent(),
        })
    }

    /// One attempt at a GET. `authorization` goes to the origin of `url`, and to no other that a redirect names.
    pub fn get(
        &self,
        url: &Url,
        accept: &str,
        authorization: Option<&str>,
    ) -> Result<Response<Body>> {
        successful(self.follow(url, accept, authorization)?)
    }

    /// As [`Self::get`], but it gives the last response whatever its status.
    pub fn follow(
        &self,
        url: &Url,
        accept: &str,
        authorization: Option<&str>,
    ) -> Result<Response<Body>> {
        let mut next = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let mut request = self.agent.get(next.as_str()).header(header::ACCEPT, accept);
            if let Some(value) = authorization
                && next.origin() == url.origin()
            {
                request = request.header(header::AUTHORIZATION, value);
            }
            let response = request
                .call()
                .map_err(|cause| self.with_proxy_context(&next, transport(cause)))?;
            if !response.status().is_redirection() {
                return Ok(response);
            }
            let Some(location) = response.headers().get(header::LOCATION) else {
                return Ok(response);
            };
            let was_secure = next.scheme() == "https";
            next = next
                .join(location.to_str()?)
                .context("the server redirected to something that is not a URL")?;
            ensure!(
                !was_secure || next.scheme() == "https",
                "the server redirected from HTTPS to {}",
                shown(&next)
            );
        }
        bail!("the server redirected more than {MAX_REDIRECTS} times")
    }

    /// Names the proxy in the error, if the request went through one.
    fn with_proxy_context(&self, url: &Url, error: anyhow::Error) -> anyhow::Error {
        if let Some(proxy) = self.agent.config().proxy()
            && let Ok(uri) = url.as_str().parse()
            && !proxy.is_no_proxy(&uri)
        {
            return error.context(format!(
                "through the proxy {}:{}",
                proxy.host(),
                proxy.port()
            ));
        }
        error
    }
}

/// The response if it is a success, else an error that has its [`status`].
pub fn successful(response: Response<Body>) -> Result<Response<Body>> {
    if response.status().is_success() {
        return Ok(response);
    }
    let seconds = response
        .headers()
        .get(header::RETRY_AFTER)
        .and_then(|value| value.to_str().ok()?.parse().ok());
    Err(Status {
        code: response.status(),
        retry_after: seconds.map(Duration::from_secs),
    }
    .into())
}

/// A whole answer in memory, unless it is over `limit`.
pub fn read_whole(body: Body, limit: u64) -> Result<Vec<u8>> {
    let room = body.content_length().unwrap_or(limit);
    let over = format!("the answer is over the limit of {limit} bytes");
    ensure!(room <= limit, over);
    // Room that is never filled costs nothing, whereas a buffer that grows could reach twice the limit.
    let mut bytes = Vec::with_capacity(usize::try_from(room)? + 1);
    body.into_reader()
        .take(limit + 1)
        .read_to_end(&mut bytes)
        .map_err(|cause| transport(cause.into()))?;
    ensure!(bytes.len() as u64 <= limit, over);
    Ok(bytes)
}

/// The status of the answer that caused this error, if one did.
pub fn status(error: &anyhow::Error) -> Option<u16> {
    error
        .downcast_ref::<Status>()
        .map(|status| status.code.as_u16())
}

/// Marks the errors of a request that are worth another attempt.
pub fn transport(error: ureq::Error) -> anyhow::Error {
    use ureq::Error::{ConnectionFailed, HostNotFound, Io, Protocol, Timeout};
    match error {
        Io(cause)
            if cause
                .get_ref()
                .is_some_and(|inner| inner.is::<rustls::Error>()) =>
        {
            anyhow!("{cause}; if the server has a private authority, name it in SSL_CERT_FILE")
        }
        Io(_) | Timeout(_) | Protocol(_) | HostNotFound | ConnectionFailed => {
            Interrupted(error.to_string()).into()
        }
        other => other.into(),
    }
}

/// Repeats `attempt`, a few times and with growing pauses, while it is [`Interrupted`] or the server is busy.
pub fn retry<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let mut pause = FIRST_PAUSE;
    for _ in 1..ATTEMPTS {
        let error = match attempt() {
            Err(error) => error,
            done => return done,
        };
        let requested_pause = match error.downcast_ref::<Status>() {
            Some(status) if matches!(status.code.as_u16(), 408 | 429 | 500..) => status.retry_after,
            None if error.is::<Interrupted>() => None,
            _ => return Err(error),
        };
        thread::sleep(requested_pause.unwrap_or(pause).min(LONGEST_PAUSE));
        pause *= 3;
    }
    attempt().with_context(|| format!("gave up after {ATTEMPTS} attempts"))
}

/// A URL for messages: without the user, password and query, which may be secrets.
pub fn shown(url: &Url) -> String {
    format!(
        "{}://{}",
        url.scheme(),
        &url[url::Position::BeforeHost..url::Position::AfterPath]
    )
}

/// Whether the URL's host is surely this machine.
pub fn is_loopback(url: &Url) -> bool {
    url.host_str().is_some_and(host::is_loopback)
}

/// The machine's root certificates and those in the PEM text `authorities`, each once.
fn roots(authorities: Vec<u8>) -> Vec<Certificate<'static>> {
    let mut pem_files = trust_roots::files_in_folders();
    pem_files.push(trust_roots::system_bundle());
    // Without an unreadable file fewer servers are trusted, and the error for such a server names the variable.
    pem_files.push(trust_roots::user_bundle().unwrap_or_default());
    pem_files.push(authorities);

    let mut roots = Vec::new();
    for pem in &pem_files {
        for item in parse_pem(pem) {
            if let Ok(PemItem::Certificate(certificate)) = item {
                roots.push(certificate);
            }
        }
    }
    roots.sort_by(|left, right| left.der().cmp(right.der()));
    roots.dedup_by(|left, right| left.der() == right.der());
    roots
}
