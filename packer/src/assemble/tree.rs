//! The files of a pack while it is assembled.

use std::collections::{BTreeMap, btree_map};

use acpack_format::{Closure, Entry, FileEntry, Link, PackPath, closure::MAX_ENTRIES};
use anyhow::{Result, ensure};

use super::spool::Blob;

#[derive(Debug, Clone)]
pub enum Item {
    File(Blob),
    Link(String),
}

/// Files and links by their paths, in the order in which they were found.
pub type Items = Vec<(PackPath, Item)>;

impl Item {
    pub fn blob(&self) -> Option<&Blob> {
        match self {
            Self::File(blob) => Some(blob),
            Self::Link(_) => None,
        }
    }

    fn entry(&self, path: PackPath) -> Entry {
        match self {
            Self::File(Blob {
                hashed, executable, ..
            }) => Entry::File(FileEntry {
                path,
                sha256: hashed.sha256,
                size: hashed.size,
                executable: *executable,
            }),
            Self::Link(target) => Entry::Link(Link {
                path,
                target: target.clone(),
            }),
        }
    }
}

#[derive(Default)]
pub struct Tree(BTreeMap<PackPath, Item>);

impl Tree {
    /// An entry never replaces another. Real packages do list the very same file twice, which changes nothing.
    pub fn insert(&mut self, path: PackPath, item: Item) -> Result<()> {
        ensure!(
            self.0.len() < MAX_ENTRIES,
            "the files are over the limit of {MAX_ENTRIES}"
        );
        match self.0.entry(path) {
            btree_map::Entry::Vacant(place) => {
                place.insert(item);
            }
            btree_map::Entry::Occupied(place) => {
                let path = place.key();
                ensure!(
                    place.get().entry(path.clone()) == item.entry(path.clone()),
                    "{path} is there twice, and one would overwrite the other; leave one out with `only` or `exclude`"
                );
            }
        }
        Ok(())
    }

    pub fn contains(&self, path: &PackPath) -> bool {
        self.0.contains_key(path)
    }

    pub fn paths(&self) -> impl Iterator<Item = &PackPath> {
        self.0.keys()
    }

    pub fn file(&self, path: &PackPath) -> Option<&Blob> {
        self.0.get(path)?.blob()
    }

    pub fn file_mut(&mut self, path: &PackPath) -> Option<&mut Blob> {
        if let Item::File(blob) = self.0.get_mut(path)? {
            Some(blob)
        } else {
            None
        }
    }

    /// The files' contents, in closure order.
    pub fn blobs(&self) -> impl Iterator<Item = &Blob> {
        self.0.values().filter_map(Item::blob)
    }

    pub fn retain(&mut self, keep: impl FnMut(&PackPath, &mut Item) -> bool) {
        self.0.retain(keep);
    }

    pub fn closure(&self) -> Result<Closure> {
        let entries = self.0.iter().map(|(path, item)| item.entry(path.clone()));
        Ok(Closure::new(entries.collect())?)
    }
}
