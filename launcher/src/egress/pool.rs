//! HTTP clients that keep their connections for the next request.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use hyper::{Uri, body::Incoming};
use hyper_util::{
    client::legacy::{
        Client,
        connect::{Connected, Connection},
    },
    rt::{TokioExecutor, TokioIo, TokioTimer},
};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::{
    dial::{Carrying, Chooser, Dialed, Dialer},
    failure::Failure,
    headers::MAX_HEADER_BYTES,
};
use crate::policy::network::Destination;

/// Under the minute after which many load balancers drop an idle connection.
const IDLE_LIMIT: Duration = Duration::from_secs(50);
const MAX_IDLE_FOR_EACH_HOST: usize = 8;

/// Apart by chooser, so that no request of the agent's rides on a connection whose address went unchecked.
pub struct Pools([Client<Connector, Incoming>; 4]);

impl Pools {
    pub fn new(dialer: &Arc<Dialer>) -> Self {
        let kinds = [
            (Chooser::Agent, false),
            (Chooser::Agent, true),
            (Chooser::Caller, false),
            (Chooser::Caller, true),
        ];
        Self(kinds.map(|(chooser, http2)| {
            Client::builder(TokioExecutor::new())
                .pool_timer(TokioTimer::new())
                .pool_idle_timeout(IDLE_LIMIT)
                .pool_max_idle_per_host(MAX_IDLE_FOR_EACH_HOST)
                .http2_max_header_list_size(MAX_HEADER_BYTES)
                .build(Connector {
                    dialer: dialer.clone(),
                    chooser,
                    http2,
                })
        }))
    }

    pub fn client(&self, chooser: Chooser, http2: bool) -> &Client<Connector, Incoming> {
        &self.0[2 * usize::from(chooser == Chooser::Caller) + usize::from(http2)]
    }
}

#[derive(Clone)]
pub struct Connector {
    dialer: Arc<Dialer>,
    chooser: Chooser,
    http2: bool,
}

impl tower_service::Service<Uri> for Connector {
    type Response = TokioIo<Dialed>;
    type Error = Failure;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, Failure>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Failure>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, url: Uri) -> Self::Future {
        let Self {
            dialer,
            chooser,
            http2,
        } = self.clone();
        Box::pin(async move {
            let (destination, tls) = Destination::of_url(&url)
                .ok_or(Failure::Malformed("the URL has no usable host"))?;
            let carrying = if tls {
                Carrying::Https { http2 }
            } else {
                Carrying::Http
            };
            dialer
                .dial(&destination, chooser, carrying)
                .await
                .map(TokioIo::new)
        })
    }
}

impl Connection for Dialed {
    fn connected(&self) -> Connected {
        let connected = Connected::new().proxy(self.at_proxy);
        if self.http2 {
            connected.negotiated_h2()
        } else {
            connected
        }
    }
}

impl AsyncRead for Dialed {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for Dialed {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        parts: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(context, parts)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
