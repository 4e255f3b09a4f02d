//! One value of one option, from any source.

use std::ffi::{OsStr, OsString};

use crate::policy::{Source, SourcedRule};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Setting {
    /// The long option, without its dashes.
    pub option: String,
    /// A switch has none.
    pub value: Option<OsString>,
    pub source: Source,
    /// Whether the value is a path that need not exist.
    pub is_optional: bool,
    /// Whether it was written with this provider in mind: on the command line, or in the provider's table.
    pub is_specific: bool,
}

impl Setting {
    pub fn new(option: &str, value: Option<OsString>, source: Source) -> Self {
        Self {
            option: option.into(),
            value,
            is_optional: false,
            is_specific: source == Source::Flag,
            source,
        }
    }

    /// The value, or nothing if it is not text.
    pub fn text(&self) -> &str {
        let text = self.value.as_deref().and_then(OsStr::to_str);
        text.unwrap_or_default()
    }

    /// The NAME of a `NAME=…` value, or else the whole value.
    pub fn name(&self) -> &str {
        self.text().split('=').next().unwrap_or_default().trim()
    }

    pub fn is_from_preset(&self) -> bool {
        matches!(self.source, Source::Preset { .. })
    }

    /// As one word of a command line, so that no value can be taken for an option.
    pub fn argument(&self) -> OsString {
        let mut argument = OsString::from(format!("--{}", self.option));
        if let Some(value) = &self.value {
            argument.push("=");
            argument.push(value);
        }
        argument
    }

    /// `unused` is the reason why the launch does without it.
    pub fn rule(&self, unused: Option<String>) -> SourcedRule {
        let value = self.value.as_ref();
        SourcedRule {
            option: self.option.clone(),
            value: value.map(|value| value.display().to_string()),
            source: self.source.clone(),
            unused,
        }
    }
}
