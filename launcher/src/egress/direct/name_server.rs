//! Answering the agent's DNS queries, on a stream or as datagrams.

use std::{io, os::fd::OwnedFd};

use rustix::net::{self, RecvFlags, SendFlags, SocketType, sockopt};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, Interest},
    net::{TcpStream, UdpSocket},
};

use super::{
    dns::{MAX_QUERY_BYTES, Query},
    names::Names,
};

fn respond(names: &Names, message: &[u8]) -> Option<Vec<u8>> {
    let query = Query::parse(message)?;
    Some(query.answer(names.address_of(&query.name)))
}

/// Each message has its length before it. Returns when the agent hangs up, or sends what is not a query.
pub async fn serve_stream(names: &Names, mut agent: TcpStream) -> Option<()> {
    let mut buffer = [0; MAX_QUERY_BYTES];
    loop {
        let length = agent.read_u16().await.ok()?;
        let message = buffer.get_mut(..length.into())?;
        agent.read_exact(message).await.ok()?;
        let response = respond(names, message)?;
        let length = u16::try_from(response.len()).ok()?.to_be_bytes();
        let frame = [&length, response.as_slice()].concat();
        agent.write_all(&frame).await.ok()?;
    }
}

/// `socket` is a UDP socket, which is served for good, or one end of a pair, which is served until the other closes.
pub async fn serve_datagrams(names: &Names, socket: OwnedFd) -> io::Result<()> {
    let is_pair = sockopt::socket_type(&socket)? == SocketType::SEQPACKET;
    // Tokio only says when the socket is readable, which it can do for either kind.
    let socket = std::net::UdpSocket::from(socket);
    socket.set_nonblocking(true)?;
    let socket = UdpSocket::from_std(socket)?;
    let mut buffer = [0; MAX_QUERY_BYTES];
    loop {
        let receive = || Ok(net::recvfrom(&socket, &mut buffer, RecvFlags::DONTWAIT)?);
        let (length, _, sender) = socket.async_io(Interest::READABLE, receive).await?;
        if is_pair && length == 0 {
            return Ok(());
        }
        let Some(response) = respond(names, &buffer[..length]) else {
            continue;
        };
        // A response that finds no room is lost, as a datagram may be.
        let _ = match sender {
            Some(sender) if !is_pair => {
                net::sendto(&socket, &response, SendFlags::DONTWAIT, &sender)
            }
            _ => net::send(&socket, &response, SendFlags::DONTWAIT),
        };
    }
}
