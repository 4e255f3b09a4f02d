//! The lock: what `pack lock` writes into `closures/NAME`.

pub mod summary;

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::Write,
    path::Path,
};

use acpack_format::{
    Catalog, Description, Name, Pin, Pins, Target, catalog::CatalogError, scratch,
};
use anyhow::{Context, Result, bail};

use self::summary::{Parts, Summary};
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
    if let (Some(npm), None) = (&provider.manifest.npm, provider.npm_lock()?) {
        let (package_json, previous) = (
            resolve::package_json(npm),
            provider.lock_text(PACKAGE_LOCK)?,
        );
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
    let mut summaries = unless_damaged(summary::read(&provider))?;
    for &target in targets {
        let (pin, summary) = measure(&provider, target, fetcher)
            .with_context(|| format!("cannot lock {name} for {target}"))?;
        pins.targets.insert(target, pin);
        summaries.insert(target, summary);
    }
    pins.targets
        .retain(|target, _| provider.manifest.targets.contains(target));
    summaries.retain(|target, _| pins.targets.contains_key(target));
    files.push((PINS, format!("{HEADER}{}", toml::to_string(&pins)?)));
    // Last, because it tells a build that the pins are current.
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
    unless_damaged(provider.catalog.pins(&provider.name).map_err(Into::into))
}

/// Locking again is how a damaged lock is mended, so it counts as empty. One that cannot be read may be whole.
fn unless_damaged<T: Default>(read: Result<T>) -> Result<T> {
    read.or_else(|error| match error.downcast_ref() {
        Some(CatalogError::Read { .. }) => Err(error),
        _ => Ok(T::default()),
    })
}

/// Fails, and says how, unless locking `targets` again would change nothing.
pub fn check(provider: &Provider, targets: &[Target], fetcher: &Fetcher) -> Result<Pins> {
    let (pins, summaries) = (
        provider.catalog.pins(&provider.name)?,
        summary::read(provider)?,
    );
    let mut stale = Vec::new();
    for &target in targets {
        let (pin, found) = measure(provider, target, fetcher)?;
        let causes = match (pins.targets.get(&target), summaries.get(&target)) {
            (Some(locked), Some(summary)) if (locked, summary) == (&pin, &found) => continue,
            (Some(locked), Some(summary)) => {
                let mut causes = summary::differences(&summary.parts, &found.parts);
                causes.extend(
                    (locked.profile != pin.profile).then(|| "the profile has changed".into()),
                );
                causes.extend(
                    causes
                        .is_empty()
                        .then(|| "the manifest or the lock was edited".into()),
                );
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

fn measure(provider: &Provider, target: Target, fetcher: &Fetcher) -> Result<(Pin, Summary)> {
    provider.require_target(target)?;
    let (closure, parts) = match provider.maker().manifest.published.get(&target) {
        Some(&closure) => (closure, Parts::new()),
        None => {
            let closure = assemble(provider, target, Purpose::Lock, fetcher)?.closure;
            // A provider that borrows its files leaves it to their maker to list them.
            (
                closure.digest(),
                if provider.manifest.files_of.is_some() {
                    Parts::new()
                } else {
                    summary::parts(&closure)
                },
            )
        }
    };
    let description = provider.describe(target, closure);
    let pin = Pin {
        address: description.address(),
        closure,
        profile: description.profile,
    };
    Ok((
        pin,
        Summary {
            recipe: summary::recipe(provider, target)?,
            parts,
        },
    ))
}

pub fn note_install_scripts(provider: &Provider) -> Result<()> {
    let Some((lockfile, npm)) = provider.npm_lock()?.zip(provider.manifest.npm.as_ref()) else {
        return Ok(());
    };
    let mut scripted = BTreeSet::new();
    for target in provider.catalog.pins(&provider.name)?.targets.into_keys() {
        let installs = lockfile.installs(npm, target)?.into_iter();
        scripted.extend(
            installs
                .filter(|install| install.package.has_install_script)
                .map(|install| install.id.to_string()),
        );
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

/// Writes a file of the catalog at `root` whole or not at all.
pub fn replace_file(root: &Path, name: &Name, path: &Path, text: &str) -> Result<()> {
    // A sweep goes by name, so it keeps to the lock's folder: people choose the names under `manifests/`.
    let staging = root.join(Catalog::pins_path(name)).with_file_name("");
    let replace = || {
        [staging.as_path(), path.parent().unwrap_or(path)]
            .into_iter()
            .try_for_each(fs::create_dir_all)?;
        scratch::sweep(&staging);
        let scratch = scratch::Scratch::create(&staging)?;
        let staged = scratch.path().join("new");
        let mut file = File::create_new(&staged)?;
        file.write_all(text.as_bytes())?;
        file.sync_all()?;
        fs::rename(staged, path)
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}
