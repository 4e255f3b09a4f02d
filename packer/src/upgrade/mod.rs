//! `pack upgrade`: moves a provider to another version, once its patches and replacements have been tried on it.

pub mod document;
mod files;
mod packages;
mod patches;
mod plan;
mod profile;
mod review;
mod sources;
pub mod upstream;
mod versions;

use std::{collections::BTreeMap, fs, path::Path};

use acpack_format::{Catalog, Name, Pins};
use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use self::plan::{Planner, Upgraded};
pub use self::{review::Review, versions::Versions};
use crate::{
    fetch::Fetcher,
    lock::{Lock, label, replace_file},
    provider::{Provider, manifest_text},
    text_file::Text,
};

/// An upgrade that has been worked out and reviewed, but not written.
pub struct Upgrade {
    pub review: Review,
    /// The provider, and then those that use its files. This is incomplete if the review demands an edit.
    upgraded: Vec<Upgraded>,
    /// The manifests that it was worked out from.
    originals: BTreeMap<Name, Text>,
}

/// Loads the provider that is to be upgraded.
pub fn load(catalog: &Catalog, name: &Name) -> Result<Provider> {
    let provider = Provider::load(catalog, name)?;
    if let Some(base) = &provider.manifest.files_of {
        bail!("{name} uses the files of {base}; upgrade that, and {name} moves with it");
    }
    label::check(&provider, &Lock::read(&provider)?.pins)?;
    Ok(provider)
}

impl Upgrade {
    pub fn plan(old: &Provider, versions: &Versions, fetcher: &Fetcher) -> Result<Self> {
        let mut review = Review::default();
        let mut upgraded = Vec::new();
        let mut originals = BTreeMap::from([(old.name.clone(), old.text.clone())]);
        let borrowers = borrowers(old)?;
        let mut planner = Planner {
            old,
            versions,
            fetcher,
            review: &mut review,
        };
        if let Some(base) = planner.plan()? {
            for borrower in &borrowers {
                planner.old = borrower;
                originals.insert(borrower.name.clone(), borrower.text.clone());
                if let Some(planned) = planner.plan_borrower(&base.provider)? {
                    upgraded.push(planned);
                }
            }
            upgraded.insert(0, base);
        }
        Ok(Self {
            review,
            upgraded,
            originals,
        })
    }

    /// Writes the manifests and their locks into the catalog at `root`, and gives the provider's new pins.
    pub fn accept(&mut self, root: &Path) -> Result<Pins> {
        ensure!(
            self.review.edits_needed() == 0,
            "the manifest needs an edit first"
        );
        let mut manifests = Vec::new();
        for Upgraded { provider, .. } in &self.upgraded {
            let original = &self.originals[&provider.name];
            // A manifest may be a link into another checkout.
            let path = fs::canonicalize(&original.path)?;
            let saved = fs::read_to_string(&path)?;
            ensure!(
                Text::new(path.clone(), saved.as_bytes())?.content == original.content,
                "{} was edited meanwhile; run this again",
                original.path.display()
            );
            let text = document::saved_like(&provider.text.content, &saved);
            manifests.push((&provider.name, path, text));
        }
        // The manifests go first: after an interruption, `pack lock` can finish from them.
        for (name, path, text) in manifests {
            replace_file(root, name, &path, text.as_bytes())?;
        }
        let mut all_pins = Vec::new();
        for Upgraded { provider, lock } in self.upgraded.drain(..) {
            all_pins.push(lock.write(root, &provider)?);
        }
        all_pins.into_iter().next().context("nothing was planned")
    }
}

/// The providers whose `files_of` names this one. Their version must be its version.
fn borrowers(base: &Provider) -> Result<Vec<Provider>> {
    #[derive(Deserialize)]
    struct Borrowing {
        files_of: Name,
    }
    let catalog = &base.catalog;
    let mut borrowers = Vec::new();
    for name in catalog.providers()? {
        // A mistake in an unrelated manifest does not hold up this one.
        if let Ok(text) = manifest_text(catalog, &name)
            && let Ok(Borrowing { files_of }) = text.toml()
            && files_of == base.name
        {
            borrowers.push(Provider::load(catalog, &name)?);
        }
    }
    Ok(borrowers)
}
