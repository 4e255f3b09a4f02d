//! `pack add`: from an agent as it is distributed to a manifest and its lock.

mod adding;
pub mod agent_json;
pub mod draft;
mod packages;
mod public_url;
mod sources;
pub mod start;

use std::path::{Path, PathBuf};

use acpack_format::{Catalog, Pins, Target, scratch::remove_tree};
use anyhow::{Context, Result, ensure};
use url::Url;

pub use self::adding::Adding;
use self::{draft::Draft, start::Wanted};
use crate::{
    lock::{self, replace_file},
    manifest::Manifest,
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

impl Adding<'_> {
    /// Writes the manifest and its lock, or neither.
    pub fn add(&self, origin: &Origin, command: &[String]) -> Result<Pins> {
        let manifest = self.manifest_path();
        let lock = self.root.join(Catalog::pins_path(self.name));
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
        // The host's target goes first, since the first one must lock.
        targets.sort_by_key(|&target| Ok(target) != Target::host());
        if matches!(origin, Origin::Folder(_)) {
            targets = vec![Target::host()?];
        }

        let mut created = Vec::new();
        for file in [&manifest, &lock] {
            let folder = file.with_file_name("");
            if !folder.exists() {
                created.push(folder);
            }
        }
        created.push(manifest.clone());
        let added = self.write(&manifest, &draft, &targets);
        if added.is_err() {
            // The failure to report is the first one.
            for path in created {
                let _ = remove_tree(&path);
            }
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
        let schema = self.root.join("manifests/manifest.schema.json");
        replace_file(self.root, self.name, &schema, &Manifest::schema())?;
        let provider = Provider::load(&self.catalog(), self.name)?;
        lock::note_install_scripts(&provider)?;
        Ok(pins)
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
