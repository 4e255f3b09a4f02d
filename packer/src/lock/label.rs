//! Keeps an edit of `version` alone from putting a new label on the old release.

use acpack_format::{Description, Pins, Target};
use anyhow::{Result, bail};

use crate::provider::Provider;

/// Fails if the packages and sources still name the version that was locked, and none names the manifest's.
pub fn check(provider: &Provider, pins: &Pins) -> Result<()> {
    let new = &provider.manifest.version;
    let places = release_places(provider);
    if places.iter().any(|place| place.contains(new)) {
        return Ok(());
    }
    for old in places.iter().flat_map(|place| versions_in(place)) {
        let is_own_label = new
            .strip_prefix(old)
            .is_some_and(|suffix| suffix.starts_with(['-', '+']));
        if !is_own_label && was_locked_at(provider, pins, old) {
            bail!(
                "`version` is now {new}, but the packages and sources are still at {old}, so only the label would \
                 change. Set it back to {old}, and run: {}\nFor a label of your own, add a suffix, as in {old}-2",
                provider.command(&format!("upgrade {} {new}", provider.file_provider().name))
            );
        }
    }
    Ok(())
}

/// The texts of the manifest that may say which release its files are.
fn release_places(provider: &Provider) -> Vec<String> {
    let manifest = &provider.file_provider().manifest;
    let mut places = Vec::new();
    if let Some(npm) = &manifest.npm {
        places.extend(npm.dependencies.values().cloned());
    }
    for target in Target::ALL {
        for source in manifest.sources(target) {
            places.extend(source.urls.iter().map(|url| url.to_string()));
            if let Some(id) = &source.npm {
                places.push(id.version.clone());
            }
            if let Some(path) = &source.path {
                places.push(path.display().to_string());
            }
        }
    }
    places
}

/// What could be a version in `place`: the whole of an npm version, or a run of numbers such as `1.2.3`.
fn versions_in(place: &str) -> Vec<&str> {
    let whole = place.rsplit(['@', '^', '~', '=']).next().unwrap_or(place);
    let mut versions = vec![whole];
    for run in place.split(|letter: char| !letter.is_ascii_digit() && letter != '.') {
        versions.push(run.trim_matches('.'));
    }
    versions.retain(|version| version.contains('.'));
    versions
}

/// A lock does not state its version, but each address covers it.
fn was_locked_at(provider: &Provider, pins: &Pins, version: &str) -> bool {
    pins.targets.iter().any(|(&target, pin)| {
        let description = Description {
            provider: provider.name.clone(),
            version: version.to_owned(),
            target,
            closure: pin.closure,
            profile: pin.profile,
        };
        description.address() == pin.address
    })
}
