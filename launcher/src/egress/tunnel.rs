//! Passing bytes through unread.

use std::{io, time::Duration};

use acpack_format::host::normal_host;
use bytes::BytesMut;
use rustls::server::Acceptor;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, split},
    sync::oneshot,
    time::timeout,
};

use super::{failure::Failure, mask::Mask, stream::Duplex};
use crate::policy::network::Destination;

/// The first byte of a TLS handshake.
pub const TLS_HANDSHAKE: u8 = 0x16;
pub const BUFFER_BYTES: usize = 128 << 10;
const MAX_HELLO_BYTES: usize = 64 << 10;
/// How long a WebSocket's host may go on sending after the agent's side has ended.
const CLOSING_TIMEOUT: Duration = Duration::from_secs(5);

/// Copies both ways until both have ended or one breaks.
pub async fn join(agent: impl Duplex, host: impl Duplex) {
    let (from_agent, to_agent) = split(agent);
    let (from_host, to_host) = split(host);
    // An error needs no report: each side learns of it when its own connection closes.
    let _ = tokio::try_join!(
        copy(from_agent, to_host, None),
        copy(from_host, to_agent, None)
    );
}

/// As [`join`], but for a WebSocket: it masks what the host sends, and does not stay half closed for long.
pub async fn join_masked(agent: impl Duplex, host: impl Duplex, mask: Mask) {
    let (from_agent, to_agent) = split(agent);
    let (from_host, to_host) = split(host);
    let (host_sending, host_ended) = oneshot::channel::<()>();
    let inward = async move {
        let _host_sending = host_sending;
        copy(from_host, to_agent, Some(mask)).await
    };
    let outward = async {
        copy(from_agent, to_host, None).await?;
        let _host_ended = timeout(CLOSING_TIMEOUT, host_ended).await?;
        Ok(())
    };
    let _ = tokio::try_join!(outward, inward);
}

/// As [`join`], but a TLS handshake must name `destination`: one address often serves many hosts, chosen by that name.
pub async fn join_checked(
    agent: impl Duplex,
    host: impl Duplex,
    destination: &Destination,
) -> Result<(), Failure> {
    let (mut from_agent, to_agent) = split(agent);
    let (from_host, mut to_host) = split(host);
    let outward = async {
        let opening = read_opening(&mut from_agent, destination).await?;
        to_host.write_all(&opening).await?;
        to_host.flush().await?;
        copy(from_agent, to_host, None).await
    };
    // The other direction runs meanwhile, since in some protocols the server speaks first.
    let inward = copy(from_host, to_agent, None);
    let Err(error) = tokio::try_join!(outward, inward) else {
        return Ok(());
    };
    match error.downcast::<Failure>() {
        Ok(denial) => Err(denial),
        Err(_connection_broke) => Ok(()),
    }
}

/// Reads the agent's first bytes. If they start a TLS handshake, as they must on port 443, this reads the whole
/// ClientHello and checks the name in it. A denial comes back as a [`Failure`] inside the error.
async fn read_opening(
    agent: &mut (impl AsyncRead + Unpin),
    destination: &Destination,
) -> io::Result<Vec<u8>> {
    let not_tls = || {
        io::Error::other(Failure::denied(
            "this tunnel must open with a well-formed TLS handshake",
        ))
    };
    let mut opening = Vec::with_capacity(4096);
    if agent.read_buf(&mut opening).await? == 0 {
        return Ok(opening);
    }
    if opening[0] != TLS_HANDSHAKE && destination.port != 443 {
        return Ok(opening);
    }
    let mut acceptor = Acceptor::default();
    let mut parsed = 0;
    loop {
        parsed += acceptor
            .read_tls(&mut &opening[parsed..])
            .map_err(|_| not_tls())?;
        if let Some(accepted) = acceptor.accept().map_err(|_| not_tls())? {
            check_server_name(accepted.client_hello().server_name(), destination)
                .map_err(io::Error::other)?;
            return Ok(opening);
        }
        if parsed < opening.len() {
            continue;
        }
        if parsed > MAX_HELLO_BYTES || agent.read_buf(&mut opening).await? == 0 {
            return Err(not_tls());
        }
    }
}

pub fn check_server_name(name: Option<&str>, destination: &Destination) -> Result<(), Failure> {
    match name {
        Some(name) if !normal_host(name).is_ok_and(|name| name == destination.host) => {
            Err(Failure::denied(format_args!(
                "the TLS handshake names another host, {name}; connect to that host itself"
            )))
        }
        _ => Ok(()),
    }
}

async fn copy(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    mut mask: Option<Mask>,
) -> io::Result<()> {
    // The buffer is never zeroed, so a quiet connection touches only a page or two of it.
    let mut buffer = BytesMut::with_capacity(BUFFER_BYTES);
    while from.read_buf(&mut buffer).await? > 0 {
        let mut piece = buffer.split().freeze();
        if let Some(mask) = &mut mask {
            piece = mask.push(piece);
        }
        to.write_all(&piece).await?;
        to.flush().await?;
        buffer.reserve(BUFFER_BYTES);
    }
    if let Some(mask) = &mut mask {
        to.write_all(&mask.finish()).await?;
    }
    to.shutdown().await
}
