//! The lock: what `pack lock` writes into `closures/NAME`.

pub mod label;
mod replace;
pub mod summary;
pub mod unpinned;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use acpack_format::{Description, Digest, PackPath, Pin, Pins, Target, catalog::CatalogError};
use anyhow::{Context, Result, bail};

pub use self::replace::replace_file;
use self::summary::{Digests, Summary};
use crate::{
    assemble::{Purpose, assemble},
    fetch::Fetcher,
    npm::resolve,
    provider::{PACKAGE_JSON, PACKAGE_LOCK, Provider},
    terminal,
};

const PINS: &str = "pins.toml";
const HEADER: &str = "# Written by `pack lock`. Do not edit.\n\n";

/// A provider's lock, held in memory until it is written.
#[derive(Default)]
pub struct Lock {
    pub pins: Pins,
    pub summaries: BTreeMap<Target, Summary>,
}

impl Lock {
    pub fn read(provider: &Provider) -> Result<Self> {
        let pins = provider.catalog.pins(&provider.name).map_err(Into::into);
        Ok(Self {
            pins: empty_if_damaged(pins)?,
            summaries: empty_if_damaged(summary::read(provider))?,
        })
    }

    /// The targets to lock when none is named: those that are pinned already, or else all.
    pub fn usual_targets(&self, provider: &Provider) -> Vec<Target> {
        let mut targets = provider.manifest.supported.all(&self.pins);
        let is_pinned = |target: &Target| self.pins.targets.contains_key(target);
        if targets.iter().any(is_pinned) {
            targets.retain(is_pinned);
        }
        targets.sort();
        targets.dedup();
        targets
    }

    /// Brings the pins of `targets` up to date. After a change to the profile alone, no source is fetched.
    pub fn update(
        &mut self,
        provider: &Provider,
        targets: &[Target],
        fetcher: &Fetcher,
    ) -> Result<()> {
        // With no change to account for, every target is measured, since locking again is how a wrong pin is mended.
        let has_new_profile = self
            .pins
            .targets
            .iter()
            .any(|(&target, pin)| provider.manifest.profile(target).digest() != pin.profile);
        for &target in targets {
            if has_new_profile && let Some(closure) = self.unchanged_closure(provider, target)? {
                self.pins
                    .targets
                    .insert(target, pin(provider, target, closure));
            } else {
                self.measure(provider, target, fetcher)?;
            }
        }
        Ok(())
    }

    /// The pinned closure, if nothing that makes the target's files has changed since it was measured.
    fn unchanged_closure(&self, provider: &Provider, target: Target) -> Result<Option<Digest>> {
        provider.require_target(target)?;
        let Some(pinned) = self.pins.targets.get(&target) else {
            return Ok(None);
        };
        // The recipe covers only the commands of the provider that has the files. Any other must be looked for.
        let covered = provider.file_provider().manifest.profile(target);
        let profile = provider.manifest.profile(target);
        let is_covered = |command: &&PackPath| covered.commands().contains(command);
        let is_unchanged =
            profile.commands().iter().all(is_covered) && summary::is_as_locked(provider, target)?;
        Ok(is_unchanged.then_some(pinned.closure))
    }

    /// Pins `target` from its sources.
    pub fn measure(
        &mut self,
        provider: &Provider,
        target: Target,
        fetcher: &Fetcher,
    ) -> Result<()> {
        let (pin, summary) = measure(provider, target, fetcher)
            .with_context(|| format!("cannot lock {} for {target}", provider.name))?;
        self.pins.targets.insert(target, pin);
        self.summaries.insert(target, summary);
        Ok(())
    }

    /// Writes the lock into the catalog at `root`, without the targets that the manifest no longer has.
    pub fn write(mut self, root: &Path, provider: &Provider) -> Result<Pins> {
        let pins = &mut self.pins.targets;
        pins.retain(|&target, _| provider.manifest.supported.contains(target));
        self.summaries.retain(|target, _| pins.contains_key(target));

        let mut files = Vec::new();
        if let Some(lockfile) = &provider.resolved
            && let Some(npm) = &provider.manifest.npm
        {
            files.push((PACKAGE_LOCK, lockfile.clone()));
            files.push((PACKAGE_JSON, format!("{:#}\n", resolve::package_json(npm))));
        }
        files.push((PINS, format!("{HEADER}{}", toml::to_string(&self.pins)?)));
        // The summary is written last, because it tells a build that the pins are current.
        let summary = summary::to_toml(&self.summaries)?;
        files.push((summary::FILE, format!("{HEADER}{summary}")));
        for (file, text) in files {
            let path = root.join(provider.lock_path(file));
            replace_file(root, &provider.name, &path, text.as_bytes())?;
        }
        Ok(self.pins)
    }
}

/// Has npm resolve the manifest's dependencies, unless the catalog's npm lock was resolved from just those.
pub fn resolve_packages(provider: &mut Provider, fetcher: &Fetcher) -> Result<()> {
    if provider.npm_lock()?.is_none()
        && let Some(npm) = &provider.manifest.npm
    {
        let previous = provider.lock_text(PACKAGE_LOCK)?;
        let previous = previous.as_ref().map(|text| text.content.as_bytes());
        let lockfile = resolve::resolve(&resolve::package_json(npm), previous, fetcher)?;
        provider.resolved = Some(lockfile);
    }
    Ok(())
}

/// Locking again is how a damaged lock is mended, so it counts as empty. A lock that cannot be read may be
/// whole, so that stays an error.
fn empty_if_damaged<T: Default>(read: Result<T>) -> Result<T> {
    match read {
        Ok(value) => Ok(value),
        Err(error) if matches!(error.downcast_ref(), Some(CatalogError::Read { .. })) => Err(error),
        Err(_) => Ok(T::default()),
    }
}

/// Fails, and says how, unless locking `targets` again would change nothing.
pub fn check(provider: &Provider, targets: &[Target], fetcher: &Fetcher) -> Result<Pins> {
    let pins = provider.catalog.pins(&provider.name)?;
    let summaries = summary::read(provider)?;
    let mut stale = Vec::new();
    for &target in targets {
        let (pin, found) = measure(provider, target, fetcher)?;
        let causes = match (pins.targets.get(&target), summaries.get(&target)) {
            (Some(locked), Some(summary)) if (locked, summary) == (&pin, &found) => continue,
            (Some(locked), Some(summary)) => {
                let mut causes = summary::differences(&summary.digests, &found.digests);
                if locked.profile != pin.profile {
                    causes.push("the profile has changed".into());
                }
                if causes.is_empty() {
                    causes.push("the manifest or the lock was edited".into());
                }
                causes
            }
            _ => vec!["it is not locked".into()],
        };
        stale.extend(causes.iter().map(|cause| format!("{target}: {cause}")));
    }
    if !stale.is_empty() {
        bail!(
            "the lock of {} is stale:{}\nRun: {}",
            provider.name,
            terminal::listed(&stale),
            provider.lock_command()
        );
    }
    Ok(pins)
}

/// Whether the manifest or its own files were edited after `pinned` was locked. It fetches and hashes no source.
pub fn is_stale(provider: &Provider, pinned: &Description) -> bool {
    provider.describe(pinned.target, pinned.closure) != *pinned
        || !summary::is_current(provider, pinned.target).unwrap_or(false)
}

/// The pin and the summary that locking `target` gives.
fn measure(provider: &Provider, target: Target, fetcher: &Fetcher) -> Result<(Pin, Summary)> {
    provider.require_target(target)?;
    let (closure, digests) = match provider.file_provider().manifest.published.get(&target) {
        Some(&closure) => (closure, Digests::new()),
        None => {
            let closure = assemble(provider, target, Purpose::Lock, fetcher)?.closure;
            // A provider that borrows its files leaves it to the other provider to list them.
            let digests = match provider.manifest.files_of {
                Some(_) => Digests::new(),
                None => summary::digests(&closure),
            };
            (closure.digest(), digests)
        }
    };
    let recipe = summary::recipe(provider, target)?;
    Ok((pin(provider, target, closure), Summary { recipe, digests }))
}

pub fn pin(provider: &Provider, target: Target, closure: Digest) -> Pin {
    let description = provider.describe(target, closure);
    Pin {
        address: description.address(),
        closure,
        profile: description.profile,
    }
}

/// Names the pinned targets that an edit has outdated and that were not locked again.
pub fn note_stale_targets(provider: &Provider, pins: &Pins) {
    let mut stale = Vec::new();
    for (&target, locked) in &pins.targets {
        let is_current = pin(provider, target, locked.closure) == *locked
            && summary::is_current(provider, target).unwrap_or(false);
        if !is_current {
            stale.push(target.to_string());
        }
    }
    if !stale.is_empty() {
        terminal::note(format!(
            "the pins of {} still stand for the earlier manifest. To lock those too, run: {}",
            stale.join(", "),
            provider.lock_command()
        ));
    }
}

pub fn note_install_scripts(provider: &Provider) -> Result<()> {
    let Some(lockfile) = provider.npm_lock()? else {
        return Ok(());
    };
    let Some(npm) = &provider.manifest.npm else {
        return Ok(());
    };
    let mut scripted = BTreeSet::new();
    for target in provider.catalog.pins(&provider.name)?.targets.into_keys() {
        for install in lockfile.installs(npm, target)? {
            if install.package.has_install_script {
                scripted.insert(install.id.to_string());
            }
        }
    }
    if !scripted.is_empty() {
        terminal::note(format!(
            "these packages have an install script, which is never run. If the agent relies on what one would \
             download or compile, add that as a [[source]]:{}",
            terminal::listed(&Vec::from_iter(scripted))
        ));
    }
    Ok(())
}
