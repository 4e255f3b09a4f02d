//! Waiting on descriptors that the caller shares, and so may have made non-blocking.

use std::{
    io::{self, Read, Write},
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    time::Duration,
};

use rustix::{
    event::{PollFd, PollFlags, poll},
    io::{Errno, retry_on_intr},
};

/// An unbuffered descriptor whose reads and writes block, whatever its flags say.
pub struct BlockingFd<T = OwnedFd>(pub T);

impl BlockingFd {
    pub fn copy_of(descriptor: impl AsFd) -> io::Result<Self> {
        descriptor.as_fd().try_clone_to_owned().map(Self)
    }
}

impl<T: AsFd> BlockingFd<T> {
    pub fn stays_silent_for(&self, time: Duration) -> bool {
        let time = time.try_into().ok();
        retry_on_intr(|| poll(&mut [PollFd::new(&self.0, PollFlags::IN)], time.as_ref())) == Ok(0)
    }
}

impl<T: AsFd> Read for BlockingFd<T> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        when_ready(self.0.as_fd(), PollFlags::IN, || {
            rustix::io::read(&self.0, &mut *buffer)
        })
    }
}

impl<T: AsFd> Write for BlockingFd<T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        when_ready(self.0.as_fd(), PollFlags::OUT, || {
            rustix::io::write(&self.0, bytes)
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn when_ready(
    descriptor: BorrowedFd,
    readiness: PollFlags,
    mut transfer: impl FnMut() -> rustix::io::Result<usize>,
) -> io::Result<usize> {
    loop {
        match transfer() {
            Err(Errno::AGAIN | Errno::INTR) => {
                let _ = poll(&mut [PollFd::new(&descriptor, readiness)], None);
            }
            done => return Ok(done?),
        }
    }
}
