//! Turns each `[[source]]` into files of the pack.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use acpack_format::PackPath;
use anyhow::{Context, Result, bail, ensure};

use super::{
    Blob, Item, Purpose, Spool, Window,
    unpack::{self, Items, Selection},
};
use crate::{
    fetch::{Download, Fetcher},
    manifest::{Declared, Source, Within},
    provider::Provider,
};

/// The sources of one target.
pub struct Sources<'a> {
    pub provider: &'a Provider,
    pub all: Vec<&'a Source>,
    pub purpose: Purpose,
    pub fetcher: &'a Fetcher,
    pub spool: &'a Spool,
}

impl Sources<'_> {
    /// Those that lie within no other.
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
            .filter(|source| !self.goes_unread(source))
            .filter_map(|source| source.download())
            .collect()
    }

    /// The files of an outermost source and of all within it, by their paths in the pack.
    pub fn files(&self, source: &Source) -> Result<Items> {
        let files = if self.goes_unread(source) {
            let declared = |(path, file): (&PackPath, &Declared)| {
                Ok((
                    source.place(path)?,
                    Item::File(Blob::declared(file.digest, file.size, file.executable)),
                ))
            };
            source.files.iter().map(declared).collect()
        } else {
            self.read(source)
        };
        files.with_context(|| format!("the source {:?}", source.name))
    }

    fn goes_unread(&self, source: &Source) -> bool {
        let declared = source.download().is_some() && !source.files.is_empty();
        self.purpose == Purpose::Lock && declared && self.inner(source).next().is_none()
    }

    fn inner(&self, outer: &Source) -> impl Iterator<Item = (&Source, &Within)> {
        let nested = self
            .all
            .iter()
            .filter_map(|source| Some((*source, source.within.as_ref()?)));
        nested.filter(|(_, within)| within.source == outer.name)
    }

    fn read(&self, source: &Source) -> Result<Items> {
        if let Some(download) = source.download() {
            return self.expand(source, Some(Window::whole(&self.fetcher.open(&download)?)?));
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
        self.expand(source, Some(pinned(source, Window::whole(&file)?)?))
    }

    fn local_path(&self, source: &Source) -> Result<PathBuf> {
        self.provider
            .local_path(source.path.as_ref().context("it has no path")?)
    }

    /// Without `bytes`, the source is a folder.
    fn expand(&self, source: &Source, bytes: Option<Window>) -> Result<Items> {
        let exclude = &self.provider.manifest.exclude;
        let packed = |path: &PackPath| {
            source.takes(path) && !source.place(path).is_ok_and(|to| exclude.matches(&to))
        };
        let members: Vec<_> = self
            .inner(source)
            .map(|(_, within)| &within.member)
            .collect();
        let selection = Selection {
            strip: source.strip.unwrap_or(usize::from(source.npm.is_some())),
            wants: &|path| {
                packed(path) || source.files.contains_key(path) || members.contains(&path)
            },
            count: (members.is_empty() && !source.files.is_empty()).then_some(source.files.len()),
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
                .and_then(|bytes| self.expand(inner, Some(pinned(inner, bytes)?)));
            files.extend(
                expanded.with_context(|| format!("the source {:?} within it", inner.name))?,
            );
        }
        for (path, item) in items.into_iter().filter(|(path, _)| packed(path)) {
            files.push((source.place(&path)?, item));
        }
        Ok(files)
    }

    fn member(
        &self,
        items: &Items,
        Within {
            member,
            offset,
            length,
            ..
        }: &Within,
    ) -> Result<Window<'_>> {
        match items.iter().find(|(path, _)| path == member) {
            Some((_, Item::File(blob))) => self.spool.window(blob)?.part(*offset, *length),
            _ => bail!("there is no file {member}; give its path as it is after `strip`"),
        }
    }
}

fn pinned<'a>(source: &Source, bytes: Window<'a>) -> Result<Window<'a>> {
    if let Some(pin) = source.integrity {
        let found = pin.measure(bytes.clone())?;
        ensure!(
            found == pin,
            "its integrity is {found}, not the pinned {pin}"
        );
    }
    Ok(bytes)
}

fn check_declared(source: &Source, items: &mut Items) -> Result<()> {
    let mut missing = source.files.clone();
    for (path, item) in items {
        let (
            Item::File(Blob {
                hashed, executable, ..
            }),
            Some(declared),
        ) = (item, source.files.get(path))
        else {
            continue;
        };
        let (found, Declared { digest, size, .. }) = ((hashed.sha256, hashed.size), declared);
        ensure!(
            found == (*digest, *size),
            "{path} is {} of {} bytes, not {digest} of {size}",
            found.0,
            found.1
        );
        *executable = declared.executable;
        missing.remove(path);
    }
    missing.keys().next().map_or(Ok(()), |path| {
        bail!("it has no file {path}; give its path as it is after `strip`")
    })
}
