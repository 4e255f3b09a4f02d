use acpack_format::{Locations, PackRef, StoredPack, Target};
use anyhow::{Context, Result, ensure};

use super::{
    options::{Lookup, Targets},
    report::print_transfer,
};
use crate::{
    fetch::Cache,
    registry::{self, Origin, Reference},
};

/// Verify a pack and push it to an OCI registry, as an image whose one layer is a store
#[derive(clap::Args)]
pub struct Args {
    /// A provider's name or an address
    pack: PackRef,
    /// HOST/NAME:TAG
    reference: Reference,
    /// Targets separated by commas, or all. Several go under one index [default: this host's]
    #[arg(long, value_delimiter = ',')]
    target: Vec<Targets>,
    /// Record the repository that the pack was built from, as org.opencontainers.image.source
    #[arg(long, value_name = "URL")]
    source: Option<String>,
    /// Record its commit, as org.opencontainers.image.revision
    #[arg(long)]
    revision: Option<String>,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, locations: &Locations) -> Result<()> {
        let origin = Origin::new(self.source.clone(), self.revision.clone())?;
        let packs = self.packs(locations)?;
        let pushed = registry::push(packs, &self.reference, &origin, &Cache::locate()?);
        let pushed = pushed.with_context(|| format!("cannot push {}", self.reference))?;
        print_transfer(
            "pushed",
            &self.reference,
            pushed,
            self.json,
            &locations.catalog(),
        )
    }

    fn packs(&self, locations: &Locations) -> Result<Vec<StoredPack>> {
        let open = |target| Lookup { target }.open(&self.pack, locations);
        if let PackRef::Provider(name) = &self.pack {
            let pins = locations.catalog().pins(name)?;
            let pinned: Vec<Target> = pins.targets.into_keys().collect();
            let targets = Targets::among(&self.target, &pinned);
            if !targets.is_empty() {
                return targets
                    .into_iter()
                    .map(|target| open(Some(target)))
                    .collect();
            }
        }
        let pack = open(None)?;
        let own = pack.description.target;
        let named = Targets::among(&self.target, &[own]);
        ensure!(
            named.iter().all(|&target| target == own),
            "that pack is for {own}; leave out --target"
        );
        Ok(vec![pack])
    }
}
