//! A text file that people edit. A mistake in it is reported with the file, the line and a suggestion.

use std::{fmt::Display, path::PathBuf};

use acpack_format::typos::{lookalike_advice, suggestion};
use anyhow::{Context, Result, anyhow};
use serde::de::DeserializeOwned;

/// The most of a line that a message quotes.
const MAX_QUOTED: usize = 160;

/// A text file, with the same content whichever line ends it was saved with.
#[derive(Debug, Clone)]
pub struct Text {
    pub path: PathBuf,
    pub content: String,
}

impl Text {
    pub fn new(path: PathBuf, bytes: &[u8]) -> Result<Self> {
        let text = str::from_utf8(bytes)
            .with_context(|| format!("{} is not UTF-8; save it as that", path.display()))?;
        Ok(Self {
            content: text.trim_start_matches('\u{feff}').replace("\r\n", "\n"),
            path,
        })
    }

    pub fn toml<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.content).map_err(|error| {
            let message = error.message().trim_end();
            self.mistake_at(
                error.span().map_or(0, |span| span.start),
                format!("{message}{}", advice(message)),
            )
        })
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.content).map_err(|error| {
            let advice = if error.is_data() {
                ""
            } else {
                "; it must be plain JSON, with no comment or final comma"
            };
            anyhow!("{}:{}: {error}{advice}", self.path.display(), error.line())
        })
    }

    /// A mistake on the first line that starts with `key`, or on the file's first line if none does.
    pub fn mistake_in(&self, key: &str, message: impl Display) -> anyhow::Error {
        let mut offset = 0;
        for line in self.content.split_inclusive('\n') {
            if line.trim_start().starts_with(key) {
                return self.mistake_at(offset, message);
            }
            offset += line.len();
        }
        self.mistake_at(0, message)
    }

    pub fn mistake_at(&self, offset: usize, message: impl Display) -> anyhow::Error {
        let before = self.content.bytes().take(offset);
        let index = before.filter(|&byte| byte == b'\n').count();
        let whole_line = self.content.lines().nth(index).unwrap_or_default();
        let line: String = whole_line.chars().take(MAX_QUOTED).collect();
        let advice = lookalike_advice(&line);
        let path = self.path.display();
        let number = index + 1;
        anyhow!("{path}:{number}: {message:#}{advice}\n  {number} | {line}")
    }
}

fn advice(message: &str) -> String {
    if message.ends_with("expected a sequence") {
        return "; write a list in brackets, such as [\"one\", \"two\"]".into();
    }
    // serde quotes the unknown word first, and then those that it knows.
    let mut quoted = message.split('`').skip(1).step_by(2);
    match quoted.next() {
        Some(word) if message.starts_with("unknown ") => suggestion(word, quoted),
        _ => String::new(),
    }
}
