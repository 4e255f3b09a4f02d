//! A provider as the catalog has it.

use std::path::{Path, PathBuf};

use acpack_format::{Catalog, Description, Digest, Name, PackPath, Target, shell_word};
use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::{
    manifest::Manifest,
    npm::{lockfile::Lockfile, resolve::package_json},
    text_file::Text,
};

pub const PACKAGE_JSON: &str = "package.json";
pub const PACKAGE_LOCK: &str = "package-lock.json";

#[derive(Clone)]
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
            provider.take_files_from(base);
        }
        Ok(provider)
    }

    fn load_alone(catalog: &Catalog, name: &Name) -> Result<Self> {
        Self::from_text(catalog, name, manifest_text(catalog, name)?)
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

    /// This provider with another text for its manifest, which is not in the catalog yet.
    pub fn revised(&self, content: String) -> Result<Self> {
        let text = Text {
            path: self.text.path.clone(),
            content,
        };
        Ok(Self {
            manifest: Manifest::parse(&text)?,
            text,
            ..self.clone()
        })
    }

    /// Makes `base` the provider that `files_of` stands for.
    pub fn take_files_from(&mut self, base: Self) {
        self.manifest.borrow_files_of(&base.manifest);
        self.base = Some(Box::new(base));
    }

    /// The provider whose manifest says what the files are: this one, unless it has `files_of`.
    pub fn file_provider(&self) -> &Self {
        self.base.as_deref().unwrap_or(self)
    }

    pub fn describe(&self, target: Target, closure: Digest) -> Description {
        let version = self.manifest.version.clone();
        let profile = self.manifest.profile(target).digest();
        Description {
            provider: self.name.clone(),
            version,
            target,
            closure,
            profile,
        }
    }

    /// The targets that `all` stands for.
    pub fn all_targets(&self) -> Result<Vec<Target>> {
        Ok(self.manifest.supported.all(&self.catalog.pins(&self.name)?))
    }

    pub fn require_target(&self, target: Target) -> Result<()> {
        let listed = self.manifest.supported.contains(target);
        ensure!(
            listed,
            self.text
                .mistake_in("targets", format!("{target} is not among its targets"))
        );
        Ok(())
    }

    /// The command that brings the lock up to date, for messages.
    pub fn lock_command(&self) -> String {
        self.command(&format!("lock {}", self.name))
    }

    /// `pack` with these arguments and this provider's catalog, for messages.
    pub fn command(&self, arguments: &str) -> String {
        match &self.catalog {
            Catalog::BuiltIn => format!("pack {arguments} --catalog DIR"),
            Catalog::Folder(root) => format!("pack {arguments} --catalog {}", shell_word(root)),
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
        if let Ok(from_root) = path.strip_prefix("../..") {
            return Ok(root.join(from_root));
        }
        let folder = Catalog::manifest_path(&self.name).with_file_name("");
        Ok(root.join(folder).join(path))
    }

    /// The npm lock, unless there is none that was resolved from the manifest's present dependencies.
    pub fn npm_lock(&self) -> Result<Option<Lockfile>> {
        if let Some(text) = &self.resolved {
            return Ok(Some(serde_json::from_str(text)?));
        }
        let resolved_from = self.lock_text(PACKAGE_JSON)?;
        let Some(npm) = &self.manifest.npm else {
            return Ok(None);
        };
        let Some(resolved_from) = resolved_from else {
            return Ok(None);
        };
        let with_remedy = |error| {
            anyhow!(
                "{error}\nRestore the file, or remove it and run: {}",
                self.lock_command()
            )
        };
        let resolved_from: serde_json::Value = resolved_from.json().map_err(with_remedy)?;
        if resolved_from != package_json(npm) {
            return Ok(None);
        }
        let Some(text) = self.lock_text(PACKAGE_LOCK)? else {
            return Ok(None);
        };
        let lockfile: Lockfile = text.json().map_err(with_remedy)?;
        if !lockfile.is_for(npm) {
            return Ok(None);
        }
        Ok(Some(lockfile))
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
        let mut files = Vec::new();
        for path in self.catalog.files_beneath(&folder)? {
            if path.ends_with(".DS_Store") {
                continue;
            }
            let file = self.owned_file(&folder, &path);
            files.push(file.with_context(|| self.catalog.locate(&path).display().to_string())?);
        }
        Ok(files)
    }

    fn owned_file(&self, folder: &Path, path: &Path) -> Result<(PackPath, Vec<u8>)> {
        let name = path.strip_prefix(folder)?.to_str();
        let pack_path = name.context("its name is not UTF-8")?.parse()?;
        let bytes = self.catalog.read(path)?.context("it leads nowhere")?;
        let content = match str::from_utf8(&bytes) {
            Ok(text) if !text.contains('\0') => text.replace("\r\n", "\n").into_bytes(),
            _ => bytes.to_vec(),
        };
        Ok((pack_path, content))
    }
}

pub fn manifest_text(catalog: &Catalog, name: &Name) -> Result<Text> {
    let text = read_text(catalog, &Catalog::manifest_path(name))?;
    Ok(text.ok_or_else(|| catalog.missing_manifest(name))?)
}

/// The targets in the order in which to try them: this host's first, since its pack is the one that can be run here.
pub fn host_first(mut targets: Vec<Target>) -> Vec<Target> {
    targets.sort_by_key(|&target| Ok(target) != Target::host());
    targets
}

fn read_text(catalog: &Catalog, path: &Path) -> Result<Option<Text>> {
    let Some(bytes) = catalog.read(path)? else {
        return Ok(None);
    };
    Ok(Some(Text::new(catalog.locate(path), &bytes)?))
}
