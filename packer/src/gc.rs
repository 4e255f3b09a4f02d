//! Finds what a catalog has no use for, and the shared snapshots that no launch is using.
//!
//! Removal from the store and the cache needs no lock. A launch holds its pack's files open, a pack leaves the store in one rename, a build
//! holds each download open while it reads it, and a working folder is locked by its owner.

use std::path::{Path, PathBuf};

use acpack_format::{
    Catalog, Description, Digest, Name, Store, scratch,
    session::{self, Record},
    shared,
};
use anyhow::{Context, Result};
use serde::Serialize;
use walkdir::WalkDir;

use crate::{
    catalog_check::require_sound_pins,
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

#[derive(Serialize)]
pub struct IdleSnapshot {
    pub address: Digest,
    pub bytes: u64,
}

impl Garbage {
    /// Any doubt about the catalog is an error, since it could make a pinned pack look like garbage.
    pub fn find(catalog: &Catalog, store: &Store, cache: &Cache, keep: &[Digest]) -> Result<Self> {
        // The store and the cache are listed before the catalog is read, so a pack that is locked and built
        // meanwhile is never taken for garbage.
        let mut addresses = store.addresses()?;
        let mut paths = cache.entries()?;
        require_sound_pins(catalog)?;
        // The default store serves the built-in catalog too.
        let needed = [pinned(catalog)?, pinned(&Catalog::BuiltIn)?, keep.to_vec()].concat();
        addresses.retain(|address| !needed.contains(address));
        for name in catalog.providers()? {
            let needed = downloads(catalog, &name)
                .with_context(|| format!("cannot tell what {name} needs"))?;
            for download in needed {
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
        for pack in &self.packs {
            store.remove(pack.address)?;
        }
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
    let mut addresses = Vec::new();
    for name in catalog.providers()? {
        let pins = catalog.pins(&name)?;
        addresses.extend(pins.targets.values().map(|pin| pin.address));
    }
    Ok(addresses)
}

/// The packs that kept sessions are bound to. After an upgrade, no catalog may be able to build them again.
pub fn in_sessions(state: &Path) -> Result<Vec<Digest>> {
    let mut addresses = Vec::new();
    for folder in session::folders(state)? {
        match Record::read(&folder) {
            Ok(record) => addresses.push(record.address),
            // This is a stray file, or a session that has just been removed.
            Err(_) if !folder.is_dir() => {}
            Err(cause) => {
                return Err(cause).with_context(|| format!("mend or remove {}", folder.display()));
            }
        }
    }
    Ok(addresses)
}

/// The shared snapshots that no launch is using. Unless this is a dry run, each is removed as it is found, under the
/// lock that makes a new launch wait.
pub fn collect_snapshots(state: &Path, dry_run: bool) -> Result<Vec<IdleSnapshot>> {
    let addresses = shared::addresses(state)
        .with_context(|| format!("cannot list the snapshots in {}", state.display()))?;
    let mut idle = Vec::new();
    for address in addresses {
        let folder = shared::folder(state, address);
        let failure = || format!("cannot remove {}", folder.display());
        let bytes = size(&folder);
        let Some(_lock) = scratch::claim(&folder).with_context(failure)? else {
            continue;
        };
        if !dry_run {
            scratch::remove_tree(&folder).with_context(failure)?;
        }
        idle.push(IdleSnapshot { address, bytes });
    }
    Ok(idle)
}

/// All that a build of this provider fetches, for any target.
fn downloads(catalog: &Catalog, name: &Name) -> Result<Vec<Download>> {
    if !catalog.has_manifest(name)? {
        return Ok(Vec::new());
    }
    let provider = Provider::load(catalog, name)?;
    let manifest = &provider.manifest;
    let lockfile = provider.npm_lock()?;
    let mut downloads = Vec::new();
    for target in provider.all_targets()? {
        let sources = manifest.sources(target);
        downloads.extend(sources.filter_map(|source| source.download()));
        if let Some(lockfile) = &lockfile
            && let Some(npm) = &manifest.npm
        {
            let installs = lockfile.installs(npm, target)?.into_iter();
            downloads.extend(installs.filter_map(|install| install.download));
        }
    }
    Ok(downloads)
}

/// The bytes of all the files at or beneath `path`, as far as they can be read.
fn size(path: &Path) -> u64 {
    let walk = WalkDir::new(path).follow_root_links(false);
    let mut bytes = 0;
    for entry in walk.into_iter().flatten() {
        if let Ok(metadata) = entry.metadata()
            && metadata.is_file()
        {
            bytes += metadata.len();
        }
    }
    bytes
}
