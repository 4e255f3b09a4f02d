//! SHA-256 digests.

use std::{fmt, str::FromStr};

use sha2::{Digest as _, Sha256};

use crate::text::Invalid;

/// A SHA-256 digest, written `sha256:<hex>`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(pub [u8; 32]);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    pub fn from_hex(hex: &str) -> Result<Self, Invalid> {
        match const_hex::decode_to_array(hex) {
            // The length rules out a `0x` prefix, which the decoder accepts.
            Ok(bytes) if hex.len() == 64 => Ok(Self(bytes)),
            _ => Err(Invalid(format!(
                "{hex:?} is not a SHA-256 digest of 64 hex digits"
            ))),
        }
    }

    pub fn hex(&self) -> String {
        const_hex::encode(self.0)
    }
}

impl FromStr for Digest {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match text.split_once(':') {
            Some((algorithm, hex)) if algorithm.eq_ignore_ascii_case("sha256") => {
                Self::from_hex(hex)
            }
            _ => Err(Invalid(format!(
                "{text:?} is not a digest: write sha256: and 64 hex digits"
            ))),
        }
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "sha256:{}", self.hex())
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

serde_as_text!(Digest);

/// A digest without its `sha256:` prefix, as closures write it. For `#[serde(with)]`.
pub mod bare {
    use super::Digest;

    pub fn serialize<S: serde::Serializer>(
        digest: &Digest,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&digest.hex())
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Digest, D::Error> {
        crate::text::deserialize_with(deserializer, Digest::from_hex)
    }
}
