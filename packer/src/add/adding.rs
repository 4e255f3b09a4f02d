//! The provider that is being added, and the files that a draft of its manifest gives.

use std::path::{Path, PathBuf};

use acpack_format::{Catalog, Name, Target};
use anyhow::Result;

use super::{draft::Draft, start::Files};
use crate::{
    assemble::{Purpose, Spool, gather},
    fetch::Fetcher,
    lock::replace_file,
    provider::Provider,
    text_file::Text,
};

pub struct Adding<'a> {
    /// The catalog's folder.
    pub root: &'a Path,
    pub name: &'a Name,
    pub fetcher: &'a Fetcher,
    /// Patterns of files to leave out.
    pub exclude: &'a [String],
    /// Folders that acpack itself writes to, and that no pack should take in.
    pub own_folders: Vec<PathBuf>,
}

impl Adding<'_> {
    pub(super) fn catalog(&self) -> Catalog {
        Catalog::Folder(self.root.to_owned())
    }

    pub(super) fn manifest_path(&self) -> PathBuf {
        self.root.join(Catalog::manifest_path(self.name))
    }

    /// `path` is relative to the catalog.
    pub(super) fn write_file(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        replace_file(self.root, self.name, &self.root.join(path), bytes)
    }

    pub(super) fn draft(&self, version: &str) -> Draft {
        Draft {
            version: version.to_owned(),
            exclude: self.exclude.to_vec(),
            ..Draft::default()
        }
    }

    pub(super) fn files(&self, draft: &Draft, npm_lock: Option<String>) -> Result<Files> {
        let text = Text::new(self.manifest_path(), draft.to_toml().as_bytes())?;
        let mut provider = Provider::from_text(&self.catalog(), self.name, text)?;
        provider.resolved = npm_lock;
        let spool = Spool::new(&self.fetcher.cache)?;
        let target = Target::host().unwrap_or(Target::LinuxX64);
        let tree = gather(&provider, target, Purpose::Lock, self.fetcher, &spool)?;
        Ok(Files {
            closure: tree.closure()?,
            tree,
            spool,
        })
    }
}
