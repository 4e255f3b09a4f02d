//! Which release of Node meets the `engines` of an agent's packages.

use anyhow::{Context, Result};
use nodejs_semver::{Range, Version};
use serde_json::Value;

use super::lockfile::Lockfile;
use crate::{
    manifest::{Npm, node_releases},
    terminal,
};

/// The versions of Node that one package asks for.
pub struct Requirement {
    package: String,
    written: String,
    range: Range,
    /// Whether the manifest names the package itself. Its wish then counts for more than any other's.
    is_direct: bool,
}

impl Requirement {
    /// `None` if `engines` asks nothing of Node that can be read.
    pub fn new(package: &str, engines: &Value, is_direct: bool) -> Option<Self> {
        let written = engines["node"].as_str()?;
        Some(Self {
            package: package.to_owned(),
            written: written.to_owned(),
            range: Range::parse(written).ok()?,
            is_direct,
        })
    }

    pub fn all_in(lockfile: &Lockfile, npm: &Npm) -> Vec<Self> {
        let mut requirements = Vec::new();
        for (folder, package) in &lockfile.packages {
            let name = folder.strip_prefix("node_modules/").unwrap_or_default();
            let is_direct = npm.dependencies.contains_key(name);
            if let Ok(id) = package.id(folder)
                && let Some(requirement) = Self::new(&id.to_string(), &package.engines, is_direct)
            {
                requirements.push(requirement);
            }
        }
        requirements
    }
}

fn unmet<'a>(requirements: &'a [Requirement], release: &str) -> Vec<&'a Requirement> {
    let is_met = |range: &Range| Version::parse(release).is_ok_and(|node| range.satisfies(&node));
    requirements
        .iter()
        .filter(|requirement| !is_met(&requirement.range))
        .collect()
}

/// How badly a release misses, for comparing: the direct packages that ask for another, and then all that do.
pub fn misses(requirements: &[Requirement], release: &str) -> [usize; 2] {
    let unmet = unmet(requirements, release);
    let direct = unmet.iter().filter(|requirement| requirement.is_direct);
    [direct.count(), unmet.len()]
}

/// Of the releases that `pack` has pins for, the oldest that meets the requirements. If none does, the closest.
pub fn best_release(requirements: &[Requirement]) -> Result<String> {
    let mut releases: Vec<String> = node_releases()?.into_keys().collect();
    releases.sort_by_key(|release| Version::parse(release).ok());
    if releases
        .iter()
        .all(|release| misses(requirements, release) != [0, 0])
    {
        // A package that no release satisfies most often wants a newer one.
        releases.reverse();
    }
    let best = releases
        .into_iter()
        .min_by_key(|release| misses(requirements, release));
    best.context("no release of Node is known")
}

/// What to do about the packages that ask for another Node than `release`, if there are any.
pub fn advice(requirements: &[Requirement], release: &str) -> Option<String> {
    let mut lines = Vec::new();
    for requirement in unmet(requirements, release) {
        lines.push(format!(
            "{} asks for {}",
            requirement.package, requirement.written
        ));
    }
    if lines.is_empty() {
        return None;
    }
    Some(format!(
        "the pack gets Node {release}, since no release that `pack` has pins for meets every `engines`. If the \
         agent fails on it, remove `node` from the manifest and bring another as a [[source]]:{}",
        terminal::listed(&lines)
    ))
}
