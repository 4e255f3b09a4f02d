//! Views of JSON text that the scanner has accepted. `lookup` adds the methods that read their members.

use std::borrow::Cow;

#[derive(Debug, Clone)]
pub struct Json<'a> {
    pub text: &'a str,
    /// An object's members, where the scan kept them.
    pub members: Option<Vec<Member<'a>>>,
}

#[derive(Debug, Clone)]
pub struct Member<'a> {
    /// The key as written, with its quotes.
    pub key: &'a str,
    pub value: Json<'a>,
}

impl<'a> Json<'a> {
    pub const NULL: Self = Self {
        text: "null",
        members: None,
    };

    pub fn is_null(&self) -> bool {
        self.text == "null"
    }

    pub fn is_object(&self) -> bool {
        self.text.starts_with('{')
    }

    pub fn is_array(&self) -> bool {
        self.text.starts_with('[')
    }

    pub fn as_str(&self) -> Option<Cow<'a, str>> {
        self.text.starts_with('"').then(|| unquote(self.text))
    }

    /// Only the plain spelling counts: not `1.0`, `1e0` or `-0`.
    pub fn as_integer(&self) -> Option<i64> {
        if self.text == "-0" {
            return None;
        }
        self.text.parse().ok()
    }
}

/// The value of a string. One with half a surrogate pair stays as written: it is respelled before it is judged.
pub fn unquote(quoted: &str) -> Cow<'_, str> {
    let written = Cow::Borrowed(&quoted[1..quoted.len() - 1]);
    if written.contains('\\') {
        serde_json::from_str(quoted).map_or(written, Cow::Owned)
    } else {
        written
    }
}

/// A name as the laxest readers see it: C's stop at NUL; Go's ignore `_`, `-` and case, Unicode's included.
pub fn folded(name: &str) -> impl Iterator<Item = char> {
    let letters = name
        .chars()
        .take_while(|&letter| letter != '\0')
        .filter(|letter| !matches!(letter, '_' | '-'));
    letters.map(|letter| match letter {
        '\u{130}' | '\u{131}' => 'i',
        '\u{17f}' => 's',
        '\u{212a}' => 'k',
        _ => letter.to_ascii_lowercase(),
    })
}
