//! A connection that is kept for further requests, and what has happened on it.

use std::{
    io::{self, IoSlice},
    os::fd::AsFd,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll, ready},
};

use hyper_util::client::legacy::connect::{Connected, Connection};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::dial::Dialed;
use crate::sys::tcp::{unacknowledged_bytes, unsent_bytes};

/// The client attaches this to each of the connection's answers and errors.
#[derive(Default)]
pub struct History {
    pub has_answered: AtomicBool,
    /// The host closed the connection before it had received the whole of the last request.
    pub missed_request: AtomicBool,
}

pub struct Pooled {
    dialed: Dialed,
    history: Arc<History>,
}

impl Pooled {
    pub fn new(dialed: Dialed) -> Self {
        Self {
            dialed,
            history: Arc::default(),
        }
    }

    /// Whether it is certain that some bytes never reached the host. `end` is the outcome of the last read.
    fn has_lost_bytes(&self, end: &io::Result<()>) -> bool {
        let Some(socket) = &self.dialed.socket else {
            return false;
        };
        let lost = match end {
            // A host may have acted on bytes whose acknowledgement it was delaying, and a reset acknowledges nothing.
            Err(cause) if cause.kind() != io::ErrorKind::UnexpectedEof => {
                unsent_bytes(socket.as_fd())
            }
            // An orderly close acknowledges all that has arrived, whether or not TLS announced it.
            _ => unacknowledged_bytes(socket.as_fd()),
        };
        lost.is_ok_and(|bytes| bytes > 0)
    }

    fn note_lost_bytes(&self) {
        // On an HTTP/2 connection, the bytes could be those of any request, or of none.
        if !self.dialed.http2 {
            self.history.missed_request.store(true, Relaxed);
        }
    }

    fn note_write<T>(&self, outcome: Poll<io::Result<T>>) -> Poll<io::Result<T>> {
        if let Poll::Ready(Err(_)) = outcome {
            self.note_lost_bytes();
        }
        outcome
    }
}

impl Connection for Pooled {
    fn connected(&self) -> Connected {
        let connected = Connected::new()
            .proxy(self.dialed.at_proxy)
            .extra(self.history.clone());
        if self.dialed.http2 {
            connected.negotiated_h2()
        } else {
            connected
        }
    }
}

impl AsyncRead for Pooled {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let room = buffer.remaining();
        let outcome = ready!(Pin::new(&mut self.dialed.stream).poll_read(context, buffer));
        let is_closed = room > 0 && buffer.remaining() == room;
        if is_closed && self.has_lost_bytes(&outcome) {
            self.note_lost_bytes();
        }
        Poll::Ready(outcome)
    }
}

impl AsyncWrite for Pooled {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let outcome = Pin::new(&mut self.dialed.stream).poll_write(context, bytes);
        self.note_write(outcome)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        parts: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        let outcome = Pin::new(&mut self.dialed.stream).poll_write_vectored(context, parts);
        self.note_write(outcome)
    }

    fn is_write_vectored(&self) -> bool {
        self.dialed.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        let outcome = Pin::new(&mut self.dialed.stream).poll_flush(context);
        self.note_write(outcome)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.dialed.stream).poll_shutdown(context)
    }
}
