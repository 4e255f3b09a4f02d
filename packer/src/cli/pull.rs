use std::collections::BTreeMap;

use acpack_format::{Digest, Locations, PackRef, Target};
use anyhow::{Context, Result, bail, ensure};

use super::{options::Targets, report::print_transfer};
use crate::registry::{self, Reference, Wanted};

/// Fetch a pack from an OCI registry, verify it and put it in the store. A launch still needs its pin
#[derive(clap::Args)]
pub struct Args {
    /// HOST/NAME:TAG or HOST/NAME@DIGEST
    reference: Reference,
    /// linux-x64, linux-arm64, darwin-arm64, darwin-x64 or all [default: this host's]
    #[arg(long)]
    target: Option<Targets>,
    /// Store only this pack: an address, or a provider's name for what the catalog pins
    #[arg(long, value_name = "PACK")]
    expect: Option<PackRef>,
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
        let expected = match &self.expect {
            Some(pack) => Some(addresses(pack, target, locations)?),
            None => None,
        };
        let wanted = Wanted {
            target,
            addresses: expected.as_ref(),
        };
        let pulled = registry::pull(&self.reference, wanted, &locations.store()?);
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

/// The addresses that `pack` stands for on one target or, with `None`, on all.
fn addresses(
    pack: &PackRef,
    target: Option<Target>,
    locations: &Locations,
) -> Result<BTreeMap<Target, Digest>> {
    let catalog = locations.catalog();
    if let Some(target) = target {
        return Ok(BTreeMap::from([(target, catalog.resolve(pack, target)?)]));
    }
    let PackRef::Provider(name) = pack else {
        bail!(
            "an address is one target's pack; with --target all, give --expect a provider's name"
        );
    };
    let pins = catalog.pins(name)?.targets;
    ensure!(!pins.is_empty(), "the catalog pins no pack of {name}");
    Ok(pins
        .iter()
        .map(|(&target, pin)| (target, pin.address))
        .collect())
}
