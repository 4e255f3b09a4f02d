//! A typed connection between two of the launcher's own processes. Each frame is a length and then that many bytes.

use std::{
    io::{self, IoSlice, IoSliceMut, Read, Write},
    marker::PhantomData,
    mem::MaybeUninit,
    net::Shutdown,
    os::{
        fd::{AsFd, BorrowedFd, OwnedFd},
        unix::net::UnixStream,
    },
    sync::Mutex,
};

use rustix::{
    io::retry_on_intr,
    net::{
        RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
        SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
    },
};
use serde::{Serialize, de::DeserializeOwned};

use super::descriptor::{decode, encode};

const MAX_DESCRIPTORS: usize = 8;
const ANCILLARY_BYTES: usize = rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS));

/// One end, which sends `Out` and receives `In`. Any number of threads may send, and one may receive.
pub struct Channel<Out, In> {
    stream: UnixStream,
    sending: Mutex<()>,
    messages: PhantomData<fn(Out) -> In>,
}

impl<Out: Serialize, In: DeserializeOwned> Channel<Out, In> {
    /// This end, and the one for the other process.
    pub fn pair() -> io::Result<(Self, Channel<In, Out>)> {
        let (own, other) = UnixStream::pair()?;
        Ok((OwnedFd::from(own).into(), OwnedFd::from(other).into()))
    }

    pub fn send(&self, message: &Out) -> io::Result<()> {
        let (json, descriptors) = encode(message)?;
        let frame = [&json.len().to_ne_bytes(), json.as_slice()].concat();
        let descriptors: Vec<BorrowedFd> = descriptors.iter().map(AsFd::as_fd).collect();
        let mut space = [MaybeUninit::uninit(); ANCILLARY_BYTES];
        let mut ancillary = SendAncillaryBuffer::new(&mut space);
        if !descriptors.is_empty() {
            let fits = ancillary.push(SendAncillaryMessage::ScmRights(&descriptors));
            assert!(fits, "no message has so many descriptors");
        }
        let _turn = self.sending.lock();
        let sent = retry_on_intr(|| {
            sendmsg(
                self,
                &[IoSlice::new(&frame)],
                &mut ancillary,
                SendFlags::empty(),
            )
        })?;
        (&self.stream).write_all(&frame[sent..])
    }

    /// Sends a message that is of no use once the other side has gone. The next [`Self::receive`] then fails.
    pub fn post(&self, message: &Out) {
        let _ = self.send(message);
    }

    pub fn receive(&self) -> io::Result<In> {
        let mut length = [0; size_of::<usize>()];
        let mut space = [MaybeUninit::uninit(); ANCILLARY_BYTES];
        let mut ancillary = RecvAncillaryBuffer::new(&mut space);
        let received = retry_on_intr(|| {
            recvmsg(
                self,
                &mut [IoSliceMut::new(&mut length)],
                &mut ancillary,
                RecvFlags::empty(),
            )
        })?;
        let mut descriptors = Vec::new();
        for message in ancillary.drain() {
            if let RecvAncillaryMessage::ScmRights(rights) = message {
                descriptors.extend(rights);
            }
        }
        (&self.stream).read_exact(&mut length[received.bytes..])?;
        let mut json = vec![0; usize::from_ne_bytes(length)];
        (&self.stream).read_exact(&mut json)?;
        decode(&json, descriptors)
    }

    /// Ends sending, for every process that holds this end.
    pub fn close(&self) {
        let _ = self.stream.shutdown(Shutdown::Write);
    }
}

impl<Out, In> From<OwnedFd> for Channel<Out, In> {
    fn from(end: OwnedFd) -> Self {
        Self {
            stream: end.into(),
            sending: Mutex::new(()),
            messages: PhantomData,
        }
    }
}

impl<Out, In> From<Channel<Out, In>> for OwnedFd {
    fn from(channel: Channel<Out, In>) -> Self {
        channel.stream.into()
    }
}

impl<Out, In> AsFd for Channel<Out, In> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.stream.as_fd()
    }
}
