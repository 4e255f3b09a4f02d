//! Turns each `[[source]]` into files of the pack.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use acpack_format::PackPath;
use anyhow::{Context, Result, bail, ensure};

use super::{
    spool::{Blob, Spool},
    tree::{Item, Items},
    unpack::{self, Selection},
    window::Window,
};
use crate::{
    fetch::{Download, Fetcher},
    manifest::{Declared, Source, Within},
    provider::Provider,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Build,
    /// Only the closure is wanted, so a source that declares its files is not fetched.
    Lock,
}

/// The sources of one target.
pub struct Sources<'a> {
    pub provider: &'a Provider,
    pub all: Vec<&'a Source>,
    pub purpose: Purpose,
    pub fetcher: &'a Fetcher,
    pub spool: &'a Spool,
}

impl Sources<'_> {
    /// The sources that lie within no other.
    pub fn outermost(&self) -> Vec<&Source> {
        self.all
            .iter()
            .copied()
            .filter(|source| source.within.is_none())
            .collect()
    }

    pub fn downloads(&self) -> Vec<Download> {
        self.all
            .iter()
            .filter(|source| !self.declaration_suffices(source))
            .filter_map(|source| source.download())
            .collect()
    }

    /// The files of an outermost source and of all within it, by their paths in the pack.
    pub fn files(&self, source: &Source) -> Result<Items> {
        let files = if self.declaration_suffices(source) {
            declared_files(source)
        } else {
            self.read(source)
        };
        files.with_context(|| format!("the source {:?}", source.name))
    }

    /// Whether the source's declared files are all that is needed, so that it is not fetched.
    fn declaration_suffices(&self, source: &Source) -> bool {
        let declared = source.download().is_some() && !source.files.is_empty();
        self.purpose == Purpose::Lock && declared && self.inner(source).next().is_none()
    }

    /// The sources that lie directly within `outer`.
    fn inner(&self, outer: &Source) -> impl Iterator<Item = (&Source, &Within)> {
        let nested = self
            .all
            .iter()
            .filter_map(|source| Some((*source, source.within.as_ref()?)));
        nested.filter(|(_, within)| within.source == outer.name)
    }

    fn read(&self, source: &Source) -> Result<Items> {
        if let Some(download) = source.download() {
            let file = self.fetcher.open(&download)?;
            return self.expand(source, Some(Window::whole(&file)?));
        }
        let path = self.local_path(source)?;
        if path.is_dir() {
            ensure!(
                source.integrity.is_none() && source.file.is_none(),
                "a folder takes no integrity and no file"
            );
            return self.expand(source, None);
        }
        let file = File::open(&path).with_context(|| format!("cannot read {}", path.display()))?;
        self.expand_checked(source, Window::whole(&file)?)
    }

    fn local_path(&self, source: &Source) -> Result<PathBuf> {
        self.provider
            .local_path(source.path.as_ref().context("it has no path")?)
    }

    /// Checks the bytes against the source's integrity, if it has one, and then expands them.
    fn expand_checked(&self, source: &Source, bytes: Window) -> Result<Items> {
        if let Some(pin) = source.integrity {
            let found = pin.measure(bytes.clone())?;
            ensure!(
                found == pin,
                "its integrity is {found}, not the pinned {pin}"
            );
        }
        self.expand(source, Some(bytes))
    }

    /// Without `bytes`, the source is a folder.
    fn expand(&self, source: &Source, bytes: Option<Window>) -> Result<Items> {
        let exclude = &self.provider.manifest.exclude;
        let is_packed = |path: &PackPath| {
            source.takes(path) && !source.place(path).is_ok_and(|to| exclude.matches(&to))
        };
        let members: Vec<_> = self
            .inner(source)
            .map(|(_, within)| &within.member)
            .collect();
        let is_count_known = members.is_empty() && !source.files.is_empty();
        let selection = Selection {
            strip: source.leading_folders(),
            wants: &|path| {
                is_packed(path) || source.files.contains_key(path) || members.contains(&path)
            },
            count: is_count_known.then_some(source.files.len()),
            hardlinks: true,
        };
        let skips = |path: &Path, is_folder: bool| {
            let mut named = source.files.keys().chain(members.iter().copied());
            let place = source.place_unchecked(path);
            let excluded = if is_folder {
                exclude.covers(place)
            } else {
                exclude.matches(place)
            };
            excluded && !named.any(|named| Path::new(named.as_str()).starts_with(path))
        };
        let mut items = match (bytes, &source.file) {
            (Some(bytes), Some(name)) => vec![(
                name.clone(),
                unpack::file(self.spool, bytes, source.decompress)?,
            )],
            (Some(bytes), None) => unpack::archive(self.spool, bytes, &selection)?,
            (None, _) => unpack::folder(self.spool, &self.local_path(source)?, &selection, skips)?,
        };
        ensure!(
            !items.is_empty(),
            "it gives no file; check its `strip` and `only`, and the manifest's `exclude`"
        );
        check_declared(source, &mut items)?;

        let mut files = Items::new();
        for (inner, within) in self.inner(source) {
            let expanded = self
                .member(&items, within)
                .and_then(|bytes| self.expand_checked(inner, bytes));
            files.extend(
                expanded.with_context(|| format!("the source {:?} within it", inner.name))?,
            );
        }
        for (path, item) in items.into_iter().filter(|(path, _)| is_packed(path)) {
            files.push((source.place(&path)?, item));
        }
        Ok(files)
    }

    fn member(&self, items: &Items, within: &Within) -> Result<Window<'_>> {
        let member = &within.member;
        let Some((_, Item::File(blob))) = items.iter().find(|(path, _)| path == member) else {
            bail!("there is no file {member}; give its path as it is after `strip`");
        };
        self.spool.window(blob)?.part(within.offset, within.length)
    }
}

/// The files as the source declares them, without their bytes.
fn declared_files(source: &Source) -> Result<Items> {
    let mut items = Items::new();
    for (path, file) in &source.files {
        let blob = Blob::declared(file.digest, file.size, file.executable);
        items.push((source.place(path)?, Item::File(blob)));
    }
    Ok(items)
}

/// Checks that each declared file is there and is as declared, and gives it its declared mode.
fn check_declared(source: &Source, items: &mut Items) -> Result<()> {
    let mut missing = source.files.clone();
    for (path, item) in items {
        let Item::File(blob) = item else {
            continue;
        };
        let Some(&Declared {
            digest,
            size,
            executable,
        }) = source.files.get(path)
        else {
            continue;
        };
        let found = &blob.hashed;
        ensure!(
            found.sha256 == digest && found.size == size,
            "{path} is {} of {} bytes, not {digest} of {size}",
            found.sha256,
            found.size
        );
        blob.executable = executable;
        missing.remove(path);
    }
    if let Some(path) = missing.keys().next() {
        bail!("it has no file {path}; give its path as it is after `strip`");
    }
    Ok(())
}
