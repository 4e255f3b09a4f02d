use acpack_format::{Locations, PackRef};
use anyhow::Result;

use super::{comparison::Comparison, options::Lookup};
use crate::terminal;

/// Show what changes from one pack to another: profile, packages and files
#[derive(clap::Args)]
pub struct Args {
    /// The earlier pack: a provider's name or an address
    from: PackRef,
    /// The later pack
    to: PackRef,
    #[command(flatten)]
    lookup: Lookup,
    /// Report as JSON, with every file
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, locations: &Locations) -> Result<()> {
        let from = self.lookup.open(&self.from, locations)?;
        let to = self.lookup.open(&self.to, locations)?;
        let comparison = Comparison::new(&from, &to, &locations.catalog())?;
        if self.json {
            return terminal::json(&comparison);
        }
        comparison.print()
    }
}
