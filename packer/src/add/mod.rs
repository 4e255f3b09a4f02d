//! `pack add`: from an agent as it is distributed to a manifest and its lock.

mod adding;
pub mod agent_json;
mod derive;
pub mod draft;
pub mod interpreter;
mod packages;
mod public_url;
mod sources;
pub mod start;

use std::path::{Path, PathBuf};

use acpack_format::{Catalog, Name, Pins, Target, scratch::remove_tree};
use anyhow::{Context, Result, anyhow, ensure};
use url::Url;

pub use self::adding::Adding;
use self::{
    draft::Draft,
    start::{PACKAGE_FILE, Wanted},
};
use crate::{
    fetch::http::is_web,
    lock::{self, Lock},
    manifest::Manifest,
    provider::{Provider, host_first},
    terminal,
};

const PACKAGE_FILE_TEXT: &str = r#"{
  "description": "Node looks upwards for this file. Without it, Node would stop at one above the snapshot that it may not read.",
  "private": true
}
"#;

pub enum Origin {
    Npm(Vec<String>),
    /// A file or a URL.
    Archive(String),
    Folder(PathBuf),
    AcpRegistry(PathBuf),
    /// A provider of the built-in catalog.
    BuiltIn(Name),
}

impl Adding<'_> {
    /// Writes the manifest and its lock. After a failure the manifest stays only if editing it is the way on.
    pub fn add(&self, origin: &Origin, command: &[String]) -> Result<Pins> {
        let manifest = self.manifest_path();
        ensure!(
            !manifest.exists(),
            "{} exists already; edit it and run `pack lock`, or take another name",
            manifest.display()
        );
        // Launches need no manifest, so pins alone may be all that names a pack in use.
        let pins = self.root.join(Catalog::pins_path(self.name));
        ensure!(
            !pins.exists(),
            "{} pins a pack of that name already; remove its folder, or take another name",
            pins.display()
        );
        let wanted = Wanted::typed(command);
        let draft = match origin {
            Origin::BuiltIn(original) => return self.undone_on_failure(|| self.derive(original)),
            Origin::Npm(specs) => self.npm(specs, &wanted),
            Origin::Archive(place) if place.contains("://") => {
                self.download(&web_address(place)?, None, &wanted)
            }
            Origin::Archive(path) => self.local_archive(path.as_ref(), &wanted),
            Origin::Folder(folder) => self.folder(folder, &wanted),
            Origin::AcpRegistry(path) => agent_json::draft(self, path, &wanted),
        }?;
        let targets = match origin {
            Origin::Folder(_) => vec![Target::host()?],
            _ if draft.targets.is_empty() => host_first(Target::ALL.to_vec()),
            _ => host_first(draft.targets.clone()),
        };
        if !draft.is_partial {
            return self
                .undone_on_failure(|| self.lock(self.write_draft(&draft)?, &draft, &targets));
        }
        let provider = self.undone_on_failure(|| self.write_draft(&draft))?;
        let lock_command = provider.lock_command();
        self.lock(provider, &draft, &targets).map_err(|error| {
            anyhow!(
                "{error:#}\nWrote {}, without a lock. There, name a package to do without in `omit` under [npm], \
                 or another version of it under [npm.overrides]. Then run: {lock_command}",
                manifest.display()
            )
        })
    }

    /// Removes the manifest, and the folders that were made for it, unless `write` succeeds.
    fn undone_on_failure<T>(&self, write: impl FnOnce() -> Result<T>) -> Result<T> {
        let manifest = self.manifest_path();
        let pins = self.root.join(Catalog::pins_path(self.name));
        let mut created = vec![
            manifest.with_file_name(""),
            pins.with_file_name(""),
            self.root.join(self.package_file()),
            manifest,
        ];
        created.retain(|path| !path.exists());
        let written = write().and_then(|value| {
            let schema = Path::new("manifests/manifest.schema.json");
            self.write_file(schema, Manifest::schema().as_bytes())?;
            Ok(value)
        });
        if written.is_err() {
            // The failure to report is the first one.
            for path in created {
                let _ = remove_tree(&path);
            }
        }
        written
    }

    /// The owned file that becomes the pack's `package.json`, relative to the catalog.
    fn package_file(&self) -> PathBuf {
        let folder = Catalog::manifest_path(self.name).with_file_name("files");
        folder.join(PACKAGE_FILE)
    }

    fn write_draft(&self, draft: &Draft) -> Result<Provider> {
        if draft.lacks_package_file && !self.root.join(self.package_file()).exists() {
            self.write_file(&self.package_file(), PACKAGE_FILE_TEXT.as_bytes())?;
        }
        self.write_file(
            &Catalog::manifest_path(self.name),
            draft.to_toml().as_bytes(),
        )?;
        Provider::load(&self.catalog(), self.name)
    }

    /// Locks each target that can be locked. An agent is still of use without the others.
    fn lock(&self, mut provider: Provider, draft: &Draft, targets: &[Target]) -> Result<Pins> {
        lock::resolve_packages(&mut provider, self.fetcher)?;
        let mut lock = Lock::default();
        let mut failures = Vec::new();
        for &target in targets {
            match lock.measure(&provider, target, self.fetcher) {
                Ok(()) => {}
                // With every file at hand, the fault lies in the command line, and each target would meet it.
                Err(error) if !draft.is_partial && target == targets[0] => return Err(error),
                Err(error) => failures.push(format!("{error:#}")),
            }
        }
        ensure!(!lock.pins.targets.is_empty(), failures.join("\n"));
        for failure in failures {
            terminal::note(format!("{failure}\nThat target is left without a pin."));
        }
        let pins = lock.write(self.root, &provider)?;
        lock::note_install_scripts(&provider)?;
        Ok(pins)
    }
}

fn web_address(text: &str) -> Result<Url> {
    let url = Url::parse(text).context("the URL is not valid")?;
    ensure!(
        is_web(&url),
        "a URL must start with https:// or http://; name a file by its path"
    );
    Ok(url)
}
