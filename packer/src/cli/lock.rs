use acpack_format::{Locations, Name, Target};
use anyhow::Result;

use super::{
    options::{Targets, writable_catalog},
    report::print_pins,
};
use crate::{fetch::Fetcher, lock, provider::Provider};

/// Resolve a manifest and pin its packs
#[derive(clap::Args)]
pub struct Args {
    /// The provider
    name: Name,
    /// linux-x64, linux-arm64, darwin-arm64 or darwin-x64, separated by commas, or all [default: those already pinned, or else all]
    #[arg(long, value_delimiter = ',')]
    target: Vec<Targets>,
    /// Write nothing, and fail if the lock is stale
    #[arg(long)]
    check: bool,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, locations: &Locations) -> Result<()> {
        let provider = Provider::load(&locations.catalog(), &self.name)?;
        let fetcher = Fetcher::new(false)?;
        let present = lock::present_pins(&provider)?;
        let supported = &provider.manifest.supported.all(&present);
        let pinned: Vec<Target> = present
            .targets
            .keys()
            .copied()
            .filter(|target| supported.contains(target))
            .collect();
        let targets = match self.target.as_slice() {
            [] if pinned.is_empty() => Targets::among(&[Targets::All], supported),
            [] => pinned,
            named => Targets::among(named, supported),
        };
        let mut pins = if self.check {
            lock::check(&provider, &targets, &fetcher)?
        } else {
            let root = writable_catalog(locations)?;
            let pins = lock::lock(root, &self.name, present, &targets, &fetcher)?;
            lock::note_install_scripts(&Provider::load(&provider.catalog, &self.name)?)?;
            pins
        };
        let verb = if self.check { "current" } else { "locked" };
        pins.targets.retain(|target, _| targets.contains(target));
        print_pins(verb, &self.name, &pins, self.json)
    }
}
