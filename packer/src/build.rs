//! Builds one pack: assembles it, compares it with its pin, and publishes it.

use std::io::{self, BufWriter, Write};

use acpack_format::{
    Closure, Description, Digest, PackRef, Profile, Store, StoredPack, Target, stored,
};
use anyhow::{Result, bail};

use crate::{
    assemble::{Assembly, Purpose, assemble},
    fetch::Fetcher,
    lock::summary,
    provider::Provider,
    terminal,
};

const WRITE_BYTES: usize = 1 << 20;

pub struct Built {
    pub pack: StoredPack,
    pub closure: Closure,
    /// Whether the store held it already, so that it was only verified.
    pub reused: bool,
}

pub fn build(
    provider: &Provider,
    target: Target,
    store: &Store,
    fetcher: &Fetcher,
) -> Result<Built> {
    let Provider {
        catalog,
        name,
        manifest,
        ..
    } = provider;
    provider.require_target(target)?;
    let address = catalog.resolve(&PackRef::Provider(name.clone()), target)?;
    let pin = &catalog.pins(name)?.targets[&target];
    let description = provider.describe(target, pin.closure);
    if description.address() != address {
        let changed = if description.profile == pin.profile {
            "version or name"
        } else {
            "profile"
        };
        bail!(
            "the lock is stale: the {changed} is not the pinned one; run: {}",
            provider.lock_command()
        );
    }
    // A build that finds its pack stored makes no working folder, and so would not sweep.
    store.sweep();
    fetcher.cache.sweep();
    let stored = match verified_in_store(store, address) {
        Some(built) if is_as_locked(provider, target)? => return Ok(built),
        stored => stored,
    };

    let assembly = assemble(provider, target, Purpose::Build, fetcher)?;
    let found = assembly.closure.digest();
    if found != pin.closure {
        let differences = match summary::read(provider.file_provider())?.get(&target) {
            Some(locked) if !locked.digests.is_empty() => {
                summary::differences(&locked.digests, &summary::digests(&assembly.closure))
            }
            _ => Vec::new(),
        };
        bail!(
            "the files do not match the pin: their closure is {found}, not {}{}\n\
             Nothing was published. If the change is meant, run: {}",
            pin.closure,
            terminal::listed(&differences),
            provider.lock_command()
        );
    }
    if let Some(built) = stored {
        return Ok(built);
    }
    let pack = publish(&assembly, &description, &manifest.profile(target), store)?;
    Ok(Built {
        pack,
        closure: assembly.closure,
        reused: false,
    })
}

/// The stored pack, unless it is absent or damaged.
fn verified_in_store(store: &Store, address: Digest) -> Option<Built> {
    let pack = store.open(address).ok()?;
    let closure = pack.verify().ok()?;
    Some(Built {
        pack,
        closure,
        reused: true,
    })
}

/// Whether the inputs are surely those that were locked. A local source may have changed, unless it is gone.
fn is_as_locked(provider: &Provider, target: Target) -> Result<bool> {
    if !summary::is_current(provider, target)? {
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

fn publish(
    assembly: &Assembly,
    description: &Description,
    profile: &Profile,
    store: &Store,
) -> Result<StoredPack> {
    let Assembly {
        closure,
        tree,
        spool,
    } = assembly;
    let hints: Vec<_> = tree
        .blobs()
        .flat_map(|blob| blob.hashed.hints.iter().copied())
        .collect();
    let windows: Vec<_> = tree
        .blobs()
        .map(|blob| spool.window(blob))
        .collect::<Result<_>>()?;
    let staged = store.stage()?;
    staged.write_metadata(description, profile, closure, &hints)?;
    staged.write_part(stored::CONTENTS, |file| {
        let mut contents = BufWriter::with_capacity(WRITE_BYTES, file);
        for mut window in windows {
            io::copy(&mut window, &mut contents)?;
        }
        contents.flush()
    })?;
    Ok(staged.publish(description.address())?)
}
