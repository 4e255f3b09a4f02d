//! Descriptors as named fields of a message.
//!
//! The kernel carries descriptors beside a message's bytes, as a bare list. In the bytes, each [`Descriptor`] is its
//! index in that list. serde passes no context to a field, so the list waits in a thread-local meanwhile.

use std::{
    cell::RefCell,
    io,
    os::fd::{BorrowedFd, OwnedFd},
};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

thread_local! {
    static OUTGOING: RefCell<Vec<OwnedFd>> = const { RefCell::new(Vec::new()) };
    static INCOMING: RefCell<Vec<Option<OwnedFd>>> = const { RefCell::new(Vec::new()) };
}

pub struct Descriptor(pub OwnedFd);

impl Descriptor {
    pub fn new(descriptor: impl Into<OwnedFd>) -> Self {
        Self(descriptor.into())
    }

    pub fn copy_of(descriptor: BorrowedFd) -> io::Result<Self> {
        descriptor.try_clone_to_owned().map(Self)
    }
}

/// A message's bytes, and copies of its descriptors.
pub fn encode(message: &impl Serialize) -> io::Result<(Vec<u8>, Vec<OwnedFd>)> {
    let json = serde_json::to_vec(message);
    let descriptors = OUTGOING.take();
    Ok((json?, descriptors))
}

/// Fails with [`io::ErrorKind::InvalidData`] if a descriptor did not arrive.
pub fn decode<T: de::DeserializeOwned>(json: &[u8], descriptors: Vec<OwnedFd>) -> io::Result<T> {
    INCOMING.set(descriptors.into_iter().map(Some).collect());
    let message = serde_json::from_slice(json);
    INCOMING.take();
    Ok(message?)
}

impl Serialize for Descriptor {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let copy = self.0.try_clone().map_err(ser::Error::custom)?;
        let index = OUTGOING.with_borrow_mut(|outgoing| {
            outgoing.push(copy);
            outgoing.len() - 1
        });
        index.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Descriptor {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let index = usize::deserialize(deserializer)?;
        let descriptor = INCOMING.with_borrow_mut(|incoming| incoming.get_mut(index)?.take());
        // The kernel drops a descriptor for which the receiver has no room.
        descriptor
            .map(Self)
            .ok_or_else(|| de::Error::custom("too many files are open"))
    }
}
