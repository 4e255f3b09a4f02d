//! HTTP for every command: the system's roots, the proxy variables, stall timeouts and redirects.

use std::{env, io::Read, sync::Arc, time::Duration};

use acpack_format::{host, trust_roots};
use anyhow::{Context, Result, bail, ensure};
use ureq::{
    Agent, Body, Proxy,
    http::{Response, header},
    tls::{Certificate, ClientCert, PemItem, RootCerts, TlsConfig, parse_pem},
};
use url::Url;

use super::failure::{successful, transport};

pub const CONNECTIONS: usize = 12;
const MAX_REDIRECTS: usize = 10;
const DEFAULT_STALL_SECONDS: u64 = 60;

pub struct Http {
    /// The agent follows no redirect, and gives every status as a response.
    pub agent: Agent,
}

impl Http {
    pub fn new() -> Result<Self> {
        Self::through(Proxy::try_from_env(), Vec::new(), None)
    }

    /// A client for a server on this machine, which a proxy could not reach.
    pub fn without_proxy() -> Result<Self> {
        Self::through(None, Vec::new(), None)
    }

    /// `authorities` are PEM certificates to trust beside the system's.
    pub fn through(
        proxy: Option<Proxy>,
        authorities: Vec<u8>,
        certificate: Option<ClientCert>,
    ) -> Result<Self> {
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
            .client_cert(certificate)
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

/// A whole answer in memory, unless it is over `limit`.
pub fn read_whole(body: Body, limit: u64) -> Result<Vec<u8>> {
    let room = body.content_length().unwrap_or(limit);
    let too_large = format!("the answer is over the limit of {limit} bytes");
    ensure!(room <= limit, too_large);
    // Room that is never filled costs nothing, whereas a buffer that grows could reach twice the limit.
    let mut bytes = Vec::with_capacity(usize::try_from(room)? + 1);
    body.into_reader()
        .take(limit + 1)
        .read_to_end(&mut bytes)
        .map_err(|cause| transport(cause.into()))?;
    ensure!(bytes.len() as u64 <= limit, too_large);
    Ok(bytes)
}

/// A URL for messages: without the user, password and query, which may be secrets.
pub fn shown(url: &Url) -> String {
    format!(
        "{}://{}",
        url.scheme(),
        &url[url::Position::BeforeHost..url::Position::AfterPath]
    )
}

pub fn is_web(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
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
