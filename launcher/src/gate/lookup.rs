//! Reading and changing the members of a JSON object, with a fault for any that has two readings.

use std::borrow::Cow;

use serde_json::value::RawValue;

use super::{
    fault::Fault,
    json::{Json, Member, folded, unquote},
    scan::scan,
};

/// The longest array that the gate looks into, such as permission options or MCP servers.
const MAX_LIST_BYTES: usize = 1 << 20;

/// A change to the member of an object that has this name.
#[derive(Clone, Copy)]
pub enum Change<'a> {
    /// Gives the member this JSON text as its value.
    Set(&'a str, &'a str),
    Remove(&'a str),
}

impl Change<'_> {
    fn name(&self) -> &str {
        match self {
            Self::Set(name, _) | Self::Remove(name) => name,
        }
    }
}

impl<'a> Json<'a> {
    /// The members of an object. Any other value has none.
    pub fn members(&self) -> Cow<'_, [Member<'a>]> {
        if let Some(members) = &self.members {
            return Cow::Borrowed(members);
        }
        if self.is_object()
            && let Ok(scanned) = scan(self.text)
        {
            return Cow::Owned(scanned.json.members.unwrap_or_default());
        }
        Cow::Borrowed(&[])
    }

    /// The member `name`. A key that only some readers would take for `name` is a fault.
    pub fn find(&self, name: &str) -> Result<Option<Self>, Fault> {
        let mut found = None;
        for Member { key, value } in self.members().iter() {
            if !folded(&unquote(key)).eq(folded(name)) {
                continue;
            }
            let as_written = &key[1..key.len() - 1];
            if as_written != name || found.is_some() {
                return Err(Fault::invalid_request(format_args!(
                    "the key {name:?} is repeated or spelled another way"
                )));
            }
            found = Some(value.clone());
        }
        Ok(found)
    }

    /// The member `name`, or null.
    pub fn get(&self, name: &str) -> Result<Self, Fault> {
        Ok(self.find(name)?.unwrap_or(Self::NULL))
    }

    /// The member `name`, which must be a string.
    pub fn string(&self, name: &str) -> Result<Cow<'a, str>, Fault> {
        self.get(name)?
            .as_str()
            .ok_or_else(|| Fault::invalid_params(format_args!("{name} must be a string")))
    }

    /// The items of the member `name`, which may be left out.
    pub fn list(&self, name: &str) -> Result<Vec<Self>, Fault> {
        let invalid = || {
            Fault::invalid_params(format_args!(
                "{name} must be an array of at most {MAX_LIST_BYTES} bytes"
            ))
        };
        let list = self.get(name)?;
        if list.is_null() {
            return Ok(Vec::new());
        }
        if list.text.len() > MAX_LIST_BYTES {
            return Err(invalid());
        }
        let items: Vec<&RawValue> = serde_json::from_str(list.text).map_err(|_| invalid())?;
        let items = items.into_iter().map(|item| Self {
            text: item.get(),
            members: None,
        });
        Ok(items.collect())
    }

    /// This object's text after `changes`. The other members stay as written.
    pub fn with(&self, changes: &[Change]) -> String {
        let mut members = Vec::new();
        for Member { key, value } in self.members().iter() {
            let name = unquote(key);
            if !changes.iter().any(|change| change.name() == name) {
                members.push(format!("{key}:{}", value.text));
            }
        }
        for change in changes {
            if let Change::Set(name, text) = change {
                members.push(format!("\"{name}\":{text}"));
            }
        }
        format!("{{{}}}", members.join(","))
    }
}
