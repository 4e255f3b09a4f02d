//! The releases that a registry has of a package, and the integrity to pin one with.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::*;
use nodejs_semver::{Range, Version};
use serde::Deserialize;
use serde_json::Value;
use sha1::Sha1;

use crate::{
    fetch::{Fetcher, Integrity, Remote, hash},
    package_id::PackageId,
};

/// How many of a package's newest versions a message names.
const MAX_SUGGESTED: usize = 5;

#[derive(Deserialize)]
pub struct Releases {
    #[serde(skip)]
    name: String,
    #[serde(default, rename = "dist-tags")]
    tags: BTreeMap<String, String>,
    #[serde(default)]
    versions: BTreeMap<String, Value>,
}

impl Releases {
    pub fn fetch(name: &str, fetcher: &Fetcher) -> Result<Self> {
        let any_version = PackageId::new(name, "0")?;
        let packument = fetcher.registries()?.packument(&any_version);
        let releases: Self =
            packument.with_context(|| format!("cannot list the versions of {name}"))?;
        Ok(Self {
            name: name.to_owned(),
            ..releases
        })
    }

    pub fn has(&self, version: &str) -> bool {
        self.versions.contains_key(version)
    }

    /// What the registry says of a version: its `bin`, its `engines` and so on.
    pub fn fields(&self, version: &str) -> &Value {
        self.versions.get(version).unwrap_or(&Value::Null)
    }

    /// The version that `wanted` stands for: itself, that of a tag, or the newest within a range.
    pub fn choose(&self, wanted: &str) -> Result<String> {
        let exact = self.tags.get(wanted).map_or(wanted, String::as_str);
        if self.has(exact) {
            return Ok(exact.to_owned());
        }
        let mut newest_first = Vec::new();
        for text in self.versions.keys() {
            if let Ok(version) = Version::parse(text) {
                newest_first.push((version, text.as_str()));
            }
        }
        newest_first.sort();
        newest_first.reverse();
        // A mirror may have no tags, or lack the version that a tag names.
        let range = Range::parse(if wanted == "latest" { "*" } else { wanted });
        if let Ok(range) = range {
            for (version, text) in &newest_first {
                if range.satisfies(version) {
                    return Ok((*text).to_owned());
                }
            }
        }
        newest_first.truncate(MAX_SUGGESTED);
        let newest: Vec<&str> = newest_first.iter().map(|(_, text)| *text).collect();
        bail!(
            "the registry has no {}@{wanted}; its newest versions are {}",
            self.name,
            newest.join(", ")
        )
    }
}

/// The integrity to pin a download with. `listed` is what npm knows of it, which may be a SHA-1 or nothing.
///
/// Unless a registry states a strong one, this is the SHA-256 of the bytes that come now.
pub fn integrity(remote: &Remote, listed: &str, fetcher: &Fetcher) -> Result<Integrity> {
    let mut claims = listed.to_owned();
    if let Remote::Npm(id) = remote {
        let dist = fetcher.registries()?.dist(id);
        let dist = dist.with_context(|| format!("cannot look up {id}"))?;
        let stated = dist.integrity.unwrap_or_default();
        if let Ok(integrity) = stated.parse() {
            return Ok(integrity);
        }
        claims = format!("{claims} {stated}");
        if let Some(shasum) = dist.shasum {
            let digest = const_hex::decode(shasum)
                .with_context(|| format!("the registry's shasum of {id} is not hex"))?;
            claims = format!("{claims} sha1-{}", BASE64_STANDARD.encode(digest));
        }
    }
    let cached = fetcher.fetch_unpinned(remote)?;
    if let Some(claim) = claims.split(' ').find(|claim| claim.starts_with("sha1-")) {
        let found = format!(
            "sha1-{}",
            BASE64_STANDARD.encode(hash::<Sha1>(&cached.file)?)
        );
        ensure!(
            found == claim,
            "{remote} has the integrity {found}, but the registry lists {claim}"
        );
    }
    Ok(cached.integrity)
}

/// An integrity as npm's lock has it.
pub fn in_npm_form(integrity: Integrity) -> String {
    match integrity {
        Integrity::Sha256(digest) => format!("sha256-{}", BASE64_STANDARD.encode(digest.0)),
        Integrity::Sha512(_) => integrity.to_string(),
    }
}
