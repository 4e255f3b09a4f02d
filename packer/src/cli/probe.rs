use acpack_format::{Locations, PackRef};
use anyhow::Result;

use super::options::Lookup;
use crate::{lock, probe, provider::Provider, terminal};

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
        if let PackRef::Provider(name) = &self.pack
            && let Ok(provider) = Provider::load(&locations.catalog(), name)
            && lock::is_stale(&provider, &pack.description)
        {
            let command = provider.lock_command();
            terminal::note(format!(
                "this probes {name} as it was locked, without your edits; run: {command}"
            ));
        }
        let report = probe::probe(&pack, locations, &self.options)?;
        if self.json {
            terminal::json(&report)?
        } else {
            report.print()?
        }
        report.verdict(&pack.description)
    }
}
