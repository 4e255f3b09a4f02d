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

impl Diff {
    pub fn between(from: (&StoredPack, &Closure), to: (&StoredPack, &Closure)) -> Result<Self> {
        let packages = |(pack, closure)| -> Result<BTreeMap<String, String>> {
            let found = inventory::packages(pack, closure)?.into_iter();
            Ok(found
                .map(|(folder, package)| (folder, format!("{}@{}", package.name, package.version)))
                .collect())
        };
        let files = |closure: &Closure| {
            closure
                .entries()
                .iter()
                .map(|entry| (entry.path().to_string(), entry.clone()))
                .collect()
        };
        let mut profile = changes(settings(&from.0.profile), settings(&to.0.profile));
        // A list's element was keyed by its own value as well.
        profile.iter_mut().for_each(|change| {
            change
                .name
                .truncate(change.name.find('\0').unwrap_or(usize::MAX))
        });
        Ok(Self {
            profile,
            packages: changes(packages(from)?, packages(to)?),
            files: changes(files(from.1), files(to.1)),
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
    let (mut settings, mut ahead) = (BTreeMap::new(), vec![(String::new(), json!(profile))]);
    while let Some((name, value)) = ahead.pop() {
        match value {
            Value::Object(fields) => {
                let dotted = |key| {
                    if name.is_empty() {
                        key
                    } else {
                        format!("{name}.{key}")
                    }
                };
                ahead.extend(fields.into_iter().map(|(key, value)| (dotted(key), value)));
            }
            Value::Array(elements) if !ORDERED.contains(&name.as_str()) => {
                settings.extend(
                    elements
                        .iter()
                        .map(|element| (format!("{name}\0{element}"), element.to_string())),
                );
            }
            other => drop(settings.insert(name, other.to_string())),
        }
    }
    settings
}
