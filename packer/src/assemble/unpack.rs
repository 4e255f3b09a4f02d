//! Puts the files of one source into the spool.

use std::{
    collections::HashMap,
    fmt::Display,
    fs::{self, File},
    io,
    ops::ControlFlow,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use acpack_format::{PackPath, closure::MAX_TOTAL_BYTES};
use anyhow::{Context, Result, anyhow, bail, ensure};
use rayon::prelude::*;
use walkdir::{DirEntry, WalkDir};

use super::{
    archive::{self, Member, clean_path},
    budget::Budget,
    format::Format,
    spool::Spool,
    tree::{Item, Items},
    window::Window,
};

const ADVICE: &str = "mend it, or leave it out with `exclude`";

/// Which files to take.
pub struct Selection<'a> {
    pub strip: usize,
    pub wants: &'a (dyn Fn(&PackPath) -> bool + Sync),
    /// How many there are, if that is known: the rest of the archive then need not be expanded.
    pub count: Option<usize>,
    pub hardlinks: bool,
}

/// All of `bytes` as one file.
pub fn file(spool: &Spool, mut bytes: Window, decompress: bool) -> Result<Item> {
    if !decompress {
        let size = bytes.size;
        return Ok(Item::File(spool.add(&mut bytes, size, false)?));
    }
    let (Format::OneFile(compression) | Format::Tar(Some(compression))) = Format::of(&bytes)?
    else {
        bail!("it is not gzip, zstd or bzip2; remove `decompress`");
    };
    let size = compression.expanded_size(&bytes)?;
    let mut decoder = compression.decoder(bytes)?;
    Ok(Item::File(spool.add(&mut decoder, size, false)?))
}

pub fn archive(spool: &Spool, bytes: Window, selection: &Selection) -> Result<Items> {
    let mut items = Items::new();
    let mut positions: HashMap<PackPath, usize> = HashMap::new();
    let mut budget = Budget::default();
    archive::read(bytes, &mut |name, member| {
        let Some(path) = clean_path(name, selection.strip)?.filter(selection.wants) else {
            return Ok(ControlFlow::Continue(()));
        };
        spool.count_entry()?;
        let item = match member {
            Member::File {
                size,
                executable,
                content,
            } => {
                let blob = spool.add(content, size, executable);
                Item::File(blob.with_context(|| path.to_string())?)
            }
            Member::Symlink(target) => Item::Link(target),
            Member::Hardlink(_) if !selection.hardlinks => return Ok(ControlFlow::Continue(())),
            Member::Hardlink(target) => {
                let original = clean_path(&target, selection.strip)?;
                let Some(&position) = original.and_then(|original| positions.get(&original)) else {
                    bail!(
                        "{path} is a hard link to {target:?}, which is not among the files taken before it"
                    );
                };
                let (_, item) = &items[position];
                item.clone()
            }
        };
        // A hard link states no size, and becomes a whole copy.
        if let Item::File(blob) = &item {
            budget.spend(blob.hashed.size)?;
        }
        positions.insert(path.clone(), items.len());
        items.push((path, item));
        Ok(if Some(positions.len()) == selection.count {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        })
    })?;
    Ok(items)
}

/// `skips` is asked of each path, after `strip`, and whether it is a folder's. What it skips is never read.
pub fn folder(
    spool: &Spool,
    root: &Path,
    selection: &Selection,
    skips: impl Fn(&Path, bool) -> bool,
) -> Result<Items> {
    let is_skipped = |entry: &DirEntry| {
        let path: PathBuf = entry
            .path()
            .iter()
            .skip(root.iter().count() + selection.strip)
            .collect();
        entry.depth() > selection.strip && skips(&path, entry.file_type().is_dir())
    };
    let mut wanted = Vec::new();
    let mut bytes = 0_u64;
    let walk = WalkDir::new(root).min_depth(1).into_iter();
    for entry in walk.filter_entry(|entry| !is_skipped(entry)) {
        let entry = entry.map_err(|error| {
            let path = error.path().unwrap_or(root).to_owned();
            cannot_pack(&path, io::Error::from(error).kind())
        })?;
        if entry.file_type().is_dir() {
            continue;
        }
        let Some(name) = entry.path().strip_prefix(root)?.to_str() else {
            return Err(cannot_pack(entry.path(), "its name is not UTF-8"));
        };
        let path =
            clean_path(name, selection.strip).map_err(|cause| cannot_pack(entry.path(), cause))?;
        let Some(path) = path.filter(selection.wants) else {
            continue;
        };
        // All files are counted before any is copied, so that too large a folder is refused at once.
        spool.count_entry()?;
        bytes = bytes.saturating_add(entry.metadata()?.len());
        ensure!(
            bytes <= MAX_TOTAL_BYTES,
            "the files are over the limit of {MAX_TOTAL_BYTES} bytes"
        );
        wanted.push((path, entry));
    }
    let read = |(path, entry): (PackPath, DirEntry)| {
        let item = read_entry(spool, &entry).with_context(|| format!("{:?}", entry.path()))?;
        Ok((path, item))
    };
    wanted.into_par_iter().map(read).collect()
}

fn read_entry(spool: &Spool, entry: &DirEntry) -> Result<Item> {
    if entry.file_type().is_symlink() {
        let target = fs::read_link(entry.path())?;
        let target = target.to_str().context("its target is not UTF-8")?;
        return Ok(Item::Link(target.to_owned()));
    }
    ensure!(
        entry.file_type().is_file(),
        "it is not a file, a folder or a link, so no pack can hold it; {ADVICE}"
    );
    let mut file = File::open(entry.path()).map_err(|cause| anyhow!("{cause}; {ADVICE}"))?;
    let metadata = file.metadata()?;
    let executable = metadata.permissions().mode() & 0o111 != 0;
    let blob = spool.add(&mut file, metadata.len(), executable)?;
    Ok(Item::File(blob))
}

fn cannot_pack(path: &Path, cause: impl Display) -> anyhow::Error {
    anyhow!("{path:?}: {cause}; {ADVICE}")
}
