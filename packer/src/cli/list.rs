use acpack_format::{Closure, Digest, Locations, PackError, Store, StoredPack};
use anyhow::Result;

use super::report::PackReport;
use crate::terminal;

/// List the stored packs, without verifying their files
#[derive(clap::Args)]
pub struct Args {
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, locations: &Locations) -> Result<()> {
        let store = locations.store()?;
        let catalog = locations.catalog();
        let mut reports = Vec::new();
        for address in store.addresses()? {
            match open(&store, address) {
                Ok((pack, closure)) => reports.push(PackReport::new(&pack, &closure, &catalog)?),
                Err(error) => terminal::note(format!("{address}: {error}")),
            }
        }
        reports.sort_by_key(|report| {
            (
                report.description.provider.clone(),
                report.description.target,
            )
        });
        if self.json {
            return terminal::json(&reports);
        }
        if reports.is_empty() {
            terminal::note(format!(
                "{} holds no pack; `pack build` lists what can be built",
                store.root().display()
            ));
        }
        reports.iter().try_for_each(terminal::line)
    }
}

fn open(store: &Store, address: Digest) -> Result<(StoredPack, Closure), PackError> {
    let pack = store.open(address)?;
    let closure = pack.closure()?;
    Ok((pack, closure))
}
