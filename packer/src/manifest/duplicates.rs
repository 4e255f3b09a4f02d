//! An entry that a list has twice is often a slip for another, which is then missing.

use std::{
    collections::HashSet,
    path::{Component, Path, PathBuf},
};

use anyhow::Result;
use serde_json::Value;
use toml::de::{DeTable, DeValue};

use crate::text_file::Text;

/// `read` is the manifest as it was understood, in which each entry has one spelling. `text` gives the lines.
pub fn refuse(text: &Text, read: &Value) -> Result<()> {
    let document = DeTable::parse(&text.content)?;
    check_table(text, document.get_ref(), read)
}

fn check_table(text: &Text, written: &DeTable, read: &Value) -> Result<()> {
    for (key, value) in written {
        let key: &str = key.get_ref();
        check_value(text, key, value.get_ref(), &read[key])?;
    }
    Ok(())
}

fn check_value(text: &Text, key: &str, written: &DeValue, read: &Value) -> Result<()> {
    match written {
        DeValue::Table(table) => check_table(text, table, read),
        // A command's arguments may repeat.
        DeValue::Array(entries) if key != "args" => {
            let mut seen = HashSet::new();
            for (index, entry) in entries.iter().enumerate() {
                let identity = identity(key, &read[index]);
                if !seen.insert(identity.clone()) {
                    let message =
                        format!("`{key}` has {identity:.200} twice; correct one, or keep only one");
                    return Err(text.mistake_at(entry.span().start, message));
                }
                check_value(text, key, entry.get_ref(), &read[index])?;
            }
            Ok(())
        }
        _ => Ok(()),
    }
}

/// What makes an entry of the list `key` the same as another.
fn identity(key: &str, entry: &Value) -> String {
    match key {
        "refuse" => {
            let names = Path::new(entry["path"].as_str().unwrap_or_default()).components();
            let path: PathBuf = names.filter(|&name| name != Component::CurDir).collect();
            format!("{path:?}")
        }
        "other_headers" => entry.to_string().to_ascii_lowercase(),
        _ => entry.to_string(),
    }
}
