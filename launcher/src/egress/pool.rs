//! HTTP clients that keep their connections for the next request.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use hyper::Uri;
use hyper_util::{
    client::legacy::Client,
    rt::{TokioExecutor, TokioIo, TokioTimer},
};

use super::{
    dial::{ChosenBy, Dialer, Protocol},
    failure::Failure,
    headers::MAX_HEADER_BYTES,
    pooled::Pooled,
    replay::Replay,
};
use crate::policy::network::Destination;

/// This is less than the minute after which many load balancers drop an idle connection.
const IDLE_TIMEOUT: Duration = Duration::from_secs(50);
const MAX_IDLE_FOR_EACH_HOST: usize = 8;

type HttpClient = Client<Connector, Replay>;

/// Endpoints have clients of their own. Their addresses are not checked, so a request to a destination that the agent
/// chose must never reuse one of their connections.
pub struct Pools {
    agent_http1: HttpClient,
    agent_http2: HttpClient,
    endpoint_http1: HttpClient,
    endpoint_http2: HttpClient,
}

impl Pools {
    pub fn new(dialer: &Arc<Dialer>) -> Self {
        let client = |chosen_by, offer_http2| {
            let connector = Connector {
                dialer: dialer.clone(),
                chosen_by,
                offer_http2,
            };
            Client::builder(TokioExecutor::new())
                .pool_timer(TokioTimer::new())
                .pool_idle_timeout(IDLE_TIMEOUT)
                .pool_max_idle_per_host(MAX_IDLE_FOR_EACH_HOST)
                .http2_max_header_list_size(MAX_HEADER_BYTES)
                .build(connector)
        };
        Self {
            agent_http1: client(ChosenBy::Agent, false),
            agent_http2: client(ChosenBy::Agent, true),
            endpoint_http1: client(ChosenBy::Caller, false),
            endpoint_http2: client(ChosenBy::Caller, true),
        }
    }

    /// With `offer_http2`, the client speaks HTTP/2 to the hosts that accept it, and HTTP/1.1 to the others.
    pub fn client(&self, chosen_by: ChosenBy, offer_http2: bool) -> &HttpClient {
        match (chosen_by, offer_http2) {
            (ChosenBy::Agent, false) => &self.agent_http1,
            (ChosenBy::Agent, true) => &self.agent_http2,
            (ChosenBy::Caller, false) => &self.endpoint_http1,
            (ChosenBy::Caller, true) => &self.endpoint_http2,
        }
    }
}

/// Opens a client's connections with the dialer.
#[derive(Clone)]
pub struct Connector {
    dialer: Arc<Dialer>,
    chosen_by: ChosenBy,
    offer_http2: bool,
}

impl tower_service::Service<Uri> for Connector {
    type Response = TokioIo<Pooled>;
    type Error = Failure;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, Failure>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Failure>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, url: Uri) -> Self::Future {
        let Self {
            dialer,
            chosen_by,
            offer_http2,
        } = self.clone();
        Box::pin(async move {
            let (destination, tls) = Destination::of_url(&url)
                .ok_or(Failure::Malformed("the URL has no usable host"))?;
            let protocol = if tls {
                Protocol::Https { http2: offer_http2 }
            } else {
                Protocol::Http
            };
            let dialed = dialer.dial(&destination, chosen_by, protocol).await?;
            Ok(TokioIo::new(Pooled::new(dialed)))
        })
    }
}
