//! Copies a built-in provider into the user's catalog.

use acpack_format::{Catalog, Name, Pins};
use anyhow::{Result, ensure};
use toml_edit::DocumentMut;

use super::adding::Adding;
use crate::{
    lock::{self, Lock, summary},
    provider::{PACKAGE_LOCK, Provider},
};

const PROFILE_TABLES: [&str; 2] = ["profile", "profile_for"];

impl Adding<'_> {
    /// The copy has the original's files, so its pins follow from the original's with no download.
    pub(super) fn derive(&self, original: &Name) -> Result<Pins> {
        let known = Catalog::BuiltIn.providers()?;
        let names: Vec<&str> = known.iter().map(Name::as_str).collect();
        ensure!(
            known.contains(original),
            "--from takes a built-in provider, and {original} is none. They are: {}",
            names.join(", ")
        );
        let original = Provider::load(&Catalog::BuiltIn, original)?;
        let owner = original.file_provider();
        let manifest = Catalog::manifest_path(self.name);
        let folder = manifest.with_file_name("files");
        ensure!(
            self.catalog().files_beneath(&folder)?.is_empty(),
            "{} has files already, which would become part of the pack; move them away, or take another name",
            self.root.join(&folder).display()
        );
        for (path, bytes) in owner.owned_files()? {
            self.write_file(&folder.join(path.as_str()), &bytes)?;
        }
        self.write_file(&manifest, standalone_manifest(&original)?.as_bytes())?;

        let mut copy = Provider::load(&self.catalog(), self.name)?;
        copy.resolved = owner.lock_text(PACKAGE_LOCK)?.map(|text| text.content);
        let mut lock = Lock {
            pins: Catalog::BuiltIn.pins(&original.name)?,
            summaries: summary::read(owner)?,
        };
        for (&target, pin) in &mut lock.pins.targets {
            *pin = lock::pin(&copy, target, pin.closure);
        }
        lock.write(self.root, &copy)
    }
}

/// The provider's manifest. One with `files_of` becomes the other provider's manifest with its own profile, so that
/// the copy needs no second provider.
fn standalone_manifest(provider: &Provider) -> Result<String> {
    if provider.manifest.files_of.is_none() {
        return Ok(provider.text.content.clone());
    }
    let mut files: DocumentMut = provider.file_provider().text.content.parse()?;
    files.retain(|key, _| !PROFILE_TABLES.contains(&key));
    let mut profile: DocumentMut = provider.text.content.parse()?;
    profile.retain(|key, _| PROFILE_TABLES.contains(&key));
    Ok(format!("{files}{profile}"))
}
