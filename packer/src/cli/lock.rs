use acpack_format::{Locations, Name, Pins, Target};
use anyhow::Result;

use super::options::{Targets, writable_catalog};
use crate::{fetch::Fetcher, lock, provider::Provider, terminal};

/// Resolve a manifest and pin its packs
#[derive(clap::Args)]
pub struct Args {
    /// The provider
    name: Name,
    /// linux-x64, darwin-arm64 or darwin-x64, separated by commas, or all [default: those already pinned, or else all]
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
        let (provider, fetcher) = (
            Provider::load(&locations.catalog(), &self.name)?,
            Fetcher::new(false)?,
        );
        let supported = &provider.manifest.targets;
        let present = lock::present_pins(&provider)?;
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
        let (verb, mut pins) = match self.check {
            true => ("current", lock::check(&provider, &targets, &fetcher)?),
            false => (
                "locked",
                lock::lock(
                    writable_catalog(locations)?,
                    &self.name,
                    present,
                    &targets,
                    &fetcher,
                )?,
            ),
        };
        if !self.check {
            lock::note_install_scripts(&Provider::load(&provider.catalog, &self.name)?)?;
        }
        pins.targets.retain(|target, _| targets.contains(target));
        report(verb, &self.name, &pins, self.json)
    }
}

pub fn report(verb: &str, name: &Name, pins: &Pins, json: bool) -> Result<()> {
    if json {
        return terminal::json(&serde_json::json!({ "provider": name, "targets": pins.targets }));
    }
    pins.targets.iter().try_for_each(|(target, pin)| {
        terminal::line(format!("{verb} {name} {target:12} {}", pin.address))
    })
}
