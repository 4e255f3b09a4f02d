//! Works out the manifest and the lock of the new version. It changes nothing in the catalog.

use acpack_format::Target;
use anyhow::{Result, ensure};
use toml_edit::DocumentMut;

use super::{
    document,
    files::BothReleases,
    packages, patches, profile,
    review::Review,
    sources::Sources,
    versions::{self, Versions},
};
use crate::{
    assemble::{Purpose, assemble},
    fetch::Fetcher,
    lock::{self, Lock},
    provider::{Provider, host_first},
};

/// A provider at the new version, with the lock that it is to have.
pub struct Upgraded {
    pub provider: Provider,
    pub lock: Lock,
}

pub struct Planner<'a> {
    pub old: &'a Provider,
    pub versions: &'a Versions,
    pub fetcher: &'a Fetcher,
    pub review: &'a mut Review,
}

impl Planner<'_> {
    /// `None` if the review demands an edit.
    pub fn plan(&mut self) -> Result<Option<Upgraded>> {
        let mut manifest: DocumentMut = self.old.text.content.parse()?;
        if self.versions.new != self.versions.old {
            self.move_version(&mut manifest)?;
        }
        let has_sources = self.review.edits_needed() == 0;
        let mut new = self.old.revised(manifest.to_string())?;
        lock::resolve_packages(&mut new, self.fetcher)?;
        if let Some(lockfile) = new.npm_lock()?
            && let Some(npm) = &new.manifest.npm
        {
            packages::review_replacements(&mut manifest, npm, &lockfile, self.review);
            packages::review_node(&mut manifest, npm, &lockfile, self.review)?;
        }
        let new = new.revised(manifest.to_string())?;
        if has_sources {
            self.review_files(&new, &mut manifest)?;
        } else if !new.manifest.patches.is_empty() {
            let message = "they can be reviewed only once every source can be had";
            self.review.remark("patches".into(), message.into());
        }
        if self.review.edits_needed() > 0 {
            return Ok(None);
        }
        self.measure_published(new.revised(manifest.to_string())?, &mut manifest)?;
        self.lock(new.revised(manifest.to_string())?)
    }

    /// The same for a provider whose `files_of` names the one that has been upgraded to `base`.
    pub fn plan_borrower(&mut self, base: &Provider) -> Result<Option<Upgraded>> {
        let Versions { old, new } = self.versions;
        let mut manifest: DocumentMut = self.old.text.content.parse()?;
        if new != old {
            document::set_text(&mut manifest["version"], new);
            self.review
                .record_move(format!("provider {}", self.old.name), old, new);
        }
        let mut provider = self.old.revised(manifest.to_string())?;
        provider.take_files_from(base.clone());
        self.lock(provider)
    }

    fn move_version(&mut self, manifest: &mut DocumentMut) -> Result<()> {
        let Versions { old, new } = self.versions;
        document::set_text(&mut manifest["version"], new);
        if versions::is_older(new, old) {
            let message = format!(
                "{new} is older than {old}, so this is a downgrade. It does not bring back the replacements and \
                 patches that were removed for {old}, and the pack may lack their fixes.\n\
                 To undo an upgrade, restore the catalog from version control instead."
            );
            self.review.remark("version".into(), message);
        }
        versions::move_packages(self.old, manifest, self.versions, self.fetcher, self.review)?;
        Sources::new(self.old, self.versions, self.fetcher)?.move_all(manifest, self.review);
        ensure!(
            !self.review.moved.is_empty() || self.review.edits_needed() > 0,
            "no package, URL or path of the manifest names its version, {old}, so nothing would change but the label. \
             Set `version` to {new} and update the sources yourself; this command then reviews the patches and locks"
        );
        if !self.old.owned_files()?.is_empty() {
            let message = format!(
                "the provider's own files stay as they are, and nothing here checks that they work with {new}"
            );
            self.review.remark("files/".into(), message);
        }
        Ok(())
    }

    /// Reviews the profile on the first target, and each patch on the first target that it is for.
    fn review_files(&mut self, new: &Provider, manifest: &mut DocumentMut) -> Result<()> {
        let patches: Vec<_> = new
            .manifest
            .patches
            .iter()
            .map(toml::Spanned::get_ref)
            .collect();
        let mut pending: Vec<usize> = (0..patches.len()).collect();
        let mut is_profile_pending = true;
        for target in host_first(Lock::read(self.old)?.usual_targets(new)) {
            if !is_profile_pending && !pending.iter().any(|&index| patches[index].is_for(target)) {
                continue;
            }
            let releases = match BothReleases::gather(self.old, new, target, self.fetcher) {
                Ok(releases) => releases,
                Err(error) => {
                    self.report_target(target, &error);
                    continue;
                }
            };
            patches::review(&patches, &mut pending, &releases, manifest, self.review);
            if is_profile_pending {
                profile::review(&new.manifest.profile(target), &releases, self.review)?;
                is_profile_pending = false;
            }
        }
        for index in pending {
            let message =
                "it was not tried, since it is for no pinned target whose files could be had";
            self.review
                .remark(format!("patch {}", patches[index].path), message.into());
        }
        Ok(())
    }

    /// The digests under `[published]` are those of the old release, and nobody has published the new ones to us.
    fn measure_published(&mut self, new: Provider, manifest: &mut DocumentMut) -> Result<()> {
        let Some(table) = manifest
            .get_mut("published")
            .and_then(|item| item.as_table_like_mut())
        else {
            return Ok(());
        };
        for (key, item) in table.iter_mut() {
            let target: Target = key.get().parse()?;
            if !new.manifest.supported.contains(target) {
                continue;
            }
            match assemble(&new, target, Purpose::Lock, self.fetcher) {
                Ok(assembly) => document::set_text(item, &assembly.closure.digest().to_string()),
                Err(error) => self.report_target(target, &error),
            }
        }
        Ok(())
    }

    fn lock(&mut self, provider: Provider) -> Result<Option<Upgraded>> {
        let mut lock = Lock::default();
        let mut failures = Vec::new();
        for target in host_first(Lock::read(self.old)?.usual_targets(&provider)) {
            if let Err(error) = lock.measure(&provider, target, self.fetcher) {
                failures.push((target, error));
            }
        }
        // If no target locks, the fault lies with none of them, and one report of it will do.
        if lock.pins.targets.is_empty()
            && let Some((_, error)) = failures.first()
        {
            self.review.demand_edit("lock".into(), format!("{error:#}"));
            return Ok(None);
        }
        for (target, error) in &failures {
            self.report_target(*target, error);
        }
        if self.review.edits_needed() > 0 {
            return Ok(None);
        }
        Ok(Some(Upgraded { provider, lock }))
    }

    fn report_target(&mut self, target: Target, error: &anyhow::Error) {
        let message =
            format!("{error:#}\nMend that, or leave {target} out of the manifest's `targets`.");
        self.review.demand_edit(format!("target {target}"), message);
    }
}
