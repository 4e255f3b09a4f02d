//! The proxy that the launcher's own environment names.

use std::env;

use bytes::Bytes;
use http_body_util::Empty;
use hyper::{Request, Uri, client::conn::http1, header};
use hyper_util::{
    client::proxy::matcher::{Intercept, Matcher},
    rt::TokioIo,
};

use super::{dial::Stream, failure::Failure};
use crate::policy::network::Destination;

/// A setting that cannot be read must not mean "no proxy".
pub struct Operator(Result<Matcher, Failure>);

impl Operator {
    pub fn from_environment() -> Self {
        let setting = |name: &str| {
            let values = [name.to_owned(), name.to_lowercase()]
                .into_iter()
                .flat_map(env::var);
            values
                .map(|value| value.trim().to_owned())
                .find(|value| !value.is_empty())
                .unwrap_or_default()
        };
        let matcher = Matcher::builder()
            .all(setting("ALL_PROXY"))
            .no(setting("NO_PROXY"));
        let matcher = matcher
            .https(setting("HTTPS_PROXY"))
            .http(setting("HTTP_PROXY"))
            .build_strict();
        Self(
            matcher.map_err(|cause| {
                Failure::upstream("correct the launcher's proxy variables", &cause)
            }),
        )
    }

    pub fn proxy_for(
        &self,
        destination: &Destination,
        tls: bool,
    ) -> Result<Option<Intercept>, Failure> {
        let matcher = self.0.as_ref().map_err(Failure::clone)?;
        Ok(destination
            .origin(tls)
            .parse()
            .ok()
            .and_then(|url: Uri| matcher.intercept(&url)))
    }
}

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
    Ok(Box::new(TokioIo::new(
        hyper::upgrade::on(response).await.map_err(broken)?,
    )))
}
