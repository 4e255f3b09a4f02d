//! The name of a kept home.

use std::{fmt, path::Path, str::FromStr};

use acpack_format::{Digest, Name};
use serde::Serialize;

const MAX_BYTES: usize = 128;
/// How much of a derived name is for people to read, and how much tells workspaces apart.
const LABEL_CHARACTERS: usize = 64;
const DIGEST_DIGITS: usize = 16;

/// A name that is safe as one component of a path.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct SessionId(String);

impl SessionId {
    /// The name of the session that `--keep-history` uses. Changing how it is made would lose users' history.
    pub fn of_workspace(provider: &Name, workspace: &Path, read_only: bool) -> Self {
        let folder = workspace.file_name().unwrap_or_default().display();
        let label: String = format!("{provider}-{folder}")
            .replace(|letter: char| !letter.is_ascii_alphanumeric(), "-")
            .chars()
            .take(LABEL_CHARACTERS)
            .collect();
        let binding = format!("{provider} {read_only} {}", workspace.display());
        let digest = Digest::of(binding.as_bytes()).hex();
        Self(format!("{label}-{}", &digest[..DIGEST_DIGITS]))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for SessionId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
        let starts_well = text.starts_with(|first: char| first.is_ascii_alphanumeric());
        if starts_well && text.len() <= MAX_BYTES && text.bytes().all(is_allowed) {
            Ok(Self(text.into()))
        } else {
            Err("use a letter or digit, then up to 127 of those, '-', '_' and '.'")
        }
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_workspace_keeps_its_session_in_every_release() {
        let workspace = Path::new("/home/me/my shop");
        let id = SessionId::of_workspace(&"pi".parse().unwrap(), workspace, false);
        assert_eq!(id, "pi-my-shop-a6a6c5e2bc54e239".parse().unwrap());
    }
}
