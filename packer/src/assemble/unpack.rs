//! Puts the files of one archive or folder into the spool.

use std::{
    collections::HashMap,
    fs::{self, File},
    ops::ControlFlow,
    os::unix::fs::PermissionsExt,
    path::Path,
};

use acpack_format::PackPath;
use anyhow::{Context, Result, bail};
use rayon::prelude::*;
use walkdir::{DirEntry, WalkDir};

use super::{
    Item, Spool, Window,
    archive::{self, Budget, Member, clean_path},
};

pub type Items = Vec<(PackPath, Item)>;

/// Which files to take.
pub struct Selection<'a> {
    pub strip: usize,
    pub wants: &'a (dyn Fn(&PackPath) -> bool + Sync),
    /// How many there are, if that is known: the rest of the archive then need not be expanded.
    pub count: Option<usize>,
    pub hardlinks: bool,
}

pub fn archive(spool: &Spool, bytes: Window, selection: &Selection) -> Result<Items> {
    let (mut items, mut positions, mut taken) = (Items::new(), HashMap::new(), Budget::default());
    archive::read(bytes, &mut |name, member| {
        let Some(path) = clean_path(name, selection.strip)?.filter(selection.wants) else {
            return Ok(ControlFlow::Continue(()));
        };
        let item = match member {
            Member::File { size, executable, content } => {
                Item::File(spool.add(content, size, executable).with_context(|| path.to_string())?)
            }
            Member::Symlink(target) => Item::Link(target),
            Member::Hardlink(_) if !selection.hardlinks => return Ok(ControlFlow::Continue(())),
            Member::Hardlink(target) => match clean_path(&target, selection.strip)?.and_then(|to| positions.get(&to)) {
                Some(&position) => {
                    items.get(position).map(|(_, item): &(_, Item)| item.clone()).expect("it was pushed")
                }
                None => bail!("{path} is a hard link to {target:?}, which is not among the files taken before it"),
            },
        };
        // A hard link states no size, and becomes a whole copy.
        if let Item::File(blob) = &item {
            taken.spend(blob.hashed.size)?;
        }
        positions.insert(path.clone(), items.len());
        items.push((path, item));
        Ok(if Some(positions.len()) == selection.count { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    })?;
    Ok(items)
}

pub fn folder(spool: &Spool, root: &Path, selection: &Selection) -> Result<Items> {
    let entries: Vec<DirEntry> = WalkDir::new(root).min_depth(1).into_iter().collect::<Result<_, _>>()?;
    let take = |entry: &DirEntry| {
        let name = entry.path().strip_prefix(root)?.to_str().context("its name is not UTF-8")?;
        let Some(path) = clean_path(name, selection.strip)?.filter(selection.wants) else { return Ok(None) };
        let item = if entry.file_type().is_symlink() {
            Item::Link(fs::read_link(entry.path())?.to_str().context("its target is not UTF-8")?.to_owned())
        } else if entry.file_type().is_file() {
            let mut file = File::open(entry.path())?;
            let metadata = file.metadata()?;
            Item::File(spool.add(&mut file, metadata.len(), metadata.permissions().mode() & 0o111 != 0)?)
        } else {
            bail!("it is not a file, a folder or a link, so no pack can hold it; remove or exclude it");
        };
        Ok(Some((path, item)))
    };
    let files = entries.par_iter().filter(|entry| !entry.file_type().is_dir());
    files.filter_map(|entry| take(entry).with_context(|| format!("{:?}", entry.path())).transpose()).collect()
}
