//! What differs between two packs.

use std::collections::{BTreeMap, BTreeSet};

use acpack_format::{Closure, Entry, Profile, StoredPack};
use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use crate::inventory;

/// The lists whose order is part of their meaning. In any other, each element stands alone.
const ORDERED: [&str; 2] = ["args", "path"];

#[derive(Serialize)]
pub struct Diff {
    pub profile: Vec<Change<String>>,
    /// Each is `NAME@VERSION`, by folder.
    pub packages: Vec<Change<String>>,
    pub files: Vec<Change<Entry>>,
}

/// Something that was added, removed or changed.
#[derive(Serialize)]
pub struct Change<T> {
    pub name: String,
    pub from: Option<T>,
    pub to: Option<T>,
}

/// One of the two packs that are compared.
pub struct Side<'a> {
    pub pack: &'a StoredPack,
    pub closure: &'a Closure,
}

impl Side<'_> {
    fn packages(&self) -> Result<BTreeMap<String, String>> {
        let mut packages = BTreeMap::new();
        for (folder, package) in inventory::packages(self.pack, self.closure)? {
            packages.insert(folder, format!("{}@{}", package.name, package.version));
        }
        Ok(packages)
    }

    fn files(&self) -> BTreeMap<String, Entry> {
        let entries = self.closure.entries().iter();
        entries
            .map(|entry| (entry.path().to_string(), entry.clone()))
            .collect()
    }
}

impl Diff {
    pub fn between(from: Side, to: Side) -> Result<Self> {
        let mut profile = changes(settings(&from.pack.profile), settings(&to.pack.profile));
        for change in &mut profile {
            // The key of a list's element ends with its value, after a NUL.
            if let Some(end) = change.name.find('\0') {
                change.name.truncate(end);
            }
        }
        Ok(Self {
            profile,
            packages: changes(from.packages()?, to.packages()?),
            files: changes(from.files(), to.files()),
        })
    }
}

fn changes<T: PartialEq>(
    mut from: BTreeMap<String, T>,
    mut to: BTreeMap<String, T>,
) -> Vec<Change<T>> {
    let names: BTreeSet<String> = from.keys().chain(to.keys()).cloned().collect();
    let compared = names.into_iter().map(|name| Change {
        from: from.remove(&name),
        to: to.remove(&name),
        name,
    });
    compared.filter(|change| change.from != change.to).collect()
}

/// Every field of the profile by its dotted name, so that a field added later is compared too.
fn settings(profile: &Profile) -> BTreeMap<String, String> {
    let mut settings = BTreeMap::new();
    let mut pending = vec![(String::new(), json!(profile))];
    while let Some((name, value)) = pending.pop() {
        match value {
            Value::Object(fields) => {
                for (key, value) in fields {
                    let dotted = if name.is_empty() {
                        key
                    } else {
                        format!("{name}.{key}")
                    };
                    pending.push((dotted, value));
                }
            }
            Value::Array(elements) if !ORDERED.contains(&name.as_str()) => {
                for element in elements {
                    settings.insert(format!("{name}\0{element}"), element.to_string());
                }
            }
            other => {
                settings.insert(name, other.to_string());
            }
        }
    }
    settings
}
