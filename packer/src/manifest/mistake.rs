//! Mistakes in a file that people edit, reported with the file, the line and a suggestion.

use std::{fmt::Display, path::PathBuf};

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

    /// A mistake on the first line that starts with `key`.
    pub fn mistake_in(&self, key: &str, message: impl Display) -> anyhow::Error {
        let before = self
            .content
            .split_inclusive('\n')
            .take_while(|line| !line.trim_start().starts_with(key));
        self.mistake_at(
            before.map(str::len).sum::<usize>() % self.content.len().max(1),
            message,
        )
    }

    pub fn mistake_at(&self, offset: usize, message: impl Display) -> anyhow::Error {
        let index = self
            .content
            .bytes()
            .take(offset)
            .filter(|&byte| byte == b'\n')
            .count();
        let line: String = self
            .content
            .lines()
            .nth(index)
            .unwrap_or_default()
            .chars()
            .take(MAX_QUOTED)
            .collect();
        // These come with text pasted from a document, and look like the characters that TOML wants.
        let pasted = line.chars().find(|&character| {
            !character.is_ascii() && (character.is_whitespace() || "“”‘’".contains(character))
        });
        let advice = pasted.map(|character| {
            format!(
                "; retype the line's {} in ASCII",
                character.escape_unicode()
            )
        });
        let (path, number, advice) = (self.path.display(), index + 1, advice.unwrap_or_default());
        anyhow!("{path}:{number}: {message:#}{advice}\n  {number} | {line}")
    }
}

fn advice(message: &str) -> String {
    if message.ends_with("expected a sequence") {
        return "; write a list in brackets, such as [\"one\", \"two\"]".into();
    }
    // serde quotes the unknown word first, and then those that it knows.
    let mut quoted = message.split('`').skip(1).step_by(2);
    let unknown = quoted.next().filter(|_| message.starts_with("unknown "));
    unknown
        .map(|word| suggestion(word, quoted))
        .unwrap_or_default()
}

/// "; did you mean …?" if one of `known` is close to `word`, else nothing.
pub fn suggestion<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> String {
    let word = word
        .chars()
        .take(MAX_QUOTED)
        .collect::<String>()
        .to_lowercase();
    let scored = known.map(|other| {
        (
            strsim::normalized_damerau_levenshtein(&word, &other.to_lowercase()),
            other,
        )
    });
    let best = scored
        .filter(|(score, _)| *score >= 0.6)
        .max_by(|left, right| left.0.total_cmp(&right.0));
    best.map(|(_, other)| format!("; did you mean `{other}`?"))
        .unwrap_or_default()
}
