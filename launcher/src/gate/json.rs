//! Views of JSON text that [`scan`] has accepted.

use std::borrow::Cow;

use serde_json::value::RawValue;

use super::{fault::Fault, scan::scan};

/// The longest array that the gate looks into, such as permission options or MCP servers.
const MAX_LIST_BYTES: usize = 1 << 20;

#[derive(Debug, Clone)]
pub struct Json<'a> {
    pub text: &'a str,
    /// An object's members, where the scan kept them.
    pub members: Option<Vec<Member<'a>>>,
}

#[derive(Debug, Clone)]
pub struct Member<'a> {
    /// As written, with its quotes.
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
        self.text.parse().ok().filter(|_| self.text != "-0")
    }

    /// None, for anything but an object.
    pub fn members(&self) -> Cow<'_, [Member<'a>]> {
        match &self.members {
            Some(members) => Cow::Borrowed(members),
            None if self.is_object() => scan(self.text)
                .ok()
                .and_then(|it| it.json.members)
                .unwrap_or_default()
                .into(),
            None => Cow::Borrowed(&[]),
        }
    }

    /// The member `name`. A key that only some readers would take for `name` is a fault.
    pub fn find(&self, name: &str) -> Result<Option<Self>, Fault> {
        let mut found = None;
        for Member { key, value } in self
            .members()
            .iter()
            .filter(|member| resembles(&unquote(member.key), name))
        {
            if key[1..key.len() - 1] != *name || found.replace(value.clone()).is_some() {
                return Err(Fault::invalid_request(format_args!(
                    "the key {name:?} is repeated or spelled another way"
                )));
            }
        }
        Ok(found)
    }

    /// The member `name`, or null.
    pub fn get(&self, name: &str) -> Result<Self, Fault> {
        Ok(self.find(name)?.unwrap_or(Self::NULL))
    }

    pub fn string(&self, name: &str) -> Result<Cow<'a, str>, Fault> {
        self.get(name)?
            .as_str()
            .ok_or_else(|| Fault::invalid_params(format_args!("{name} must be a string")))
    }

    /// The items of the member `name`, which may be left out.
    pub fn list(&self, name: &str) -> Result<Vec<Self>, Fault> {
        let text = self.get(name)?.text;
        let items = (text.len() <= MAX_LIST_BYTES)
            .then(|| serde_json::from_str::<Option<Vec<&RawValue>>>(text));
        let items = items.and_then(Result::ok).ok_or_else(|| {
            Fault::invalid_params(format_args!(
                "{name} must be an array of at most {MAX_LIST_BYTES} bytes"
            ))
        })?;
        Ok(items
            .into_iter()
            .flatten()
            .map(|item| Self {
                text: item.get(),
                members: None,
            })
            .collect())
    }

    /// This object's text with members set to other JSON text, or removed. The rest stay as written.
    pub fn with(&self, changes: &[(&str, Option<&str>)]) -> String {
        let members = self.members();
        let kept = members
            .iter()
            .filter(|member| !changes.iter().any(|(name, _)| unquote(member.key) == *name));
        let kept = kept.map(|Member { key, value }| format!("{key}:{}", value.text));
        let set = changes
            .iter()
            .filter_map(|(name, text)| text.map(|text| format!("\"{name}\":{text}")));
        format!("{{{}}}", kept.chain(set).collect::<Vec<_>>().join(","))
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

fn resembles(key: &str, name: &str) -> bool {
    folded(key).eq(folded(name))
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
