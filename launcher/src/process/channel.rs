//! Messages between the launcher's own processes: a length, that much JSON, and perhaps descriptors.

use std::{
    io::{self, IoSlice, IoSliceMut, Read, Write},
    mem::MaybeUninit,
    net::Shutdown,
    os::{
        fd::{AsFd, BorrowedFd, OwnedFd},
        unix::net::UnixStream,
    },
    sync::Mutex,
};

use rustix::{
    event::{PollFd, PollFlags, poll},
    io::retry_on_intr,
    net::{
        RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
        SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
    },
};
use serde::{Serialize, de::DeserializeOwned};

use crate::refusal::{Code, OrRefuse, Refusal};

const ANCILLARY_BYTES: usize = rustix::cmsg_space!(ScmRights(4));

/// Any number of threads may send; one receives.
pub struct Channel {
    stream: UnixStream,
    sending: Mutex<()>,
}

impl Channel {
    pub fn pair() -> io::Result<(Self, Self)> {
        let end = |stream| Self {
            stream,
            sending: Mutex::new(()),
        };
        UnixStream::pair().map(|(one, other)| (end(one), end(other)))
    }

    pub fn send(&self, message: &impl Serialize, descriptors: &[BorrowedFd]) -> io::Result<()> {
        let json = serde_json::to_vec(message)?;
        let frame = [&json.len().to_ne_bytes(), json.as_slice()].concat();
        let mut space = [MaybeUninit::uninit(); ANCILLARY_BYTES];
        let mut ancillary = SendAncillaryBuffer::new(&mut space);
        assert!(
            descriptors.is_empty() || ancillary.push(SendAncillaryMessage::ScmRights(descriptors))
        );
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

    pub fn receive<T: DeserializeOwned>(&self) -> io::Result<(T, Vec<OwnedFd>)> {
        let mut length = [0; size_of::<usize>()];
        let mut space = [MaybeUninit::uninit(); ANCILLARY_BYTES];
        let mut ancillary = RecvAncillaryBuffer::new(&mut space);
        let got = retry_on_intr(|| {
            recvmsg(
                self,
                &mut [IoSliceMut::new(&mut length)],
                &mut ancillary,
                RecvFlags::empty(),
            )
        })?;
        let rights = |message| {
            if let RecvAncillaryMessage::ScmRights(rights) = message {
                Some(rights)
            } else {
                None
            }
        };
        let descriptors = ancillary.drain().filter_map(rights).flatten().collect();
        (&self.stream).read_exact(&mut length[got.bytes..])?;
        let mut json = vec![0; usize::from_ne_bytes(length)];
        (&self.stream).read_exact(&mut json)?;
        Ok((serde_json::from_slice(&json)?, descriptors))
    }

    /// Returns once [`Self::receive`] would, and takes nothing.
    pub fn await_message(&self) {
        let _ = retry_on_intr(|| poll(&mut [PollFd::new(self, PollFlags::IN)], None));
    }

    /// Tells how a step went. If the other side is gone, the next [`Self::receive`] says so.
    pub fn tell<T: Serialize>(&self, outcome: Result<T, Refusal>, descriptors: &[BorrowedFd]) {
        let _ = self.send(&outcome, descriptors);
    }

    /// Receives what [`Self::tell`] sent.
    pub fn outcome<T: DeserializeOwned>(&self, from: &str) -> Result<(T, Vec<OwnedFd>), Refusal> {
        let received = self.receive::<Result<T, Refusal>>();
        let (outcome, descriptors) =
            received.or_refuse(Code::Internal, format_args!("hear from {from}"))?;
        Ok((outcome?, descriptors))
    }

    /// Ends this direction for every process that holds this end.
    pub fn close(&self) {
        let _ = self.stream.shutdown(Shutdown::Write);
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.stream.as_fd()
    }
}
