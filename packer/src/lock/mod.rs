//! The lock: what `pack lock` writes into `closures/NAME`.

mod replace;
pub mod summary;

use std::{collections::BTreeSet, path::Path};

use acpack_format::{Catalog, Description, Name, Pin, Pins, Target, catalog::CatalogError};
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

/// Pins `targets` on top of `pins`, and writes the lock. Nothing is written unless every one of them succeeds.
pub fn lock(
    root: &Path,
    name: &Name,
    mut pins: Pins,
    targets: &[Target],
    fetcher: &Fetcher,
) -> Result<Pins> {
    let mut provider = Provider::load(&Catalog::Folder(root.to_owned()), name)?;
    let mut files = Vec::new();
    if provider.npm_lock()?.is_none()
        && let Some(npm) = &provider.manifest.npm
    {
        let package_json = resolve::package_json(npm);
        let previous = provider.lock_text(PACKAGE_LOCK)?;
        let lockfile = resolve::resolve(
            &package_json,
            previous.as_ref().map(|text| text.content.as_bytes()),
            fetcher,
        )?;
        provider.resolved = Some(lockfile.clone());
        files.extend([
            (PACKAGE_LOCK, lockfile),
            (PACKAGE_JSON, format!("{package_json:#}\n")),
        ]);
    }
    let mut summaries = empty_if_damaged(summary::read(&provider))?;
    for &target in targets {
        let (pin, summary) = measure(&provider, target, fetcher)
            .with_context(|| format!("cannot lock {name} for {target}"))?;
        pins.targets.insert(target, pin);
        summaries.insert(target, summary);
    }
    pins.targets
        .retain(|&target, _| provider.manifest.supported.contains(target));
    summaries.retain(|target, _| pins.targets.contains_key(target));
    files.push((PINS, format!("{HEADER}{}", toml::to_string(&pins)?)));
    // The summary is written last, because it tells a build that the pins are current.
    files.push((
        summary::FILE,
        format!("{HEADER}{}", summary::to_toml(&summaries)?),
    ));
    for (file, text) in files {
        replace_file(root, name, &root.join(provider.lock_path(file)), &text)?;
    }
    Ok(pins)
}

pub fn present_pins(provider: &Provider) -> Result<Pins> {
    empty_if_damaged(provider.catalog.pins(&provider.name).map_err(Into::into))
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
    let description = provider.describe(target, closure);
    let pin = Pin {
        address: description.address(),
        closure,
        profile: description.profile,
    };
    let recipe = summary::recipe(provider, target)?;
    Ok((pin, Summary { recipe, digests }))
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
