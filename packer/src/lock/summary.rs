//! `files.toml`: enough about a closure to say what has changed in it. It decides nothing; the pins do.
//!
//! Each npm package is one line, since its integrity already fixes its files. Every other file is a line of its own.

use std::collections::{BTreeMap, BTreeSet};

use acpack_format::{Closure, Digest, Entry, Target};
use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{package_id::package_folder, provider::Provider};

pub const FILE: &str = "files.toml";

/// A short digest for each file, and for each package by its folder with a final `/`.
pub type Digests = BTreeMap<String, String>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Summary {
    /// See [`recipe`].
    pub recipe: String,
    pub digests: Digests,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Written {
    recipes: BTreeMap<Target, String>,
    /// What every locked target has.
    common: Digests,
    only: BTreeMap<Target, Digests>,
}

pub fn read(provider: &Provider) -> Result<BTreeMap<Target, Summary>> {
    let mut written = match provider.lock_text(FILE)? {
        Some(text) => text.toml()?,
        None => Written::default(),
    };
    let mut summaries = BTreeMap::new();
    for (target, recipe) in written.recipes {
        let mut digests = written.common.clone();
        digests.extend(written.only.remove(&target).unwrap_or_default());
        summaries.insert(target, Summary { recipe, digests });
    }
    Ok(summaries)
}

pub fn to_toml(summaries: &BTreeMap<Target, Summary>) -> Result<String> {
    let mut written = Written::default();
    for (&target, Summary { recipe, digests }) in summaries {
        written.recipes.insert(target, recipe.clone());
        for (path, digest) in digests {
            let shared = summaries
                .values()
                .all(|other| other.digests.get(path) == Some(digest));
            let table = if shared {
                &mut written.common
            } else {
                written.only.entry(target).or_default()
            };
            table.insert(path.clone(), digest.clone());
        }
    }
    Ok(toml::to_string(&written)?)
}

pub fn digests(closure: &Closure) -> Digests {
    let mut groups: BTreeMap<String, Vec<&Entry>> = BTreeMap::new();
    for entry in closure.entries() {
        let path = entry.path().as_str();
        let name = match package_folder(path) {
            Some(folder) => format!("{folder}/"),
            None => path.to_owned(),
        };
        groups.entry(name).or_default().push(entry);
    }
    groups
        .into_iter()
        .map(|(name, entries)| (name, short_digest(&entries)))
        .collect()
}

/// A digest of all in the catalog that makes a target's files. While it holds, a stored pack needs no rebuilding.
pub fn recipe(provider: &Provider, target: Target) -> Result<String> {
    let file_provider = provider.file_provider();
    let manifest = &file_provider.manifest;
    let owned: Vec<_> = file_provider
        .owned_files()?
        .into_iter()
        .map(|(path, bytes)| (path, Digest::of(&bytes)))
        .collect();
    let sources: Vec<_> = manifest.sources(target).collect();
    // Each command is made executable, so each is an input.
    let profile = manifest.profile(target);
    let mut commands = profile.commands();
    commands.dedup();
    // Locks hold the digest of these tuples as JSON arrays, with a lone command as a string. That must not change.
    let commands = match commands.as_slice() {
        [only] => json!(only),
        several => json!(several),
    };
    let changes = (
        &manifest.exclude,
        &manifest.executable,
        &manifest.patches,
        commands,
    );
    let npm = (&manifest.npm, file_provider.required_npm_lock()?);
    Ok(short_digest(&(
        sources,
        npm,
        owned,
        changes,
        manifest.published.get(&target),
    )))
}

/// Whether the [`recipe`] is the one that was locked.
pub fn is_current(provider: &Provider, target: Target) -> Result<bool> {
    let recipe = recipe(provider, target)?;
    Ok(read(provider)?
        .get(&target)
        .is_some_and(|locked| locked.recipe == recipe))
}

/// Whether the inputs are surely those that were locked. A local source may have changed, unless it is gone.
pub fn is_as_locked(provider: &Provider, target: Target) -> Result<bool> {
    if !is_current(provider, target)? {
        return Ok(false);
    }
    let file_provider = provider.file_provider();
    for source in file_provider.manifest.sources(target) {
        if let Some(path) = &source.path
            && let Ok(path) = file_provider.local_path(path)
            && path.exists()
        {
            return Ok(false);
        }
    }
    Ok(true)
}

/// One line for each file or package that differs.
pub fn differences(locked: &Digests, found: &Digests) -> Vec<String> {
    let paths: BTreeSet<&String> = locked.keys().chain(found.keys()).collect();
    let mut lines = Vec::new();
    for path in paths {
        match (locked.get(path), found.get(path)) {
            (None, _) => lines.push(format!("added: {path}")),
            (_, None) => lines.push(format!("missing: {path}")),
            (before, after) if before != after => lines.push(format!("changed: {path}")),
            _ => {}
        }
    }
    lines
}

fn short_digest(value: &impl Serialize) -> String {
    let json = serde_json::to_vec(value).expect("it is plain data");
    const_hex::encode(&Digest::of(&json).0[..8])
}
