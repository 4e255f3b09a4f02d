//! The digest that pins a download.

use std::{
    fmt,
    io::{self, Read},
    str::FromStr,
};

use acpack_format::{Digest, Invalid};
use base64::prelude::*;
use serde::{Deserialize, Serialize};
use sha2::{Sha256, Sha512};

/// Written `sha256:<hex>`, or as npm writes it: `sha512-<base64>`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Integrity {
    Sha256(Digest),
    Sha512([u8; 64]),
}

impl Integrity {
    pub fn sha256(reader: impl Read) -> io::Result<Self> {
        hash::<Sha256>(reader).map(|digest| Self::Sha256(Digest(digest.into())))
    }

    /// The digest of all that `reader` gives, by the same algorithm as this one.
    pub fn measure(&self, reader: impl Read) -> io::Result<Self> {
        match self {
            Self::Sha256(_) => Self::sha256(reader),
            Self::Sha512(_) => hash::<Sha512>(reader).map(|digest| Self::Sha512(digest.into())),
        }
    }

    pub fn algorithm(&self) -> &'static str {
        match self {
            Self::Sha256(_) => "sha256",
            Self::Sha512(_) => "sha512",
        }
    }

    pub fn hex(&self) -> String {
        match self {
            Self::Sha256(digest) => digest.hex(),
            Self::Sha512(bytes) => const_hex::encode(bytes),
        }
    }
}

pub fn hash<H: sha2::Digest>(mut reader: impl Read) -> io::Result<sha2::digest::Output<H>> {
    let mut hasher = H::new();
    let mut buffer = vec![0; 128 << 10];
    loop {
        match reader.read(&mut buffer)? {
            0 => return Ok(hasher.finalize()),
            length => hasher.update(&buffer[..length]),
        }
    }
}

/// One digest: in npm's form, as `sha256:<hex>`, or as bare hex.
fn parse_one(word: &str) -> Option<Integrity> {
    let decode = |base64| BASE64_STANDARD.decode(base64).ok();
    if let Some(base64) = word.strip_prefix("sha512-") {
        let bytes = decode(base64)?.try_into().ok()?;
        return Some(Integrity::Sha512(bytes));
    }
    if let Some(base64) = word.strip_prefix("sha256-") {
        let bytes = decode(base64)?.try_into().ok()?;
        return Some(Integrity::Sha256(Digest(bytes)));
    }
    let digest = word.parse().or_else(|_| Digest::from_hex(word)).ok()?;
    Some(Integrity::Sha256(digest))
}

impl FromStr for Integrity {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        // npm may list several, and the strongest counts.
        let strongest = text.split_whitespace().filter_map(parse_one).max();
        strongest.ok_or_else(|| {
            Invalid(format!(
                "{text:?} is not an integrity: write sha256:<hex> or sha512-<base64>"
            ))
        })
    }
}

impl fmt::Display for Integrity {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Sha256(digest) => digest.fmt(formatter),
            Self::Sha512(bytes) => write!(formatter, "sha512-{}", BASE64_STANDARD.encode(bytes)),
        }
    }
}

impl TryFrom<String> for Integrity {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        text.parse()
    }
}

impl From<Integrity> for String {
    fn from(integrity: Integrity) -> Self {
        integrity.to_string()
    }
}
