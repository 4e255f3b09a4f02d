//! The store: a folder of packs, each named by its address. Nothing in it is believed.
//!
//! A pack lies in `v1/<hex>/`, where `v1` is the storage format. It is assembled in `tmp/`, verified, synced, and
//! only then renamed into place, so a store never shows a partial pack.

use std::{
    fs::{self, File, Permissions},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use crate::{
    closure::Closure,
    description::Description,
    digest::Digest,
    error::{PackError, reading, writing},
    hash::Hint,
    profile::Profile,
    scratch::{self, Scratch},
    stored::{self, StoredPack},
};

const PACKS: &str = "v1";
const STAGING: &str = "tmp";
/// Whoever can enter the store can launch from it, whatever the builder's umask.
const FOLDER_MODE: u32 = 0o755;
const PART_MODE: u32 = 0o444;

#[derive(Debug, Clone)]
pub struct Store {
    root: PathBuf,
}

impl Store {
    pub fn new(root: PathBuf) -> Self {
        Self { root }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// A pack's folder, relative to any store.
    pub fn relative_folder(address: Digest) -> PathBuf {
        Path::new(PACKS).join(address.hex())
    }

    pub fn folder(&self, address: Digest) -> PathBuf {
        self.root.join(Self::relative_folder(address))
    }

    /// The addresses that the store claims to hold. An absent store is empty.
    pub fn addresses(&self) -> Result<Vec<Digest>, PackError> {
        let packs = self.root.join(PACKS);
        let entries: Vec<_> = match fs::read_dir(&packs) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Vec::new(),
            entries => entries
                .and_then(Iterator::collect)
                .map_err(reading(&packs))?,
        };
        let mut addresses: Vec<_> = entries
            .iter()
            .filter_map(|entry| Digest::from_hex(entry.file_name().to_str()?).ok())
            .collect();
        addresses.sort();
        Ok(addresses)
    }

    pub fn open(&self, address: Digest) -> Result<StoredPack, PackError> {
        StoredPack::open(&self.folder(address), address).map_err(|error| match error {
            PackError::Read { cause, .. } if cause.kind() == io::ErrorKind::NotFound => {
                PackError::Missing {
                    store: self.root.clone(),
                    address,
                }
            }
            other => other,
        })
    }

    /// A private folder on the store's file system. What dead writers left is swept first.
    pub fn scratch(&self) -> Result<Scratch, PackError> {
        let packs = self.root.join(PACKS);
        let staging = self.root.join(STAGING);
        if !packs.is_dir() {
            fs::create_dir_all(&packs)
                .and_then(|()| seal(&packs, FOLDER_MODE))
                .map_err(writing(&packs))?;
            sync(&self.root).map_err(writing(&self.root))?;
        }
        self.sweep();
        Scratch::create(&staging).map_err(writing(&staging))
    }

    /// Removes what dead writers left.
    pub fn sweep(&self) {
        scratch::sweep(&self.root.join(STAGING));
    }

    pub fn stage(&self) -> Result<Staged<'_>, PackError> {
        let scratch = self.scratch()?;
        let folder = scratch.path().join("pack");
        fs::create_dir(&folder).map_err(writing(&folder))?;
        Ok(Staged {
            store: self,
            folder,
            _scratch: scratch,
        })
    }

    /// Takes a pack out in one step. A launch that has opened it is not disturbed.
    pub fn remove(&self, address: Digest) -> Result<(), PackError> {
        let folder = self.folder(address);
        let trash = self.scratch()?;
        match fs::rename(&folder, trash.path().join("removed")) {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(writing(&folder)(cause)),
            _ => Ok(()),
        }
    }
}

/// A pack being written. Dropping it publishes nothing.
pub struct Staged<'a> {
    store: &'a Store,
    folder: PathBuf,
    _scratch: Scratch,
}

impl Staged<'_> {
    /// Creates one of the [`stored::PARTS`] and has `fill` write it.
    pub fn write_part(
        &self,
        part: &str,
        fill: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> Result<(), PackError> {
        let path = self.folder.join(part);
        File::create_new(&path)
            .and_then(|mut file| fill(&mut file))
            .map_err(writing(&path))
    }

    /// Writes every part but the contents. `hints` are those of each file, in closure order.
    pub fn write_metadata(
        &self,
        description: &Description,
        profile: &Profile,
        closure: &Closure,
        hints: &[Hint],
    ) -> Result<(), PackError> {
        self.write_part(stored::DESCRIPTION, |file| {
            file.write_all(&description.to_json())
        })?;
        self.write_part(stored::PROFILE, |file| file.write_all(&profile.to_json()))?;
        self.write_part(stored::CLOSURE, |file| file.write_all(&closure.to_json()))?;
        self.write_part(stored::HINTS, |file| file.write_all(hints.as_flattened()))
    }

    /// Verifies and syncs the pack, then names it. A damaged pack at that address is replaced.
    pub fn publish(self, address: Digest) -> Result<StoredPack, PackError> {
        let staged = StoredPack::open(&self.folder, address)?;
        // Sealing waits for the disk, so it runs beside the verification.
        std::thread::scope(|scope| {
            let sealing = scope.spawn(|| self.seal_all());
            let verified = staged.verify();
            let sealed = sealing.join().expect("sealing does not panic");
            verified?;
            sealed.map_err(writing(&self.folder))
        })?;

        let destination = self.store.folder(address);
        if fs::rename(&self.folder, &destination).is_err() && !self.store_holds(address) {
            self.store.remove(address)?;
            // Another writer may publish the same pack in between, which serves as well.
            if let Err(cause) = fs::rename(&self.folder, &destination)
                && !self.store_holds(address)
            {
                return Err(writing(&destination)(cause));
            }
        }
        let packs = self.store.root.join(PACKS);
        sync(&packs).map_err(writing(&packs))?;
        // The pack is not opened again, since `pack gc` may have removed it already.
        Ok(staged.moved_to(destination))
    }

    fn seal_all(&self) -> io::Result<()> {
        for part in stored::PARTS {
            seal(&self.folder.join(part), PART_MODE)?;
        }
        seal(&self.folder, FOLDER_MODE)
    }

    fn store_holds(&self, address: Digest) -> bool {
        self.store
            .open(address)
            .and_then(|pack| pack.verify())
            .is_ok()
    }
}

/// Gives a file or folder its final mode, and syncs it.
fn seal(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))?;
    sync(path)
}

fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}
