//! How a command line names a pack: by its provider or by its address.

use std::str::FromStr;

use crate::{description::Name, digest::Digest, text::Invalid};

/// PACK on a command line.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PackRef {
    Provider(Name),
    Address(Digest),
}

impl FromStr for PackRef {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        require!(
            Digest::from_hex(text).is_err(),
            "an address starts with its algorithm: write sha256:{text}"
        );
        if text.contains(':') {
            text.parse().map(Self::Address)
        } else {
            text.parse().map(Self::Provider)
        }
    }
}
