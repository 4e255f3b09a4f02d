//! `pack add`: from an agent as it is distributed to a manifest and its lock.

pub mod agent_json;
pub mod draft;
mod packages;
mod public_url;
mod sources;
pub mod start;

use std::path::{Path, PathBuf};

use acpack_format::{Catalog, Name, Pins, Target, scratch::remove_tree};
use anyhow::{Context, Result, ensure};
use url::Url;

use self::{
    draft::Draft,
    start::{Files, Wanted},
};
use crate::{
    assemble::{Purpose, Spool, gather},
    fetch::Fetcher,
    lock::{self, replace_file},
    manifest::{Manifest, Text},
    provider::Provider,
    terminal,
};

pub enum Origin {
    Npm(Vec<String>),
    /// A file or a URL.
    Archive(String),
    Folder(PathBuf),
    AcpRegistry(PathBuf),
}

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
    /// Writes the manifest and its lock, or neither.
    pub fn add(&self, origin: &Origin, command: &[String]) -> Result<Pins> {
        let (manifest, lock) = (
            self.root.join(Catalog::manifest_path(self.name)),
            self.root.join(Catalog::pins_path(self.name)),
        );
        ensure!(
            !manifest.exists(),
            "{} exists already; edit it and run `pack lock`, or take another name",
            manifest.display()
        );
        let wanted = Wanted::typed(command);
        let draft = match origin {
            Origin::Npm(specs) => self.npm(specs, &wanted),
            Origin::Archive(place) if place.contains("://") => {
                self.download(&web_address(place)?, None, &wanted)
            }
            Origin::Archive(path) => self.local_archive(path.as_ref(), &wanted),
            Origin::Folder(folder) => self.folder(folder, &wanted),
            Origin::AcpRegistry(path) => agent_json::draft(self, path, &wanted),
        }?;
        let mut targets = if draft.targets.is_empty() {
            Target::ALL.to_vec()
        } else {
            draft.targets.clone()
        };
        targets.sort_by_key(|&target| Ok(target) != Target::host());
        if matches!(origin, Origin::Folder(_)) {
            targets = vec![Target::host()?];
        }

        let new_folders = [&manifest, &lock]
            .map(|file| file.with_file_name(""))
            .into_iter()
            .filter(|folder| !folder.exists());
        let created: Vec<PathBuf> = new_folders.chain([manifest.clone()]).collect();
        let added = self.write(&manifest, &draft, &targets);
        if added.is_err() {
            // The failure to report is the first one.
            created.iter().for_each(|path| drop(remove_tree(path)));
        }
        added
    }

    /// The first target must lock. An agent is still of use without the others.
    fn write(&self, manifest: &Path, draft: &Draft, targets: &[Target]) -> Result<Pins> {
        replace_file(self.root, self.name, manifest, &draft.to_toml())?;
        // Pins that are there already are those of an earlier agent of this name.
        let mut pins = lock::lock(
            self.root,
            self.name,
            Pins::default(),
            &targets[..1],
            self.fetcher,
        )?;
        for &target in &targets[1..] {
            match lock::lock(self.root, self.name, pins.clone(), &[target], self.fetcher) {
                Ok(more) => pins = more,
                Err(error) => {
                    terminal::note(format!("{error:#}\nThat target is left without a pin."))
                }
            }
        }
        replace_file(
            self.root,
            self.name,
            &self.root.join("manifests/manifest.schema.json"),
            &Manifest::schema(),
        )?;
        lock::note_install_scripts(&Provider::load(
            &Catalog::Folder(self.root.to_owned()),
            self.name,
        )?)?;
        Ok(pins)
    }

    fn draft(&self, version: &str) -> Draft {
        Draft {
            version: version.to_owned(),
            exclude: self.exclude.to_vec(),
            ..Draft::default()
        }
    }

    fn files(&self, draft: &Draft, npm_lock: Option<String>) -> Result<Files> {
        let text = Text::new(
            self.root.join(Catalog::manifest_path(self.name)),
            draft.to_toml().as_bytes(),
        )?;
        let mut provider =
            Provider::from_text(&Catalog::Folder(self.root.to_owned()), self.name, text)?;
        provider.resolved = npm_lock;
        let (spool, target) = (
            Spool::new(&self.fetcher.cache)?,
            Target::host().unwrap_or(Target::LinuxX64),
        );
        let tree = gather(&provider, target, Purpose::Lock, self.fetcher, &spool)?;
        Ok(Files {
            closure: tree.closure()?,
            tree,
            spool,
        })
    }
}

fn web_address(text: &str) -> Result<Url> {
    let url = Url::parse(text).context("the URL is not valid")?;
    ensure!(
        matches!(url.scheme(), "http" | "https"),
        "a URL must start with https:// or http://; name a file by its path"
    );
    Ok(url)
}
