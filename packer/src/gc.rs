//! Finds what a catalog has no use for.
//!
//! Removal needs no lock. A launch holds its pack's files open, a pack leaves the store in one rename, a build
//! holds each download open while it reads it, and a working folder is locked by its owner.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
};

use acpack_format::{
    Catalog, Description, Digest, Name, Store, scratch,
    session::{self, Record},
};
use anyhow::{Context, Result};
use serde::Serialize;
use walkdir::WalkDir;

use crate::{
    fetch::{Cache, Download},
    provider::Provider,
};

#[derive(Serialize)]
pub struct Garbage {
    pub packs: Vec<Pack>,
    pub downloads: Vec<Stale>,
}

#[derive(Serialize)]
pub struct Pack {
    pub address: Digest,
    /// `None` if the pack is damaged.
    #[serde(flatten)]
    pub description: Option<Description>,
    pub bytes: u64,
}

#[derive(Serialize)]
pub struct Stale {
    pub path: PathBuf,
    pub bytes: u64,
}

impl Garbage {
    /// Any doubt about the catalog is an error, since it could make a pinned pack look like garbage.
    pub fn find(catalog: &Catalog, store: &Store, cache: &Cache, keep: &[Digest]) -> Result<Self> {
        // Listed before the catalog is read, so that what is locked and built meanwhile is not on the list.
        let (mut addresses, mut paths) = (store.addresses()?, entries(&cache.downloads())?);
        // The default store serves the built-in catalog too.
        let needed = [pinned(catalog)?, pinned(&Catalog::BuiltIn)?, keep.to_vec()].concat();
        addresses.retain(|address| !needed.contains(address));
        for name in catalog.providers()? {
            for download in downloads(catalog, &name)
                .with_context(|| format!("cannot tell what {name} needs"))?
            {
                paths.remove(&cache.path(&download.integrity));
            }
        }
        let packs = addresses.into_iter().map(|address| Pack {
            address,
            description: store.open(address).ok().map(|pack| pack.description),
            bytes: size(&store.folder(address)),
        });
        let downloads = paths.into_iter().map(|path| Stale {
            bytes: size(&path),
            path,
        });
        Ok(Self {
            packs: packs.collect(),
            downloads: downloads.collect(),
        })
    }

    /// Removes it, and what dead processes left half-written.
    pub fn remove(&self, store: &Store, cache: &Cache) -> Result<()> {
        self.packs
            .iter()
            .try_for_each(|pack| store.remove(pack.address))?;
        for Stale { path, .. } in &self.downloads {
            scratch::remove_tree(path)
                .with_context(|| format!("cannot remove {}", path.display()))?;
        }
        store.sweep();
        cache.sweep();
        Ok(())
    }
}

fn pinned(catalog: &Catalog) -> Result<Vec<Digest>> {
    let pins = catalog
        .providers()?
        .iter()
        .map(|name| catalog.pins(name))
        .collect::<Result<Vec<_>, _>>()?;
    Ok(pins
        .iter()
        .flat_map(|pins| pins.targets.values())
        .map(|pin| pin.address)
        .collect())
}

/// The packs that kept sessions are bound to. After an upgrade, no catalog may be able to build them again.
pub fn in_sessions(state: &Path) -> Result<Vec<Digest>> {
    let bound =
        session::folders(state)?
            .into_iter()
            .filter_map(|folder| match Record::read(&folder) {
                // A stray file, or a session that has just been removed.
                Err(_) if !folder.is_dir() => None,
                record => Some(
                    record
                        .map(|record| record.address)
                        .with_context(|| format!("mend or remove {}", folder.display())),
                ),
            });
    bound.collect()
}

/// All that a build of this provider fetches, for any target.
fn downloads(catalog: &Catalog, name: &Name) -> Result<Vec<Download>> {
    if catalog.read(&Catalog::manifest_path(name))?.is_none() {
        return Ok(Vec::new());
    }
    let provider = Provider::load(catalog, name)?;
    let (manifest, lockfile, mut downloads) =
        (&provider.manifest, provider.npm_lock()?, Vec::new());
    for &target in &manifest.targets {
        downloads.extend(
            manifest
                .sources(target)
                .filter_map(|source| source.download()),
        );
        if let Some((lockfile, npm)) = lockfile.as_ref().zip(manifest.npm.as_ref()) {
            downloads.extend(
                lockfile
                    .installs(npm, target)?
                    .into_iter()
                    .filter_map(|install| install.download),
            );
        }
    }
    Ok(downloads)
}

/// The cache's own entries. `ACPACK_CACHE` may name a folder that has other files in `downloads`.
fn entries(folder: &Path) -> Result<BTreeSet<PathBuf>> {
    let is_entry = |name: &str| {
        let hex = name
            .strip_prefix("sha256-")
            .or(name.strip_prefix("sha512-"));
        hex.is_some_and(|hex| [64, 128].contains(&hex.len()) && const_hex::check_raw(hex))
    };
    let listed: Vec<_> = match fs::read_dir(folder).and_then(Iterator::collect) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Vec::new(),
        listed => listed.with_context(|| format!("cannot read {}", folder.display()))?,
    };
    Ok(listed
        .iter()
        .filter(|entry| entry.file_name().to_str().is_some_and(is_entry))
        .map(fs::DirEntry::path)
        .collect())
}

fn size(path: &Path) -> u64 {
    let found = WalkDir::new(path)
        .follow_root_links(false)
        .into_iter()
        .flatten()
        .flat_map(|entry| entry.metadata());
    found
        .filter(fs::Metadata::is_file)
        .map(|file| file.len())
        .sum()
}
