//! The unpatched files of the old release and of the new one, for one target.

use std::cell::OnceCell;

use acpack_format::{PackPath, Target};
use anyhow::{Context, Result};

use crate::{
    assemble::{Purpose, Spool, Tree, gather},
    fetch::Fetcher,
    provider::{PACKAGE_LOCK, Provider},
};

pub struct Files {
    pub tree: Tree,
    spool: Spool,
}

impl Files {
    fn gather(mut provider: Provider, target: Target, fetcher: &Fetcher) -> Result<Self> {
        // A replacement that matches nothing is reported by itself, and must not keep the patches from being reviewed.
        if let Some(lockfile) = provider.npm_lock()?
            && let Some(npm) = &mut provider.manifest.npm
        {
            npm.replace
                .retain(|replacement| lockfile.has(&replacement.old.package));
        }
        let spool = Spool::new(&fetcher.cache)?;
        let tree = gather(&provider, target, Purpose::Lock, fetcher, &spool)?;
        Ok(Self { tree, spool })
    }

    /// `None` if there is no such file.
    pub fn text(&self, path: &PackPath) -> Result<Option<String>> {
        let Some(blob) = self.tree.file(path) else {
            return Ok(None);
        };
        let text = String::from_utf8(self.spool.read(blob)?).ok();
        Ok(Some(text.context("it is not UTF-8 text")?))
    }

    /// Whether `path` leads to a file or a folder.
    pub fn has(&self, path: &PackPath) -> Result<bool> {
        let Ok(resolved) = self.tree.closure()?.resolve(path) else {
            return Ok(false);
        };
        let folder = format!("{resolved}/");
        let is_there =
            |other: &PackPath| other.as_str() == resolved || other.as_str().starts_with(&folder);
        Ok(self.tree.paths().any(is_there))
    }
}

pub struct BothReleases<'a> {
    pub target: Target,
    pub new: Files,
    /// These are gathered only if there is something to compare.
    old: OnceCell<Result<Files>>,
    old_provider: &'a Provider,
    fetcher: &'a Fetcher,
}

impl<'a> BothReleases<'a> {
    pub fn gather(
        old: &'a Provider,
        new: &Provider,
        target: Target,
        fetcher: &'a Fetcher,
    ) -> Result<Self> {
        Ok(Self {
            target,
            new: Files::gather(new.clone(), target, fetcher)?,
            old: OnceCell::new(),
            old_provider: old,
            fetcher,
        })
    }

    /// The old release may have been withdrawn, which is no reason to keep to it.
    pub fn old(&self) -> Result<&Files, &anyhow::Error> {
        let gather = || {
            let mut provider = self.old_provider.clone();
            // The packages to compare with are the locked ones, even if the dependencies have been edited since.
            provider.resolved = provider.lock_text(PACKAGE_LOCK)?.map(|text| text.content);
            Files::gather(provider, self.target, self.fetcher)
        };
        self.old.get_or_init(gather).as_ref()
    }
}
