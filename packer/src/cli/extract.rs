use std::{
    fs::{self, File},
    io,
    os::fd::AsFd,
    path::{Path, PathBuf},
};

use acpack_format::{Locations, PackRef, StoredPack, scratch::Scratch};
use anyhow::{Context, Result, ensure};

use super::options::Lookup;

/// Verify a pack and write its files into a new or empty folder
#[derive(clap::Args)]
pub struct Args {
    /// A provider's name or an address
    pack: PackRef,
    /// The folder to write
    dir: PathBuf,
    #[command(flatten)]
    lookup: Lookup,
}

impl Args {
    pub fn run(self, locations: &Locations) -> Result<()> {
        let pack = self.lookup.open(&self.pack, locations)?;
        let created = prepare_folder(&self.dir)?;
        let extracted = extract(&pack, &self.dir);
        if extracted.is_err() && created {
            // The failure to report is the first one.
            let _ = fs::remove_dir(&self.dir);
        }
        extracted.with_context(|| format!("cannot extract into {}", self.dir.display()))
    }
}

/// Makes sure that `folder` exists and is empty, and says whether it had to be created.
fn prepare_folder(folder: &Path) -> Result<bool> {
    let unwritable = || format!("cannot write {}", folder.display());
    match fs::read_dir(folder) {
        Ok(mut entries) => {
            ensure!(
                entries.next().is_none(),
                "{} is not empty; name a new or empty folder",
                folder.display()
            );
            Ok(false)
        }
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
            fs::create_dir_all(folder).with_context(unwritable)?;
            Ok(true)
        }
        Err(cause) => Err(cause).with_context(unwritable),
    }
}

/// No file gets its name until the whole pack has matched.
fn extract(pack: &StoredPack, folder: &Path) -> Result<()> {
    let staging = Scratch::create(folder)?;
    pack.begin()?
        .copy_into(File::open(staging.path())?.as_fd())?;
    for entry in fs::read_dir(staging.path())?.collect::<io::Result<Vec<_>>>()? {
        fs::rename(entry.path(), folder.join(entry.file_name()))?;
    }
    Ok(())
}
