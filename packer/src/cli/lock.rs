use acpack_format::{Locations, Name};
use anyhow::Result;

use super::{
    options::{Targets, writable_catalog},
    report::print_pins,
};
use crate::{
    fetch::Fetcher,
    lock::{self, Lock},
    provider::{Provider, manifest_text},
};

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
        let catalog = locations.catalog();
        let fetcher = Fetcher::new(false)?;
        if !self.check {
            lock::unpinned::check(&manifest_text(&catalog, &self.name)?, &fetcher)?;
        }
        let mut provider = Provider::load(&catalog, &self.name)?;
        let mut lock = Lock::read(&provider)?;
        lock::label::check(&provider, &lock.pins)?;
        let targets = match self.target.as_slice() {
            [] => lock.usual_targets(&provider),
            named => Targets::among(named, &provider.manifest.supported.all(&lock.pins)),
        };
        let mut pins = if self.check {
            lock::check(&provider, &targets, &fetcher)?
        } else {
            let root = writable_catalog(locations)?;
            lock::resolve_packages(&mut provider, &fetcher)?;
            lock.update(&provider, &targets, &fetcher)?;
            let pins = lock.write(root, &provider)?;
            lock::note_install_scripts(&provider)?;
            lock::note_stale_targets(&provider, &pins);
            pins
        };
        let verb = if self.check { "current" } else { "locked" };
        pins.targets.retain(|target, _| targets.contains(target));
        print_pins(verb, &self.name, &pins, self.json)
    }
}
