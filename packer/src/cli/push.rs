use acpack_format::{Digest, Locations, PackRef, StoredPack, Target};
use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{
    options::{Lookup, Targets},
    report::PackReport,
};
use crate::{
    fetch::Cache,
    registry::{self, Moved, Reference},
    terminal,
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
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, locations: &Locations) -> Result<()> {
        let pushed = registry::push(self.packs(locations)?, &self.reference, &Cache::locate()?);
        let pushed = pushed.with_context(|| format!("cannot push {}", self.reference))?;
        report("pushed", &self.reference, pushed, self.json, locations)
    }

    fn packs(&self, locations: &Locations) -> Result<Vec<StoredPack>> {
        let open = |target| Lookup { target }.open(&self.pack, locations);
        let targets = |had: &[Target]| Targets::among(&self.target, had);
        if let PackRef::Provider(name) = &self.pack {
            let pinned: Vec<_> = locations
                .catalog()
                .pins(name)?
                .targets
                .into_keys()
                .collect();
            if !targets(&pinned).is_empty() {
                return targets(&pinned).into_iter().map(Some).map(open).collect();
            }
        }
        let pack = open(None)?;
        let own = pack.description.target;
        ensure!(
            targets(&[own]).iter().all(|&target| target == own),
            "that pack is for {own}; leave out --target"
        );
        Ok(vec![pack])
    }
}

/// The report of a push or a pull. Its last line names the image for good, by its digest.
pub fn report(
    verb: &str,
    reference: &Reference,
    (digest, moved): (Digest, Vec<Moved>),
    json: bool,
    locations: &Locations,
) -> Result<()> {
    let (lasting, mut packs) = (
        Reference {
            digest: Some(digest),
            ..reference.clone()
        },
        Vec::<Value>::new(),
    );
    for Moved { pack, reused } in moved {
        let report = PackReport::new(&pack, &pack.closure()?, &locations.catalog())?;
        if !json {
            terminal::line(format!(
                "{}{verb} {report}",
                if reused { "already " } else { "" }
            ))?;
        }
        let mut report = json!(report);
        report["reused"] = reused.into();
        packs.push(report);
    }
    if json {
        return terminal::json(
            &json!({ "reference": lasting.to_string(), "digest": digest, "packs": packs }),
        );
    }
    terminal::line(lasting)
}
