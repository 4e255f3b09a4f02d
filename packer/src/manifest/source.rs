//! A `[[source]]`: an archive, a file or a folder, and where its files go in the pack.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use acpack_format::{Digest, PackPath, Target};
use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::globs::Globs;
use crate::{
    fetch::{Download, Integrity, Remote, http},
    package_id::PackageId,
};

/// An archive, a file or a folder. It has exactly one of `urls`, `npm`, `path` and `within`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Source {
    /// Its name in messages, in the SBOM and in another source's `within`.
    pub name: String,
    /// Its version in the SBOM, if that is not the pack's.
    pub version: Option<String>,
    /// The targets that get it. Without this, all do.
    pub targets: Option<Vec<Target>>,
    /// Where to download it. Mirrors are tried in order.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub urls: Vec<Url>,
    /// The tarball of one npm package, `NAME@VERSION`, without its dependencies.
    #[schemars(with = "Option<String>")]
    pub npm: Option<PackageId>,
    /// A local folder or archive: absolute, or relative to the manifest's folder.
    pub path: Option<PathBuf>,
    /// A member of an earlier source.
    pub within: Option<Within>,
    /// `sha256:<hex>` or `sha512-<base64>`. A download must have it.
    #[schemars(with = "Option<String>")]
    pub integrity: Option<Integrity>,
    /// Take the bytes as one file of this name, and do not unpack them.
    pub file: Option<PackPath>,
    /// With `file`: the bytes are gzip, zstd or bzip2, and the file is what they expand to.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub decompress: bool,
    /// How many leading folders to drop from each path of an archive. The default is 1 for `npm`, else 0.
    pub strip: Option<usize>,
    /// Take only the paths that match one of these patterns.
    #[schemars(with = "Option<Vec<String>>")]
    pub only: Option<Globs>,
    /// Take only these files, which must be as declared. `pack lock` then needs no download.
    #[serde(default)]
    pub files: BTreeMap<PackPath, Declared>,
    /// The folder of the pack that receives the files. The default is its top.
    pub into: Option<PackPath>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Within {
    /// The name of an earlier source.
    pub source: String,
    /// A file of that source, after its `strip`. It need not be one that the pack gets.
    pub member: PackPath,
    /// Where in the member the bytes start.
    #[serde(default)]
    pub offset: u64,
    /// How many bytes to take. The default is all the rest.
    pub length: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Declared {
    pub digest: Digest,
    pub size: u64,
    #[serde(default)]
    pub executable: bool,
}

impl Source {
    pub fn is_for(&self, target: Target) -> bool {
        self.targets
            .as_ref()
            .is_none_or(|targets| targets.contains(&target))
    }

    pub fn download(&self) -> Option<Download> {
        let remote = match &self.npm {
            Some(id) => Remote::Npm(id.clone()),
            None if self.urls.is_empty() => return None,
            None => Remote::Urls(self.urls.clone()),
        };
        Some(Download {
            remote,
            integrity: self.integrity?,
        })
    }

    /// How many leading folders are dropped from each of its paths.
    pub fn leading_folders(&self) -> usize {
        let default = if self.npm.is_some() { 1 } else { 0 };
        self.strip.unwrap_or(default)
    }

    pub fn takes(&self, path: &PackPath) -> bool {
        (self.files.is_empty() || self.files.contains_key(path))
            && self.only.as_ref().is_none_or(|only| only.matches(path))
    }

    /// Where a path of the source lies in the pack.
    pub fn place(&self, path: &PackPath) -> Result<PackPath> {
        match &self.into {
            Some(into) => Ok(format!("{into}/{path}").parse()?),
            None => Ok(path.clone()),
        }
    }

    /// As [`Self::place`], for a path that may not be valid in a pack.
    pub fn place_unchecked(&self, path: &Path) -> PathBuf {
        match &self.into {
            Some(into) => Path::new(into.as_str()).join(path),
            None => path.to_owned(),
        }
    }

    /// Checks what the types cannot. `earlier` are the sources above this one.
    pub(super) fn check(&self, earlier: &[&Self], targets: &[Target]) -> Result<()> {
        let origins = [
            !self.urls.is_empty(),
            self.npm.is_some(),
            self.path.is_some(),
            self.within.is_some(),
        ];
        ensure!(
            origins.iter().filter(|&&given| given).count() == 1,
            "give exactly one of urls, npm, path and within"
        );
        ensure!(
            self.urls.iter().all(http::is_web),
            "a URL must start with https:// or http://; for a local file, use path"
        );
        ensure!(
            self.integrity.is_some() || self.path.is_some() || self.within.is_some(),
            "a download needs a pin: add integrity = \"sha256:<hex>\", or npm's \"sha512-<base64>\""
        );
        ensure!(
            self.file.is_some() || !self.decompress,
            "decompress goes with file; an archive needs neither"
        );
        ensure!(
            self.only.is_none() || self.files.is_empty(),
            "give only or files, not both"
        );
        for &target in targets.iter().filter(|&&target| self.is_for(target)) {
            let is_earlier = |name: &str| {
                earlier
                    .iter()
                    .any(|other| other.name == name && other.is_for(target))
            };
            ensure!(
                !is_earlier(&self.name),
                "{target} already has a source of this name; rename one, or set targets"
            );
            if let Some(Within { source, .. }) = &self.within {
                ensure!(
                    is_earlier(source),
                    "no source above this one is named {source:?} for {target}; move it up"
                );
            }
        }
        Ok(())
    }
}
