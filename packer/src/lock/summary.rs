//! `files.toml`: enough about a closure to say what has changed in it. It decides nothing; the pins do.
//!
//! Each npm package is one line, since its integrity already fixes its files. Every other file is a line of its own.

use std::collections::{BTreeMap, BTreeSet};

use acpack_format::{Closure, Digest, Entry, Target};
use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::{package_id::package_folder, provider::Provider};

pub const FILE: &str = "files.toml";

/// A short digest for each file, and for each package by its folder with a final `/`.
pub type Parts = BTreeMap<String, String>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Summary {
    /// See [`recipe`].
    pub recipe: String,
    pub parts: Parts,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Written {
    recipes: BTreeMap<Target, String>,
    /// What every locked target has.
    common: Parts,
    only: BTreeMap<Target, Parts>,
}

pub fn read(provider: &Provider) -> Result<BTreeMap<Target, Summary>> {
    let mut written = match provider.lock_text(FILE)? {
        Some(text) => text.toml()?,
        None => Written::default(),
    };
    let mut summaries = BTreeMap::new();
    for (target, recipe) in written.recipes {
        let mut parts = written.common.clone();
        parts.extend(written.only.remove(&target).unwrap_or_default());
        summaries.insert(target, Summary { recipe, parts });
    }
    Ok(summaries)
}

pub fn to_toml(summaries: &BTreeMap<Target, Summary>) -> Result<String> {
    let mut written = Written::default();
    for (&target, Summary { recipe, parts }) in summaries {
        written.recipes.insert(target, recipe.clone());
        for (path, digest) in parts {
            let shared = summaries
                .values()
                .all(|other| other.parts.get(path) == Some(digest));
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

pub fn parts(closure: &Closure) -> Parts {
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
    let maker = provider.maker();
    let manifest = &provider.maker().manifest;
    let owned: Vec<_> = maker
        .owned_files()?
        .into_iter()
        .map(|(path, bytes)| (path, Digest::of(&bytes)))
        .collect();
    let sources: Vec<_> = manifest.sources(target).collect();
    // Locks hold the digest of these tuples as JSON arrays, so their shape must not change.
    let changes = (
        &manifest.exclude,
        &manifest.executable,
        &manifest.patches,
        manifest.profile(target).command,
    );
    let npm = (&manifest.npm, maker.required_npm_lock()?);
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

/// One line for each part that differs.
pub fn differences(locked: &Parts, found: &Parts) -> Vec<String> {
    let paths: BTreeSet<&String> = locked.keys().chain(found.keys()).collect();
    let describe = |path: &String| match (locked.get(path), found.get(path)) {
        (None, _) => Some(format!("added: {path}")),
        (_, None) => Some(format!("missing: {path}")),
        (before, after) => (before != after).then(|| format!("changed: {path}")),
    };
    paths.into_iter().filter_map(describe).collect()
}

fn short_digest(value: &impl Serialize) -> String {
    let json = serde_json::to_vec(value).expect("it is plain data");
    const_hex::encode(&Digest::of(&json).0[..8])
}
