//! The ends of the pipes.

use std::{
    fs::File,
    io::{self, ErrorKind, Read, Write},
    os::fd::{AsFd, OwnedFd},
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use nix::{
    errno::Errno,
    poll::{PollFd, PollFlags, PollTimeout, poll},
};

use crate::platform::PEER_DONE;

/// The most that one write hands over, so that a slow reader can be told from one that has stopped.
const STRIDE_BYTES: usize = 256 << 10;

/// An unbuffered descriptor that blocks, even if whoever shares it has made it non-blocking.
pub struct Stream(File);

impl Stream {
    pub fn new(descriptor: impl Into<OwnedFd>) -> Self {
        Self(descriptor.into().into())
    }

    pub fn copy_of(descriptor: impl AsFd) -> io::Result<Self> {
        descriptor.as_fd().try_clone_to_owned().map(Self::new)
    }

    pub fn stays_silent_for(&self, time: Duration) -> bool {
        !wait(&mut [PollFd::new(self.0.as_fd(), PollFlags::POLLIN)], time.try_into().unwrap_or(PollTimeout::MAX))
    }

    fn blocking(&self, ready: PollFlags, mut call: impl FnMut(&File) -> io::Result<usize>) -> io::Result<usize> {
        loop {
            match call(&self.0) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    wait(&mut [PollFd::new(self.0.as_fd(), ready)], PollTimeout::NONE)
                }
                result => return result,
            };
        }
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.blocking(PollFlags::POLLIN, |mut file| file.read(buffer))
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.blocking(PollFlags::POLLOUT, |mut file| file.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn wait(descriptors: &mut [PollFd], timeout: PollTimeout) -> bool {
    loop {
        match poll(descriptors, timeout) {
            Err(Errno::EINTR) => {}
            ready => return ready.is_ok_and(|count| count > 0),
        }
    }
}

/// Waits until the client has closed our stdin or stdout, however much is still unread. False if that cannot be told.
pub fn await_hangup() -> bool {
    let (input, output) = (io::stdin(), io::stdout());
    let mut both = [PollFd::new(input.as_fd(), PEER_DONE), PollFd::new(output.as_fd(), PollFlags::POLLHUP)];
    wait(&mut both, PollTimeout::NONE)
}

/// Where several threads write whole lines.
pub struct Outlet {
    stream: Mutex<Option<Stream>>,
    strides: AtomicUsize,
}

impl Outlet {
    pub fn new(stream: Option<Stream>) -> Self {
        Self { stream: Mutex::new(stream), strides: AtomicUsize::new(0) }
    }

    /// Blocks while the reader does not read. False once it has gone.
    pub fn send(&self, lines: &str) -> bool {
        let mut stream = self.stream.lock().unwrap_or_else(PoisonError::into_inner);
        for stride in lines.as_bytes().chunks(STRIDE_BYTES) {
            stream.take_if(|stream| stream.write_all(stride).is_err());
            self.strides.fetch_add(1, Relaxed);
        }
        stream.is_some()
    }

    pub fn close(&self) {
        self.stream.lock().unwrap_or_else(PoisonError::into_inner).take();
    }

    /// A count that rises while the reader reads.
    pub fn progress(&self) -> usize {
        self.strides.load(Relaxed)
    }
}
