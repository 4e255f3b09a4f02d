use acpack_format::{Digest, Locations, PackRef};
use anyhow::{Result, ensure};
use serde_json::json;

use super::{options::Lookup, report::PackReport};
use crate::terminal;

/// Check every byte of packs against their addresses
#[derive(clap::Args)]
pub struct Args {
    /// Providers' names or addresses [default: all that is stored]
    #[arg(value_name = "PACK")]
    packs: Vec<PackRef>,
    #[command(flatten)]
    lookup: Lookup,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(mut self, locations: &Locations) -> Result<()> {
        if self.packs.is_empty() {
            let addresses = locations.store()?.addresses()?;
            self.packs = addresses.into_iter().map(PackRef::Address).collect();
        }
        let mut reports = Vec::new();
        let mut failed = 0;
        for pack in &self.packs {
            let address: Digest = self.lookup.address(pack, locations)?;
            match self.verify(pack, locations) {
                Ok(report) if self.json => {
                    let mut report = json!(report);
                    report["ok"] = true.into();
                    reports.push(report);
                }
                Ok(report) => terminal::line(format!("ok {report}"))?,
                Err(error) => {
                    failed += 1;
                    terminal::note(format!("{address}: {error:#}"));
                    reports.push(
                        json!({ "address": address, "ok": false, "error": format!("{error:#}") }),
                    );
                }
            }
        }
        if self.json {
            terminal::json(&reports)?;
        } else if self.packs.is_empty() {
            terminal::line(format!(
                "the store {} is empty",
                locations.store()?.root().display()
            ))?;
        }
        ensure!(
            failed == 0,
            "{failed} of {} packs failed; build, import or pull them again",
            self.packs.len()
        );
        Ok(())
    }

    fn verify(&self, pack: &PackRef, locations: &Locations) -> Result<PackReport> {
        let pack = self.lookup.open(pack, locations)?;
        let closure = pack.verify()?;
        PackReport::new(&pack, &closure, &locations.catalog())
    }
}
