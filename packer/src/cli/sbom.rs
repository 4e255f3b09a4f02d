use acpack_format::{Locations, PackRef};
use anyhow::Result;

use super::options::Lookup;
use crate::{sbom, terminal};

/// Verify a pack and print its bill of materials as CycloneDX JSON
#[derive(clap::Args)]
pub struct Args {
    /// A provider's name or an address
    pack: PackRef,
    #[command(flatten)]
    lookup: Lookup,
    /// Accepted as on the other commands; the output is always JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, locations: &Locations) -> Result<()> {
        let pack = self.lookup.open(&self.pack, locations)?;
        let closure = pack.verify()?;
        let bill = sbom::cyclonedx(&pack, &closure, &locations.catalog())?;
        terminal::json(&bill)
    }
}
