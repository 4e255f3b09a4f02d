use acpack_format::{Locations, Target};
use anyhow::{Context, Result};

use super::{options::Targets, report::print_transfer};
use crate::registry::{self, Reference};

/// Fetch a pack from an OCI registry, verify it and put it in the store. A launch still needs its pin
#[derive(clap::Args)]
pub struct Args {
    /// HOST/NAME:TAG or HOST/NAME@DIGEST
    reference: Reference,
    /// linux-x64, linux-arm64, darwin-arm64, darwin-x64 or all [default: this host's]
    #[arg(long)]
    target: Option<Targets>,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, locations: &Locations) -> Result<()> {
        let target = match self.target {
            Some(Targets::All) => None,
            Some(Targets::One(target)) => Some(target),
            None => Some(Target::host()?),
        };
        let pulled = registry::pull(&self.reference, target, &locations.store()?);
        let pulled = pulled.with_context(|| format!("cannot pull {}", self.reference))?;
        print_transfer(
            "pulled",
            &self.reference,
            pulled,
            self.json,
            &locations.catalog(),
        )
    }
}
