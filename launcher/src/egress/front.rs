//! The side that faces the agent: CONNECT, absolute URLs, and the TLS that the proxy ends itself.

use std::{convert::Infallible, sync::Arc};

use hyper::{
    Method, Request, StatusCode,
    body::Incoming,
    server::conn::{http1, http2},
    service::service_fn,
    upgrade::{self, OnUpgrade},
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::server::Acceptor;
use tokio::{
    io::{AsyncBufReadExt, BufReader, duplex},
    sync::mpsc,
};
use tokio_rustls::LazyConfigAcceptor;

use super::{
    agent_connection::AgentConnection,
    answer::{self, Answer},
    dial::{ChosenBy, Protocol, tls_error},
    failure::Failure,
    forward,
    headers::MAX_HEADER_BYTES,
    mcp::links::Link,
    mcp_forward, record,
    state::ProxyState,
    stream::{Duplex, Stream},
    tunnel::{self, TLS_HANDSHAKE},
};
use crate::{events::Meter, policy::network::Destination};

/// A CONNECT that was answered with 200.
struct Granted {
    destination: Destination,
    agent: OnUpgrade,
    /// The far end of a tunnel. Without it the proxy reads the requests.
    host: Option<Stream>,
}

/// Serves one connection to its end.
pub async fn serve(state: Arc<ProxyState>, agent: AgentConnection) {
    agent.set_carries_requests(true);
    let (grant, mut granted) = mpsc::channel(1);
    let service = service_fn(|request| {
        let state = state.clone();
        let grant = grant.clone();
        let agent = agent.clone();
        async move { Ok::<_, Infallible>(handle_request(&state, &agent, request, &grant).await) }
    });
    // An error here is the agent hanging up, or bytes that are not HTTP and have had their 400.
    let _ = http1_server()
        .serve_connection(TokioIo::new(agent.clone()), service)
        .with_upgrades()
        .await;
    let Ok(Granted {
        destination,
        agent: upgrade,
        host,
    }) = granted.try_recv()
    else {
        return;
    };
    agent.set_carries_requests(host.is_none());
    let Ok(agent) = upgrade.await else {
        return;
    };
    if let Err(failure) = carry(&state, TokioIo::new(agent), host, &destination).await {
        state.report(&destination, &failure);
    }
}

/// Serves a connection that a program made to `destination` itself, as if it had sent a CONNECT first.
pub async fn serve_direct(
    state: Arc<ProxyState>,
    agent: AgentConnection,
    destination: Destination,
) -> Result<(), Failure> {
    state.admission.admit(&destination).await?;
    let host = open_tunnel(&state, &destination).await?;
    agent.set_carries_requests(host.is_none());
    carry(&state, agent, host, &destination).await
}

/// Connects to an admitted `destination`, unless the proxy has to read the requests to it.
async fn open_tunnel(
    state: &ProxyState,
    destination: &Destination,
) -> Result<Option<Stream>, Failure> {
    // Node sends plain HTTP through CONNECT too, and its Host header needs the same check as any other.
    if destination.port == 80 || state.rules.current().reads_requests(destination) {
        return Ok(None);
    }
    let dialing = state
        .dialer
        .dial(destination, ChosenBy::Agent, Protocol::Tunnel);
    let connecting = async { Ok(dialing.await?.stream) };
    Ok(Some(record::tunnel(state, destination, connecting).await?))
}

/// Joins the agent to the far end of its tunnel, or reads its requests if there is none.
async fn carry(
    state: &Arc<ProxyState>,
    agent: impl Duplex + 'static,
    host: Option<Stream>,
    destination: &Destination,
) -> Result<(), Failure> {
    match host {
        Some(host) => tunnel::join_checked(agent, host, destination).await,
        None => read_requests(state, agent, destination).await,
    }
}

/// Answers one request. A CONNECT that is granted goes to `grant`, to be carried out once HTTP has ended.
async fn handle_request(
    state: &Arc<ProxyState>,
    agent: &AgentConnection,
    request: Request<Incoming>,
    grant: &mpsc::Sender<Granted>,
) -> Answer {
    if let Some(link) = state.mcp_links.find(request.uri().path()) {
        return handle_mcp_request(state, agent, request, &link).await;
    }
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
        return refuse(state, "the proxy", &failure);
    };
    if let Err(failure) = agent.assign(&state.connections, &destination) {
        return answer::closing(refuse(state, &destination, &failure));
    }
    let admitted = state.admission.admit(&destination).await;
    let outcome = match admitted {
        Ok(()) if is_connect => connect(state, request, &destination, grant).await,
        Ok(()) => forward::request(state, request, &destination, tls).await,
        Err(denial) => Err(denial),
    };
    outcome.unwrap_or_else(|failure| refuse(state, &destination, &failure))
}

async fn handle_mcp_request(
    state: &Arc<ProxyState>,
    agent: &AgentConnection,
    request: Request<Incoming>,
    link: &Arc<Link>,
) -> Answer {
    let destination = &link.server.destination;
    if let Err(failure) = agent.assign(&state.connections, destination) {
        return answer::closing(refuse(state, destination, &failure));
    }
    let outcome = mcp_forward::request(state, request, link).await;
    outcome.unwrap_or_else(|failure| refuse(state, destination, &failure))
}

fn refuse(state: &ProxyState, subject: impl ToString, failure: &Failure) -> Answer {
    state.report(subject, failure);
    answer::failed(failure)
}

async fn connect(
    state: &ProxyState,
    request: Request<Incoming>,
    destination: &Destination,
    grant: &mpsc::Sender<Granted>,
) -> Result<Answer, Failure> {
    let host = open_tunnel(state, destination).await?;
    let granted = Granted {
        destination: destination.clone(),
        agent: upgrade::on(request),
        host,
    };
    grant
        .try_send(granted)
        .map_err(|_| Failure::Malformed("a connection takes one CONNECT"))?;
    Ok(answer::connected())
}

/// Answers as `destination`, with or without TLS as the agent begins.
async fn read_requests(
    state: &Arc<ProxyState>,
    agent: impl Duplex + 'static,
    destination: &Destination,
) -> Result<(), Failure> {
    let connection = record::connection(state, destination);
    connection.set_status(StatusCode::OK.as_u16());
    let mut agent = BufReader::with_capacity(1024, agent);
    let opening = agent.fill_buf().await.unwrap_or_default();
    if opening.first() != Some(&TLS_HANDSHAKE) {
        serve_as(
            state,
            Box::new(agent),
            destination,
            Protocol::Http,
            connection,
        )
        .await;
        return Ok(());
    }
    let Ok(hello) = LazyConfigAcceptor::new(Acceptor::default(), agent).await else {
        return Err(Failure::Malformed("the TLS handshake is malformed"));
    };
    tunnel::check_server_name(hello.client_hello().server_name(), destination)?;
    let server = state
        .authority
        .server(&destination.host)
        .map_err(|cause| Failure::upstream("cannot make a certificate", &*cause))?;
    match hello.into_stream(server).await {
        Ok(agent) => {
            let (_, session) = agent.get_ref();
            let http2 = session.alpn_protocol() == Some(b"h2");
            serve_as(
                state,
                Box::new(agent),
                destination,
                Protocol::Https { http2 },
                connection,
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

/// Serves the requests on a connection whose TLS, if it has any, ends at the proxy.
async fn serve_as(
    state: &Arc<ProxyState>,
    agent: Stream,
    destination: &Destination,
    protocol: Protocol,
    connection: Meter,
) {
    let state = state.clone();
    let destination = destination.clone();
    let tls = protocol != Protocol::Http;
    let service = service_fn(move |request| {
        // From its first request on, a connection is on the record by its requests.
        connection.discard();
        let state = state.clone();
        let destination = destination.clone();
        async move {
            let outcome = forward::request(&state, request, &destination, tls).await;
            let answer = outcome.unwrap_or_else(|failure| refuse(&state, &destination, &failure));
            Ok::<_, Infallible>(answer)
        }
    });
    // An error of either server means that the agent hung up or did not speak HTTP, which needs no report.
    if matches!(protocol, Protocol::Https { http2: true }) {
        // The library flushes each frame by itself. Through a pipe, those that are ready go out together.
        let (served, piped) = duplex(tunnel::BUFFER_BYTES);
        let mut server = http2::Builder::new(TokioExecutor::new());
        let serving = server
            .max_header_list_size(MAX_HEADER_BYTES)
            .serve_connection(TokioIo::new(served), service);
        let _ = tokio::join!(serving, tunnel::join(agent, piped));
    } else {
        let _ = http1_server()
            .serve_connection(TokioIo::new(agent), service)
            .with_upgrades()
            .await;
    }
}

fn http1_server() -> http1::Builder {
    let mut server = http1::Builder::new();
    server.max_header_size(MAX_HEADER_BYTES as usize);
    // A client may close its sending side and then wait for the answer.
    server.half_close(true);
    server
}
