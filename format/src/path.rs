//! Paths inside a pack.

use std::{cmp::Ordering, fmt, str::FromStr};

use crate::text::Invalid;

pub const MAX_PATH_BYTES: usize = 1024;
pub const MAX_NAME_BYTES: usize = 255;
pub const MAX_DEPTH: usize = 64;

/// A relative path in its only spelling: names joined by `/`, none of them empty, `.` or `..`.
///
/// Paths order by UTF-16 code units, which is the order of a closure.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct PackPath(Box<str>);

impl PackPath {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The folder, empty at the top, and the last name.
    pub fn split(&self) -> (&str, &str) {
        self.0.rsplit_once('/').unwrap_or(("", &self.0))
    }
}

impl FromStr for PackPath {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        require!(
            text.len() <= MAX_PATH_BYTES,
            "a path of {} bytes is over the limit of {MAX_PATH_BYTES}",
            text.len()
        );
        require!(
            !has_control(text),
            "the path {text:?} has a control character"
        );
        for (depth, name) in text.as_bytes().split(|&byte| byte == b'/').enumerate() {
            require!(
                !matches!(name, b"" | b"." | b".."),
                "the path {text:?} must be relative, with no empty, \".\" or \"..\" part"
            );
            require!(
                name.len() <= MAX_NAME_BYTES,
                "the path {text:?} has a name over {MAX_NAME_BYTES} bytes"
            );
            require!(
                depth < MAX_DEPTH,
                "the path {text:?} is over {MAX_DEPTH} names deep"
            );
        }
        Ok(Self(text.into()))
    }
}

/// The loop has no early exit, so that the compiler vectorises it: admission checks every path of the closure.
pub(crate) fn has_control(text: &str) -> bool {
    text.bytes()
        .fold(false, |found, byte| found | byte.is_ascii_control())
}

pub(crate) fn utf16_order(left: &str, right: &str) -> Ordering {
    if left.is_ascii() || right.is_ascii() {
        left.cmp(right)
    } else {
        left.encode_utf16().cmp(right.encode_utf16())
    }
}

impl Ord for PackPath {
    fn cmp(&self, other: &Self) -> Ordering {
        utf16_order(&self.0, &other.0)
    }
}

impl PartialOrd for PackPath {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl AsRef<std::path::Path> for PackPath {
    fn as_ref(&self) -> &std::path::Path {
        self.as_str().as_ref()
    }
}

impl fmt::Display for PackPath {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

serde_as_text!(PackPath);
