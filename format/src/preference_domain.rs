//! The name under which macOS keeps one program's preferences.

use std::{fmt, str::FromStr};

use crate::text::Invalid;

/// A reversed domain name. macOS also takes a path, and names such as `NSGlobalDomain` for what all programs share.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PreferenceDomain(String);

impl PreferenceDomain {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for PreferenceDomain {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let is_label = |label: &str| {
            let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-';
            !label.is_empty() && label.bytes().all(is_plain)
        };
        require!(
            text.contains('.') && text.split('.').all(is_label),
            "{text:?} is not a preference domain: write it as com.example.agent"
        );
        require!(
            !text.to_ascii_lowercase().starts_with("com.apple."),
            "{text} holds the system's preferences: name only the agent's own domain"
        );
        Ok(Self(text.to_owned()))
    }
}

impl fmt::Display for PreferenceDomain {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

serde_as_text!(PreferenceDomain);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_programs_domain_is_taken() {
        assert!("com.openai.codex".parse::<PreferenceDomain>().is_ok());
        for text in [
            "",
            "kCFPreferencesAnyApplication",
            ".GlobalPreferences",
            "/Users/a/Library/Preferences/a.plist",
            "com.example.*",
            "COM.Apple.Terminal",
        ] {
            assert!(text.parse::<PreferenceDomain>().is_err(), "{text}");
        }
    }
}
