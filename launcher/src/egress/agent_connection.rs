//! A connection from the agent: the place that it takes, and telling when the agent has abandoned it.
//!
//! The end of a connection's input says only that the agent sends no more. It may still wait for its answer, or it
//! may have closed the socket or died. While the host is silent, nothing is written that would show which.

use std::{
    io::{self, IoSlice},
    net,
    pin::Pin,
    sync::{Arc, Mutex, MutexGuard},
    task::{Context, Poll},
    time::Duration,
};

use rustix::{
    event::{PollFd, Timespec, poll},
    net::sockopt,
};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
    sync::OwnedSemaphorePermit,
    time::sleep,
};

use super::{
    failure::Failure,
    room::{Place, Room},
};
use crate::{policy::network::Destination, sys::PEER_CLOSED};

const CHECK_INTERVAL: Duration = Duration::from_secs(2);
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(5);

/// What a connection is counted as.
pub enum Counted {
    /// It has not said yet which host it is for.
    Unassigned {
        _permit: OwnedSemaphorePermit,
    },
    ForHost(Place),
}

/// A handle on the connection. It closes, and gives up its place, with the last handle.
#[derive(Clone)]
pub struct AgentConnection(Arc<Mutex<Open>>);

struct Open {
    stream: TcpStream,
    counted: Counted,
}

impl AgentConnection {
    /// Must be called on the proxy's thread.
    pub fn new(stream: net::TcpStream, counted: Counted) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        stream.set_nodelay(true)?;
        let stream = TcpStream::from_std(stream)?;
        Ok(Self(Arc::new(Mutex::new(Open { stream, counted }))))
    }

    /// Counts the connection as one to `destination` from now on.
    pub fn assign(&self, room: &Room, destination: &Destination) -> Result<(), Failure> {
        let mut open = self.open();
        if !matches!(&open.counted, Counted::ForHost(place) if place.is_for(destination)) {
            open.counted = Counted::ForHost(room.take(destination)?);
        }
        Ok(())
    }

    /// Returns once the agent has abandoned the connection.
    pub async fn abandoned(&self) {
        sleep(CHECK_INTERVAL).await;
        // If the probes cannot be set up, the connection still goes when its place is needed.
        let _ = self.start_probing();
        while !self.is_abandoned() {
            sleep(CHECK_INTERVAL).await;
        }
    }

    /// The kernel answers a probe with a reset once it has forgotten the agent's socket, about a minute after its close.
    fn start_probing(&self) -> io::Result<()> {
        let stream = &self.open().stream;
        sockopt::set_tcp_keepidle(stream, KEEPALIVE_INTERVAL)?;
        sockopt::set_tcp_keepintvl(stream, KEEPALIVE_INTERVAL)?;
        Ok(sockopt::set_socket_keepalive(stream, true)?)
    }

    /// A connection is abandoned if it was reset. If its host is out of room, the end of its input is enough.
    fn is_abandoned(&self) -> bool {
        let open = self.open();
        if matches!(open.stream.take_error(), Ok(Some(_))) {
            return true;
        }
        let is_scarce = matches!(&open.counted, Counted::ForHost(place) if place.is_scarce());
        let mut input_end = [PollFd::new(&open.stream, PEER_CLOSED)];
        is_scarce && poll(&mut input_end, Some(&Timespec::default())) == Ok(1)
    }

    fn open(&self) -> MutexGuard<'_, Open> {
        self.0.lock().expect("no holder panics")
    }
}

impl AsyncRead for AgentConnection {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.open().stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for AgentConnection {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.open().stream).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context,
        parts: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.open().stream).poll_write_vectored(context, parts)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.open().stream).poll_flush(context)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.open().stream).poll_shutdown(context)
    }
}
