//! A connection from the agent: the place that it takes, and telling when the agent has abandoned it.
//!
//! The end of a connection's input says only that the agent sends no more. It may still wait for its answer, or it
//! may have closed the socket or died. While the host is silent, nothing is written that would show which.

use std::{
    io::{self, IoSlice},
    mem, net,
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
    /// The proxy reads the requests. The protocol in a tunnel is unknown, and may half-close at any time.
    carries_requests: bool,
    /// Bytes have passed since the last check.
    has_moved: bool,
    /// At the last check, the connection was open both ways and had been quiet since the check before.
    was_waiting: bool,
}

impl Open {
    /// Reads or writes, and notes whether anything passed.
    fn transfer<T>(&mut self, poll: impl FnOnce(Pin<&mut TcpStream>) -> Poll<T>) -> Poll<T> {
        let outcome = poll(Pin::new(&mut self.stream));
        self.has_moved |= outcome.is_ready();
        outcome
    }
}

impl AgentConnection {
    /// Must be called on the proxy's thread.
    pub fn new(stream: net::TcpStream, counted: Counted) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        stream.set_nodelay(true)?;
        let stream = TcpStream::from_std(stream)?;
        let open = Open {
            stream,
            counted,
            carries_requests: false,
            has_moved: false,
            was_waiting: false,
        };
        Ok(Self(Arc::new(Mutex::new(open))))
    }

    /// Counts the connection as one to `destination` from now on.
    pub fn assign(&self, room: &Room, destination: &Destination) -> Result<(), Failure> {
        let mut open = self.open();
        if !matches!(&open.counted, Counted::ForHost(place) if place.is_for(destination)) {
            open.counted = Counted::ForHost(room.take(destination)?);
        }
        Ok(())
    }

    pub fn set_carries_requests(&self, carries_requests: bool) {
        self.open().carries_requests = carries_requests;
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

    /// A connection is abandoned if it was reset. In two cases, the end of its input is enough:
    ///
    /// - An HTTP client that half-closes does so right after its request. One that waited first has given up.
    /// - The host is out of room.
    fn is_abandoned(&self) -> bool {
        let mut open = self.open();
        if matches!(open.stream.take_error(), Ok(Some(_))) {
            return true;
        }
        let mut input_end = [PollFd::new(&open.stream, PEER_CLOSED)];
        let has_ended = poll(&mut input_end, Some(&Timespec::default())) == Ok(1);
        let is_quiet = !mem::take(&mut open.has_moved);
        let gave_up = open.carries_requests && open.was_waiting && is_quiet;
        open.was_waiting = is_quiet && !has_ended;
        let is_scarce = matches!(&open.counted, Counted::ForHost(place) if place.is_scarce());
        has_ended && (gave_up || is_scarce)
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
        self.open()
            .transfer(|stream| stream.poll_read(context, buffer))
    }
}

impl AsyncWrite for AgentConnection {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.open()
            .transfer(|stream| stream.poll_write(context, bytes))
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context,
        parts: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        self.open()
            .transfer(|stream| stream.poll_write_vectored(context, parts))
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
