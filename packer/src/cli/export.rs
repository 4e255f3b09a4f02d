use std::{
    fs::{self, File, Permissions},
    io::{self, IsTerminal},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use acpack_format::{Locations, PackRef, StoredPack};
use anyhow::{Context, Result, ensure};

use super::options::Lookup;
use crate::transfer::export;

/// Verify a pack and write it as a reproducible .tar.zst
#[derive(clap::Args)]
pub struct Args {
    /// A provider's name or an address
    pack: PackRef,
    /// The archive to write, or - for stdout
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    lookup: Lookup,
}

impl Args {
    pub fn run(self, locations: &Locations) -> Result<()> {
        let pack = self.lookup.open(&self.pack, locations)?;
        if self.output.as_os_str() == "-" {
            ensure!(
                !io::stdout().is_terminal(),
                "an archive is not for a terminal; redirect it, or name a file"
            );
            return export(&pack, io::stdout().lock());
        }
        to_file(&pack, &self.output)
            .with_context(|| format!("cannot export to {}", self.output.display()))
    }
}

/// The file is replaced in one step, so a failure leaves the old one.
fn to_file(pack: &StoredPack, path: &Path) -> Result<()> {
    // A device or a pipe is written to, and so is the file behind a link.
    if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
        return export(pack, File::options().write(true).open(path)?);
    }
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path
        .parent()
        .filter(|folder| folder.is_dir())
        .context("there is no such folder")?;
    let mut builder = tempfile::Builder::new();
    let partial = builder
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)?;
    export(pack, partial.as_file())?;
    partial.as_file().sync_all()?;
    partial.persist(path)?;
    Ok(())
}
