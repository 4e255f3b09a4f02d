//! A provider as the catalog has it.

use std::path::{Path, PathBuf};

use acpack_format::{Catalog, Description, Digest, Name, PackPath, Target, shell_word};
use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::{
    manifest::{Manifest, Text},
    npm::{lockfile::Lockfile, resolve::package_json},
};

pub const PACKAGE_JSON: &str = "package.json";
pub const PACKAGE_LOCK: &str = "package-lock.json";

pub struct Provider {
    pub catalog: Catalog,
    pub name: Name,
    pub text: Text,
    pub manifest: Manifest,
    /// An npm lock that has just been resolved, and stands in for the catalog's.
    pub resolved: Option<String>,
    /// The provider that `files_of` names.
    base: Option<Box<Provider>>,
}

impl Provider {
    pub fn load(catalog: &Catalog, name: &Name) -> Result<Self> {
        let mut provider = Self::load_alone(catalog, name)?;
        if let Some(other) = &provider.manifest.files_of {
            let mistake = |message: String| provider.text.mistake_in("files_of", message);
            let base =
                Self::load_alone(catalog, other).map_err(|error| mistake(format!("{error:#}")))?;
            ensure!(
                base.manifest.files_of.is_none(),
                mistake(format!(
                    "{other} has no files of its own; name a provider that has"
                ))
            );
            let version = &base.manifest.version;
            ensure!(
                *version == provider.manifest.version,
                mistake(format!("{other} is at {version}; use that version"))
            );
            ensure!(
                provider.owned_files()?.is_empty(),
                mistake(format!(
                    "the pack has only the files of {other}; remove the folder `files` beside this manifest"
                ))
            );
            provider.base = Some(Box::new(base));
        }
        Ok(provider)
    }

    fn load_alone(catalog: &Catalog, name: &Name) -> Result<Self> {
        let text = read_text(catalog, &Catalog::manifest_path(name))?
            .ok_or_else(|| catalog.unknown_provider(name))?;
        Self::from_text(catalog, name, text)
    }

    pub fn from_text(catalog: &Catalog, name: &Name, text: Text) -> Result<Self> {
        Ok(Self {
            catalog: catalog.clone(),
            name: name.clone(),
            manifest: Manifest::parse(&text)?,
            text,
            resolved: None,
            base: None,
        })
    }

    /// The provider whose manifest says what the files are: this one, unless it has `files_of`.
    pub fn maker(&self) -> &Self {
        self.base.as_deref().unwrap_or(self)
    }

    pub fn describe(&self, target: Target, closure: Digest) -> Description {
        let (version, profile) = (
            self.manifest.version.clone(),
            self.manifest.profile(target).digest(),
        );
        Description {
            provider: self.name.clone(),
            version,
            target,
            closure,
            profile,
        }
    }

    pub fn require_target(&self, target: Target) -> Result<()> {
        let listed = self.manifest.targets.contains(&target);
        ensure!(
            listed,
            self.text
                .mistake_in("targets", format!("{target} is not among its targets"))
        );
        Ok(())
    }

    /// The command that brings the lock up to date, for messages.
    pub fn lock_command(&self) -> String {
        match &self.catalog {
            Catalog::BuiltIn => format!("pack lock {} --catalog DIR", self.name),
            Catalog::Folder(root) => {
                format!("pack lock {} --catalog {}", self.name, shell_word(root))
            }
        }
    }

    /// A file of the lock, relative to the catalog.
    pub fn lock_path(&self, file: &str) -> PathBuf {
        Catalog::pins_path(&self.name).with_file_name(file)
    }

    pub fn lock_text(&self, file: &str) -> Result<Option<Text>> {
        read_text(&self.catalog, &self.lock_path(file))
    }

    /// Where a source's `path` leads.
    pub fn local_path(&self, path: &Path) -> Result<PathBuf> {
        let Catalog::Folder(root) = &self.catalog else {
            bail!("a source with a path needs its catalog on disk; name it with --catalog");
        };
        // While a provider is being added, its folder is not there to climb out of.
        let from_root = path.strip_prefix("../..").map(Path::to_owned);
        Ok(root.join(from_root.unwrap_or_else(|_| {
            Catalog::manifest_path(&self.name)
                .with_file_name("")
                .join(path)
        })))
    }

    /// The npm lock, unless there is none that was resolved from the manifest's present dependencies.
    pub fn npm_lock(&self) -> Result<Option<Lockfile>> {
        if let Some(text) = &self.resolved {
            return Ok(Some(serde_json::from_str(text)?));
        }
        let (Some(npm), Some(resolved_from)) = (&self.manifest.npm, self.lock_text(PACKAGE_JSON)?)
        else {
            return Ok(None);
        };
        let mend = |error| {
            anyhow!(
                "{error}\nRestore the file, or remove it and run: {}",
                self.lock_command()
            )
        };
        if resolved_from.json::<serde_json::Value>().map_err(mend)? != package_json(npm) {
            return Ok(None);
        }
        let lockfile = self
            .lock_text(PACKAGE_LOCK)?
            .map(|text| text.json::<Lockfile>())
            .transpose();
        Ok(lockfile
            .map_err(mend)?
            .filter(|lockfile| lockfile.is_for(npm)))
    }

    /// The npm lock, if the manifest has npm packages.
    pub fn required_npm_lock(&self) -> Result<Option<Lockfile>> {
        let lockfile = self.npm_lock()?;
        ensure!(
            lockfile.is_some() || self.manifest.npm.is_none(),
            "the lock is stale: the npm dependencies have changed; run: {}",
            self.lock_command()
        );
        Ok(lockfile)
    }

    /// The files under `files/` beside the manifest. Text has LF line ends, whatever the checkout gave it.
    pub fn owned_files(&self) -> Result<Vec<(PackPath, Vec<u8>)>> {
        let folder = Catalog::manifest_path(&self.name).with_file_name("files");
        let read = |path: &PathBuf| -> Result<_> {
            let inner = path
                .strip_prefix(&folder)?
                .to_str()
                .context("its name is not UTF-8")?
                .parse()?;
            let bytes = self.catalog.read(path)?.context("it leads nowhere")?;
            let text = str::from_utf8(&bytes)
                .ok()
                .filter(|text| !text.contains('\0'));
            Ok((
                inner,
                text.map_or_else(
                    || bytes.to_vec(),
                    |text| text.replace("\r\n", "\n").into_bytes(),
                ),
            ))
        };
        let paths = self.catalog.files_beneath(&folder)?;
        let owned = paths.iter().filter(|path| !path.ends_with(".DS_Store"));
        owned
            .map(|path| read(path).with_context(|| self.catalog.locate(path).display().to_string()))
            .collect()
    }
}

fn read_text(catalog: &Catalog, path: &Path) -> Result<Option<Text>> {
    catalog
        .read(path)?
        .map(|bytes| Text::new(catalog.locate(path), &bytes))
        .transpose()
}
