//! The download cache: files named by their digest.
//!
//! Nothing in it is believed: an entry is hashed each time it is opened. So it needs no lock and no sync, and any
//! entry may be removed at any time. An entry's modification time is when it was last used.

use std::{
    collections::BTreeSet,
    env,
    fs::{self, File},
    io::{self, Seek},
    path::{Path, PathBuf},
    time::SystemTime,
};

use acpack_format::{
    locations::xdg,
    scratch::{self, Scratch},
};
use anyhow::{Context, Result};

use super::integrity::Integrity;

const STAGING: &str = "tmp";

pub struct Cache {
    root: PathBuf,
}

/// An entry that has just been written, open at its start.
pub struct Cached {
    pub integrity: Integrity,
    pub file: File,
}

impl Cache {
    pub fn locate() -> Result<Self> {
        let root = match env::var_os("ACPACK_CACHE") {
            Some(path) if !path.is_empty() => path.into(),
            _ => xdg("XDG_CACHE_HOME", ".cache")?,
        };
        Ok(Self { root })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The folder of the entries.
    pub fn downloads(&self) -> PathBuf {
        self.root.join("downloads")
    }

    pub fn path(&self, integrity: &Integrity) -> PathBuf {
        let name = format!("{}-{}", integrity.algorithm(), integrity.hex());
        self.downloads().join(name)
    }

    /// The paths of the entries. `ACPACK_CACHE` may name a folder that has other files in `downloads`.
    pub fn entries(&self) -> Result<BTreeSet<PathBuf>> {
        let folder = self.downloads();
        let listed: Vec<_> = match fs::read_dir(&folder).and_then(Iterator::collect) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Vec::new(),
            listed => listed.with_context(|| format!("cannot read {}", folder.display()))?,
        };
        let mut paths = BTreeSet::new();
        for entry in listed {
            if entry.file_name().to_str().is_some_and(is_entry_name) {
                paths.insert(entry.path());
            }
        }
        Ok(paths)
    }

    /// A private folder on the cache's file system. What dead writers left is swept first.
    pub fn scratch(&self) -> Result<Scratch> {
        let parent = self.root.join(STAGING);
        self.sweep();
        Scratch::create(&parent).with_context(|| {
            format!(
                "cannot write {}; name another cache with ACPACK_CACHE",
                parent.display()
            )
        })
    }

    /// Removes what dead writers left.
    pub fn sweep(&self) {
        scratch::sweep(&self.root.join(STAGING));
    }

    /// The entry, if it is there and whole.
    pub fn open(&self, integrity: &Integrity) -> Result<Option<File>> {
        let path = self.path(integrity);
        match open_if_whole(&path, integrity) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            checked => checked.with_context(|| format!("cannot read {}", path.display())),
        }
    }

    /// Has `fill` write a file and give its digest, then enters it under that digest.
    pub fn insert(&self, fill: impl FnOnce(&mut File) -> Result<Integrity>) -> Result<Cached> {
        let scratch = self.scratch()?;
        let partial = scratch.path().join("download");
        let mut file = File::create_new(&partial)
            .with_context(|| format!("cannot write {}", partial.display()))?;
        let integrity = fill(&mut file)?;
        let path = self.path(&integrity);
        fs::create_dir_all(self.downloads())
            .and_then(|()| fs::rename(&partial, &path))
            .and_then(|()| file.rewind())
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Cached { integrity, file })
    }
}

fn is_entry_name(name: &str) -> bool {
    match name.split_once('-') {
        Some(("sha256" | "sha512", hex)) => {
            [64, 128].contains(&hex.len()) && const_hex::check_raw(hex)
        }
        _ => false,
    }
}

fn open_if_whole(path: &Path, integrity: &Integrity) -> io::Result<Option<File>> {
    let mut file = File::open(path)?;
    let found = integrity.measure(&file)?;
    file.rewind()?;
    // A cache that cannot be written is still good for reading.
    let _ = file.set_modified(SystemTime::now());
    if found != *integrity {
        return Ok(None);
    }
    Ok(Some(file))
}
