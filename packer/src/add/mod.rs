//! `pack add`: from an agent as it is distributed to a manifest and its lock.

mod agent_json;
mod draft;
mod packages;
mod start;

use std::{
    fs::{self, File},
    path::{self, Path, PathBuf},
};

use acpack_format::{Catalog, Name, Pins, Target, scratch::remove_tree};
use anyhow::{Context, Result, ensure};
use toml::Value;
use url::Url;

use self::{
    draft::Draft,
    start::{Files, Wanted},
};
use crate::{
    assemble::{Purpose, Spool, Window, archive::Format, gather},
    fetch::{Download, Fetcher, Integrity, Remote},
    lock::{self, replace_file},
    manifest::{Manifest, Text},
    provider::Provider,
    terminal,
};

/// For an agent that does not state its own.
const UNKNOWN_VERSION: &str = "0.0.0";
/// Where a working folder keeps its history and its tokens. Packs get pushed and exported.
const PRIVATE: [&str; 4] = [".git", ".env", ".env.local", ".npmrc"];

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
    /// Folders that acpack itself writes to, and that no pack should take in.
    pub own_folders: Vec<PathBuf>,
}

impl Adding<'_> {
    /// Writes the manifest and its lock, or neither.
    pub fn add(&self, origin: &Origin, command: &[String]) -> Result<Pins> {
        let (manifest, lock) =
            (self.root.join(Catalog::manifest_path(self.name)), self.root.join(Catalog::pins_path(self.name)));
        ensure!(
            !manifest.exists(),
            "{} exists already; edit it and run `pack lock`, or take another name",
            manifest.display()
        );
        let wanted = Wanted::typed(command);
        let draft = match origin {
            Origin::Npm(specs) => self.npm(specs, &wanted),
            Origin::Archive(place) => match Url::parse(place).ok().filter(|url| url.scheme().starts_with("http")) {
                Some(url) => self.download(&url, None, &wanted),
                None => self.local_archive(place.as_ref(), &wanted),
            },
            Origin::Folder(folder) => self.folder(folder, &wanted),
            Origin::AcpRegistry(path) => agent_json::draft(self, path, &wanted),
        }?;
        let mut targets = if draft.targets.is_empty() { Target::ALL.to_vec() } else { draft.targets.clone() };
        targets.sort_by_key(|&target| Ok(target) != Target::host());
        if matches!(origin, Origin::Folder(_)) {
            targets = vec![Target::host()?];
        }

        let new_folders =
            [&manifest, &lock].map(|file| file.with_file_name("")).into_iter().filter(|folder| !folder.exists());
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
        let mut pins = lock::lock(self.root, self.name, Pins::default(), &targets[..1], self.fetcher)?;
        for &target in &targets[1..] {
            match lock::lock(self.root, self.name, pins.clone(), &[target], self.fetcher) {
                Ok(more) => pins = more,
                Err(error) => terminal::note(format!("{error:#}\nThat target is left without a pin.")),
            }
        }
        replace_file(self.root, self.name, &self.root.join("manifests/manifest.schema.json"), &Manifest::schema())?;
        lock::note_install_scripts(&Provider::load(&Catalog::Folder(self.root.to_owned()), self.name)?)?;
        Ok(pins)
    }

    fn folder(&self, folder: &Path, wanted: &Wanted) -> Result<Draft> {
        let folder = fs::canonicalize(folder).with_context(|| format!("cannot read {}", folder.display()))?;
        ensure!(folder.is_dir(), "{} is not a folder; for a file, use --archive", folder.display());
        let mut draft = self.with_source(vec![("path", self.reference(&folder)?)]);
        draft.exclude = PRIVATE.map(String::from).into();
        for name in PRIVATE.into_iter().filter(|name| folder.join(name).exists()) {
            terminal::note(format!("{name} is left out, as it may hold secrets; see `exclude` in the manifest"));
        }
        // These change by themselves, so a pin that took them in would not hold.
        let changing = [self.root.join("manifests"), self.root.join("closures")].into_iter();
        for path in changing.chain(self.own_folders.clone()) {
            let inner = real_path(&path)?.strip_prefix(&folder).ok().and_then(Path::to_str).map(globset::escape);
            draft.exclude.extend(inner.filter(|inner| !inner.is_empty()).map(|inner| format!("{inner}/")));
        }
        self.files(&draft, None)?.complete(&mut draft, wanted)?;
        Ok(draft)
    }

    fn local_archive(&self, path: &Path, wanted: &Wanted) -> Result<Draft> {
        ensure!(!path.is_dir(), "{} is a folder; use --dir", path.display());
        let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        let origin = ("path", self.reference(&fs::canonicalize(path)?)?);
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        self.archive(origin, &file, Integrity::sha256(&file)?, &name, wanted)
    }

    fn download(&self, url: &Url, pin: Option<Integrity>, wanted: &Wanted) -> Result<Draft> {
        ensure!(
            url.username().is_empty() && url.password().is_none(),
            "the URL has a login, which the manifest would keep; download the archive, and name the file"
        );
        let remote = Remote::Urls(vec![url.clone()]);
        let (integrity, file) = match pin {
            Some(integrity) => (integrity, self.fetcher.open(&Download { remote, integrity })?),
            None => self.fetcher.first_sight(&remote)?,
        };
        let name = url.path().rsplit('/').next().unwrap_or_default();
        self.archive(("urls", vec![url.as_str()].into()), &file, integrity, name, wanted)
    }

    fn archive(
        &self,
        origin: (&'static str, Value),
        file: &File,
        integrity: Integrity,
        name: &str,
        wanted: &Wanted,
    ) -> Result<Draft> {
        let mut draft = self.with_source(vec![origin, ("integrity", integrity.to_string().into())]);
        let command = wanted.path()?;
        let is_plain = Format::of(&Window::whole(file)?)?.is_none();
        if is_plain {
            draft.sources[0].push(("file", command.as_ref().map_or(name, |command| command.as_str()).into()));
        }
        let mut files = self.files(&draft, None)?;
        if !is_plain && files.has_one_root() && command.is_none_or(|command| files.find(&command).is_none()) {
            draft.sources[0].push(("strip", 1.into()));
            files = self.files(&draft, None)?;
        }
        files.complete(&mut draft, wanted)?;
        draft.targets = files.targets_of(&draft.start);
        Ok(draft)
    }

    fn with_source(&self, mut keys: Vec<(&'static str, Value)>) -> Draft {
        keys.insert(0, ("name", self.name.as_str().into()));
        Draft { version: UNKNOWN_VERSION.into(), sources: vec![keys], ..Draft::default() }
    }

    /// A source's `path`. One inside the catalog is relative, so that the catalog can move.
    fn reference(&self, path: &Path) -> Result<Value> {
        let relative = path.strip_prefix(real_path(self.root)?).map(|inner| Path::new("../..").join(inner));
        Ok(relative.as_deref().unwrap_or(path).to_str().context("the path is not UTF-8")?.into())
    }

    fn files(&self, draft: &Draft, npm_lock: Option<String>) -> Result<Files> {
        let text = Text::new(self.root.join(Catalog::manifest_path(self.name)), draft.to_toml().as_bytes())?;
        let mut provider = Provider::from_text(&Catalog::Folder(self.root.to_owned()), self.name, text)?;
        provider.resolved = npm_lock;
        let (spool, target) = (Spool::new(&self.fetcher.cache)?, Target::host().unwrap_or(Target::LinuxX64));
        let tree = gather(&provider, target, Purpose::Lock, self.fetcher, &spool)?;
        Ok(Files { closure: tree.closure()?, tree, spool })
    }
}

/// The path with its links followed, as far as it exists.
fn real_path(path: &Path) -> Result<PathBuf> {
    let path = path::absolute(path)?;
    let resolve = |existing: &Path| Some(fs::canonicalize(existing).ok()?.join(path.strip_prefix(existing).ok()?));
    path.ancestors().find_map(resolve).context("the path leads nowhere")
}
