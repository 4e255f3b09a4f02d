//! Moves each `[[source]]` that names the old version, and pins what it gives then.

use std::fs::File;

use acpack_format::{PackPath, Target};
use anyhow::{Context, Result, anyhow, bail};
use toml_edit::{DocumentMut, Item};

use super::{document, review::Review, versions::Versions};
use crate::{
    assemble::{
        self, Spool, Window,
        unpack::{self, Selection},
    },
    fetch::{Download, Fetcher, Integrity, Remote},
    manifest::{Source, written_sources},
    npm::releases,
    package_id::PackageId,
    provider::Provider,
};

pub struct Sources<'a> {
    provider: &'a Provider,
    versions: &'a Versions,
    fetcher: &'a Fetcher,
    /// The manifest's sources as they were, in the order of its tables.
    written: Vec<Source>,
}

impl<'a> Sources<'a> {
    pub fn new(
        provider: &'a Provider,
        versions: &'a Versions,
        fetcher: &'a Fetcher,
    ) -> Result<Self> {
        let spanned = written_sources(&provider.text)?;
        Ok(Self {
            provider,
            versions,
            fetcher,
            written: spanned.into_iter().map(toml::Spanned::into_inner).collect(),
        })
    }

    pub fn move_all(&self, manifest: &mut DocumentMut, review: &mut Review) {
        for (index, source) in self.written.iter().enumerate() {
            // A source with a version of its own does not follow the pack's.
            if source.version.is_some() {
                continue;
            }
            if let Err(error) = self.move_one(index, &mut manifest["source"], review) {
                review.demand_edit(subject(source), format!("{error:#}"));
            }
        }
    }

    fn move_one(&self, index: usize, tables: &mut Item, review: &mut Review) -> Result<()> {
        let source = &self.written[index];
        let table = &mut tables[index];
        let remote = if let Some(id) = &source.npm {
            let Some(version) = self.versions.moved_release(&id.version) else {
                return Ok(());
            };
            let moved = PackageId::new(&id.name, &version)?;
            document::set_text(&mut table["npm"], &moved.to_string());
            review.record_move(subject(source), &id.to_string(), &moved.to_string());
            Remote::Npm(moved)
        } else if source.path.is_some() {
            return self.move_local(index, tables, review);
        } else {
            let Some(remote) = self.move_urls(source, table, review)? else {
                return Ok(());
            };
            remote
        };
        let integrity = releases::integrity(&remote, "", self.fetcher).map_err(|error| {
            anyhow!(
                "{error:#}\nIf this release is not made for a target, remove that source, and leave the target out \
                 of `targets`."
            )
        })?;
        self.set_integrity(source, table, integrity, review);
        if self.has_inner_pins(source) {
            let file = self.fetcher.open(&Download { remote, integrity })?;
            self.pin_contents(index, Window::whole(&file)?, tables, review)?;
        }
        Ok(())
    }

    /// The mirrors of the new version, or `None` if no URL names the old one.
    fn move_urls(
        &self,
        source: &Source,
        table: &mut Item,
        review: &mut Review,
    ) -> Result<Option<Remote>> {
        let mut urls = Vec::new();
        for position in 0..source.urls.len() {
            let item = &mut table["urls"][position];
            let url = item.as_str().unwrap_or_default().to_owned();
            // The host is left alone, though an address may read like a version.
            let path_start = url
                .match_indices('/')
                .nth(2)
                .map_or(url.len(), |(at, _)| at);
            let (origin, path) = url.split_at(path_start);
            if let Some(path) = self.versions.moved(path) {
                let moved = format!("{origin}{path}");
                document::set_text(item, &moved);
                urls.push(moved.parse()?);
            }
        }
        if urls.is_empty() {
            // The URL may spell the version in another way, and the pack would keep the old files under the new label.
            if !source.urls.is_empty() {
                let message = format!(
                    "it stays, since no URL of it names {}. If it belongs to the release, update it yourself; if not, \
                     give it a `version` of its own",
                    self.versions.old
                );
                review.remark(subject(source), message);
            }
            return Ok(None);
        }
        let old = Remote::Urls(source.urls.clone());
        let new = Remote::Urls(urls);
        review.record_move(subject(source), &old.to_string(), &new.to_string());
        Ok(Some(new))
    }

    fn move_local(&self, index: usize, tables: &mut Item, review: &mut Review) -> Result<()> {
        let source = &self.written[index];
        let table = &mut tables[index];
        let old = table["path"].as_str().unwrap_or_default().to_owned();
        let Some(new) = self.versions.moved(&old) else {
            return Ok(());
        };
        document::set_text(&mut table["path"], &new);
        review.record_move(subject(source), &old, &new);
        let path = self.provider.local_path(new.as_ref())?;
        if path.is_dir() {
            return Ok(());
        }
        let file = File::open(&path).with_context(|| format!("cannot read {}", path.display()))?;
        if source.integrity.is_some() {
            self.set_integrity(source, table, Integrity::sha256(&file)?, review);
        }
        if self.has_inner_pins(source) {
            self.pin_contents(index, Window::whole(&file)?, tables, review)?;
        }
        Ok(())
    }

    fn set_integrity(
        &self,
        source: &Source,
        table: &mut Item,
        new: Integrity,
        review: &mut Review,
    ) {
        let old = table["integrity"].as_str().unwrap_or_default().to_owned();
        let new = new.to_string();
        document::set_text(&mut table["integrity"], &new);
        review.record_move(format!("integrity of {}", subject(source)), &old, &new);
    }

    fn has_inner_pins(&self, source: &Source) -> bool {
        !source.files.is_empty() || !self.inner(source).is_empty()
    }

    /// The positions of the sources that lie directly within `outer`.
    fn inner(&self, outer: &Source) -> Vec<usize> {
        let mut positions = Vec::new();
        for (index, source) in self.written.iter().enumerate() {
            if let Some(within) = &source.within
                && within.source == outer.name
                && Target::ALL
                    .iter()
                    .any(|&target| source.is_for(target) && outer.is_for(target))
            {
                positions.push(index);
            }
        }
        positions
    }

    /// Pins the declared `files` of a source that now has these bytes, and the sources within it.
    fn pin_contents(
        &self,
        index: usize,
        bytes: Window,
        tables: &mut Item,
        review: &mut Review,
    ) -> Result<()> {
        let source = &self.written[index];
        let spool = Spool::new(&self.fetcher.cache)?;
        let items = self.named_members(source, bytes, &spool)?;
        let member = |path: &PackPath| {
            let found = items.iter().find(|(name, _)| name == path);
            found.and_then(|(_, item)| item.blob()).with_context(|| {
                format!("it has no file {path} any more; give the path that it has now")
            })
        };
        for path in source.files.keys() {
            let hashed = &member(path)?.hashed;
            let declared = &mut tables[index]["files"][path.as_str()];
            document::set_text(&mut declared["digest"], &hashed.sha256.to_string());
            document::set(&mut declared["size"], i64::try_from(hashed.size)?);
        }
        for position in self.inner(source) {
            let inner = &self.written[position];
            let within = inner.within.as_ref().context("it lies within no source")?;
            let whole = spool.window(member(&within.member)?)?;
            let bytes = if within.offset == 0 && within.length.is_none() {
                if let Some(pin) = inner.integrity {
                    let found = pin.measure(whole.clone())?;
                    self.set_integrity(inner, &mut tables[position], found, review);
                }
                whole
            } else {
                pinned_range(inner, whole.part(within.offset, within.length))?
            };
            if self.has_inner_pins(inner) {
                self.pin_contents(position, bytes, tables, review)?;
            }
        }
        Ok(())
    }

    /// The files of `source` that it declares, or that another source lies within.
    fn named_members(
        &self,
        source: &Source,
        bytes: Window,
        spool: &Spool,
    ) -> Result<Vec<(PackPath, assemble::Item)>> {
        if let Some(name) = &source.file {
            return Ok(vec![(
                name.clone(),
                unpack::file(spool, bytes, source.decompress)?,
            )]);
        }
        let mut names: Vec<&PackPath> = source.files.keys().collect();
        for position in self.inner(source) {
            if let Some(within) = &self.written[position].within {
                names.push(&within.member);
            }
        }
        let selection = Selection {
            strip: source.leading_folders(),
            wants: &|path| names.contains(&path),
            count: None,
            hardlinks: true,
        };
        unpack::archive(spool, bytes, &selection)
    }
}

/// Nothing tells where a byte range lies in a new release, so only one that the manifest pins already is taken.
fn pinned_range<'a>(source: &Source, range: Result<Window<'a>>) -> Result<Window<'a>> {
    let found = match range {
        Ok(bytes) => {
            if let Some(pin) = source.integrity
                && pin.measure(bytes.clone())? == pin
            {
                return Ok(bytes);
            }
            format!(
                "the present range now has the integrity {}",
                Integrity::sha256(bytes)?
            )
        }
        Err(error) => error.to_string(),
    };
    bail!(
        "the source {:?} is a byte range of it. Set that source's `offset`, `length` and `integrity` for the new \
         release; {found}",
        source.name
    )
}

fn subject(source: &Source) -> String {
    let Some(targets) = &source.targets else {
        return format!("source {}", source.name);
    };
    let names: Vec<String> = targets.iter().map(ToString::to_string).collect();
    format!("source {} for {}", source.name, names.join(", "))
}
