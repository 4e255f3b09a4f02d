//! The description of a pack, whose digest is the pack's address.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{digest::Digest, target::Target, text::Invalid};

/// A provider's name. It is also a folder's name, so it has one letter case and no separator.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(String);

impl Name {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Name {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        require!(
            text.len() <= 64
                && text.starts_with(|first: char| first.is_ascii_alphanumeric())
                && text
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)),
            "{text:?} is not a provider's name: use up to 64 letters, digits, '-', '_' and '.'"
        );
        Ok(Self(text.to_ascii_lowercase()))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

serde_as_text!(Name);

/// Written as compact JSON with the keys in this order. The address is the SHA-256 of that text.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Description {
    pub provider: Name,
    pub version: String,
    pub target: Target,
    pub closure: Digest,
    pub profile: Digest,
}

impl Description {
    pub fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a description is plain data")
    }

    pub fn address(&self) -> Digest {
        Digest::of(&self.to_json())
    }
}
