//! The side that faces the agent: CONNECT, absolute URLs, and the TLS that the proxy ends itself.

use std::{convert::Infallible, sync::Arc};

use http_body_util::{Either, Full};
use hyper::{
    Method, Request, Response,
    body::Incoming,
    server::conn::{http1, http2},
    service::service_fn,
    upgrade::{self, OnUpgrade},
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::server::Acceptor;
use tokio::{
    io::{AsyncBufReadExt, BufReader, duplex},
    net::TcpStream,
    sync::mpsc,
};
use tokio_rustls::LazyConfigAcceptor;

use super::{
    Shared,
    dial::{Carrying, Chooser, Duplex, Stream, tls_error},
    failure::Failure,
    forward::{self, Answer},
    headers::MAX_HEADER_BYTES,
    tunnel::{self, TLS_HANDSHAKE},
};
use crate::policy::network::Destination;

/// A CONNECT that was answered with 200.
struct Granted {
    destination: Destination,
    agent: OnUpgrade,
    /// The far end of a tunnel. Without it the proxy reads the requests.
    host: Option<Stream>,
}

/// Serves one connection to its end.
pub async fn serve(shared: Arc<Shared>, agent: TcpStream) {
    let (grant, mut granted) = mpsc::channel(1);
    let service = service_fn(|request| {
        let (shared, grant) = (shared.clone(), grant.clone());
        async move { Ok::<_, Infallible>(answer(&shared, request, &grant).await) }
    });
    // An error here is the agent hanging up, or bytes that are not HTTP and have had their 400.
    let _ = http1_server()
        .serve_connection(TokioIo::new(agent), service)
        .with_upgrades()
        .await;
    if let Ok(Granted {
        destination,
        agent,
        host,
    }) = granted.try_recv()
        && let Ok(agent) = agent.await
    {
        let outcome = match host {
            Some(host) => tunnel::join_checked(TokioIo::new(agent), host, &destination).await,
            None => read_requests(&shared, TokioIo::new(agent), &destination).await,
        };
        outcome.unwrap_or_else(|failure| shared.report(&destination, &failure));
    }
}

async fn answer(
    shared: &Arc<Shared>,
    request: Request<Incoming>,
    grant: &mpsc::Sender<Granted>,
) -> Answer {
    let is_connect = request.method() == Method::CONNECT;
    let parsed = match request.uri().authority() {
        Some(authority) if is_connect => {
            Destination::parse(authority, 443).map(|destination| (destination, true))
        }
        _ => Destination::of_url(request.uri()),
    };
    let Some((destination, tls)) = parsed else {
        let failure = Failure::Malformed(
            "this is a proxy: send CONNECT HOST:PORT or a whole URL, with a plain host",
        );
        return refuse(shared, "the proxy", &failure);
    };
    let admitted = shared.rules.current().admit(&destination);
    let outcome = match admitted {
        Ok(()) if is_connect => connect(shared, request, &destination, grant).await,
        Ok(()) => forward::request(shared, request, &destination, tls).await,
        Err(denial) => Err(denial.into()),
    };
    outcome.unwrap_or_else(|failure| refuse(shared, &destination, &failure))
}

fn refuse(shared: &Shared, subject: impl ToString, failure: &Failure) -> Answer {
    shared.report(subject, failure);
    failure.answer()
}

async fn connect(
    shared: &Shared,
    request: Request<Incoming>,
    destination: &Destination,
    grant: &mpsc::Sender<Granted>,
) -> Result<Answer, Failure> {
    // Node sends plain HTTP through CONNECT too, and its Host header needs the same check as any other.
    let host = if destination.port == 80 || shared.rules.current().reads_requests(destination) {
        None
    } else {
        Some(
            shared
                .dialer
                .dial(destination, Chooser::Agent, Carrying::Tunnel)
                .await?
                .stream,
        )
    };
    let granted = Granted {
        destination: destination.clone(),
        agent: upgrade::on(request),
        host,
    };
    grant
        .try_send(granted)
        .map_err(|_| Failure::Malformed("a connection takes one CONNECT"))?;
    Ok(Response::new(Either::Left(Full::default())))
}

/// Answers as `destination`, with or without TLS as the agent begins.
async fn read_requests(
    shared: &Arc<Shared>,
    agent: impl Duplex + 'static,
    destination: &Destination,
) -> Result<(), Failure> {
    let mut agent = BufReader::with_capacity(1024, agent);
    if !agent
        .fill_buf()
        .await
        .is_ok_and(|opening| opening.first() == Some(&TLS_HANDSHAKE))
    {
        serve_as(shared, Box::new(agent), destination, Carrying::Http).await;
        return Ok(());
    }
    let Ok(hello) = LazyConfigAcceptor::new(Acceptor::default(), agent).await else {
        return Err(Failure::Malformed("the TLS handshake is malformed"));
    };
    tunnel::check_server_name(hello.client_hello().server_name(), destination)?;
    let server = shared.authority.server(&destination.host);
    match hello
        .into_stream(
            server.map_err(|cause| Failure::upstream("cannot make a certificate", &*cause))?,
        )
        .await
    {
        Ok(agent) => {
            let http2 = agent.get_ref().1.alpn_protocol() == Some(b"h2");
            serve_as(
                shared,
                Box::new(agent),
                destination,
                Carrying::Https { http2 },
            )
            .await;
            Ok(())
        }
        Err(cause) if tls_error(&cause).is_some() => Err(Failure::Upstream(format!(
            "a program refused TLS with the proxy ({cause}); it must trust SSL_CERT_FILE or NODE_EXTRA_CA_CERTS"
        ))),
        Err(_hung_up) => Ok(()),
    }
}

async fn serve_as(
    shared: &Arc<Shared>,
    agent: Stream,
    destination: &Destination,
    carrying: Carrying,
) {
    let (shared, destination) = (shared.clone(), destination.clone());
    let service = service_fn(move |request| {
        let (shared, destination) = (shared.clone(), destination.clone());
        async move {
            let outcome =
                forward::request(&shared, request, &destination, carrying != Carrying::Http).await;
            Ok::<_, Infallible>(
                outcome.unwrap_or_else(|failure| refuse(&shared, &destination, &failure)),
            )
        }
    });
    let _ = if carrying == (Carrying::Https { http2: true }) {
        // The library flushes each frame by itself. Through a pipe, those that are ready go out together.
        let (served, piped) = duplex(tunnel::BUFFER_BYTES);
        let mut server = http2::Builder::new(TokioExecutor::new());
        let serving = server
            .max_header_list_size(MAX_HEADER_BYTES)
            .serve_connection(TokioIo::new(served), service);
        tokio::join!(serving, tunnel::join(agent, piped)).0
    } else {
        http1_server()
            .serve_connection(TokioIo::new(agent), service)
            .with_upgrades()
            .await
    };
}

fn http1_server() -> http1::Builder {
    let mut server = http1::Builder::new();
    server.max_header_size(MAX_HEADER_BYTES as usize);
    server
}
