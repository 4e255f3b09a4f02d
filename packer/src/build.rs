//! Builds one pack: assembles it, compares it with its pin, and publishes it.

use std::io::{self, BufWriter, Read, Write};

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
    let profile = manifest.profile(target);
    let stored = verified_in_store(store, address);
    if summary::is_as_locked(provider, target)? {
        if let Some(built) = stored {
            return Ok(built);
        }
        if let Some(built) = from_stored_files(&description, &profile, store) {
            return Ok(built);
        }
    }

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
    let pack = publish(&assembly, &description, &profile, store)?;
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

/// Makes the pack from a stored one that has the same files under another name or profile, if there is a whole one.
fn from_stored_files(description: &Description, profile: &Profile, store: &Store) -> Option<Built> {
    for address in store.addresses().ok()? {
        if let Ok(other) = store.open(address)
            && other.description.closure == description.closure
            && let Ok(built) = republish(&other, description, profile, store)
        {
            return Some(built);
        }
    }
    None
}

/// Publishing verifies the copy, so no byte of `other` is believed.
fn republish(
    other: &StoredPack,
    description: &Description,
    profile: &Profile,
    store: &Store,
) -> Result<Built> {
    // This checks the sizes of the parts, before any is copied.
    let parts = other.begin()?;
    let closure = parts.closure().clone();
    let staged = store.stage()?;
    staged.write_metadata(description, profile, &closure, parts.hints())?;
    staged.write_part(stored::CONTENTS, |file| {
        io::copy(&mut other.contents().take(closure.total_bytes()), file).map(drop)
    })?;
    Ok(Built {
        pack: staged.publish(description.address())?,
        closure,
        reused: false,
    })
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
