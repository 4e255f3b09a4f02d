use std::{
    fs::File,
    io::{self, IsTerminal, Read},
    path::PathBuf,
};

use acpack_format::{Locations, Store, StoredPack};
use anyhow::{Context, Result, ensure};

use super::report::PackReport;
use crate::{terminal, transfer};

/// Verify an exported pack and put it in the store. A launch still needs its pin
#[derive(clap::Args)]
pub struct Args {
    /// The archive, or - for stdin
    file: PathBuf,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, locations: &Locations) -> Result<()> {
        let pack = self
            .import(&locations.store()?)
            .with_context(|| format!("cannot import {}", self.file.display()))?;
        let report = PackReport::new(&pack, &pack.closure()?, &locations.catalog())?;
        if self.json {
            terminal::json(&report)
        } else {
            terminal::line(format!("imported {report}"))
        }
    }

    fn import(&self, store: &Store) -> Result<StoredPack> {
        let input: Box<dyn Read> = if self.file.as_os_str() == "-" {
            ensure!(
                !io::stdin().is_terminal(),
                "stdin is a terminal; pipe the archive in, or name its file"
            );
            Box::new(io::stdin().lock())
        } else {
            Box::new(File::open(&self.file)?)
        };
        transfer::read(terminal::progress("importing").wrap_read(input), store)?.publish()
    }
}
