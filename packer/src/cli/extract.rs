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
        let created = match fs::read_dir(&self.dir) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                fs::create_dir_all(&self.dir).map(|()| true)
            }
            Ok(mut entries) => {
                ensure!(
                    entries.next().is_none(),
                    "{} is not empty; name a new or empty folder",
                    self.dir.display()
                );
                Ok(false)
            }
            Err(cause) => Err(cause),
        };
        let created = created.with_context(|| format!("cannot write {}", self.dir.display()))?;
        let extracted = extract(&pack, &self.dir);
        if extracted.is_err() && created {
            // The failure to report is the first one.
            let _ = fs::remove_dir(&self.dir);
        }
        extracted.with_context(|| format!("cannot extract into {}", self.dir.display()))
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
