use acpack_format::{Locations, PackRef};
use anyhow::Result;

use super::options::Lookup;
use crate::{probe, terminal};

/// Start a pack's agent confined, with no network and a dummy key, as far as an open session
#[derive(clap::Args)]
pub struct Args {
    /// A provider's name or an address
    pack: PackRef,
    #[command(flatten)]
    options: probe::Options,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, locations: &Locations) -> Result<()> {
        let pack = Lookup::default().open(&self.pack, locations)?;
        let report = probe::probe(&pack, locations, &self.options)?;
        if self.json {
            terminal::json(&report)?
        } else {
            report.print()?
        }
        report.verdict(&pack.description)
    }
}
