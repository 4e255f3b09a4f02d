//! Copies the address that a `bind` or a `connect` names.

use std::io;

use rustix::io::Errno;

use super::call::Call;
pub use crate::sockaddr::{Address, canonical_destination, in_family_of};

impl Address {
    pub fn copy_from(call: &Call) -> io::Result<Self> {
        let length = usize::try_from(call.int(2)).map_err(|_| Errno::INVAL)?;
        if length > size_of::<libc::sockaddr_storage>() {
            return Err(Errno::INVAL.into());
        }
        Ok(Self::parse(&call.bytes(1, length)?).unwrap_or(Self::Other))
    }
}
