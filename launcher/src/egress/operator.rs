//! The proxy that the launcher's own environment names.

use std::env;

use bytes::Bytes;
use http_body_util::Empty;
use hyper::{Request, Uri, client::conn::http1, header};
use hyper_util::{
    client::proxy::matcher::{Intercept, Matcher},
    rt::TokioIo,
};

use super::{failure::Failure, stream::Stream};
use crate::policy::network::Destination;

pub struct OperatorProxies {
    /// A setting that cannot be read fails each connection, since it must not mean "no proxy".
    matcher: Result<Matcher, Failure>,
}

impl OperatorProxies {
    pub fn from_environment() -> Self {
        let matcher = Matcher::builder()
            .all(setting("ALL_PROXY"))
            .no(setting("NO_PROXY"))
            .https(setting("HTTPS_PROXY"))
            .http(setting("HTTP_PROXY"))
            .build_strict()
            .map_err(|cause| Failure::upstream("correct the launcher's proxy variables", &cause));
        Self { matcher }
    }

    pub fn proxy_for(
        &self,
        destination: &Destination,
        tls: bool,
    ) -> Result<Option<Intercept>, Failure> {
        let matcher = self.matcher.as_ref().map_err(Failure::clone)?;
        match destination.origin(tls).parse::<Uri>() {
            Ok(url) => Ok(matcher.intercept(&url)),
            Err(_) => Ok(None),
        }
    }
}

/// The value of the variable `name`, or else of its lowercase form. It is empty if both are unset or blank.
fn setting(name: &str) -> String {
    for spelling in [name, &name.to_lowercase()] {
        let value = env::var(spelling).unwrap_or_default();
        if !value.trim().is_empty() {
            return value.trim().to_owned();
        }
    }
    String::new()
}

/// Sends CONNECT on `stream`, which leads to `proxy`, and gives the tunnel to `destination`.
pub async fn ask_for_tunnel(
    stream: Stream,
    proxy: &Intercept,
    destination: &Destination,
) -> Result<Stream, Failure> {
    let step = format!("the operator's proxy {}", proxy.uri());
    let broken = |cause: hyper::Error| Failure::upstream(&step, &cause);
    let mut request =
        Request::connect(destination.to_string()).header(header::HOST, destination.to_string());
    if let Some(login) = proxy.basic_auth() {
        request = request.header(header::PROXY_AUTHORIZATION, login);
    }
    let request = request
        .body(Empty::<Bytes>::new())
        .map_err(|cause| Failure::upstream(&step, &cause))?;
    let (mut sender, connection) = http1::Builder::new()
        .title_case_headers(true)
        .handshake(TokioIo::new(stream))
        .await
        .map_err(broken)?;
    tokio::spawn(connection.with_upgrades());
    let response = sender.send_request(request).await.map_err(broken)?;
    if !response.status().is_success() {
        return Err(Failure::Upstream(format!(
            "{step} answered {}; check HTTPS_PROXY and NO_PROXY",
            response.status()
        )));
    }
    let tunnel = hyper::upgrade::on(response).await.map_err(broken)?;
    Ok(Box::new(TokioIo::new(tunnel)))
}
