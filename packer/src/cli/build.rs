use std::{collections::BTreeSet, time::Instant};

use acpack_format::{Catalog, Invalid, Locations, Name, Status, Store, StoredPack, Target};
use anyhow::{Context, Result};
use serde::Serialize;

use super::{
    options::{Targets, misplaced},
    report::PackReport,
};
use crate::{build::build, fetch::Fetcher, probe, provider::Provider, terminal};

/// Build the qualified providers and the candidates named, from their pinned sources
#[derive(clap::Args)]
pub struct Args {
    /// Candidates to build as well, separated by commas
    #[arg(long, value_name = "NAMES", value_parser = names)]
    candidate_providers: Vec<BTreeSet<Name>>,
    /// linux-x64, linux-arm64, darwin-arm64 or darwin-x64, separated by commas, or all [default: this host's]
    #[arg(long, value_delimiter = ',')]
    target: Vec<Targets>,
    /// Use only the download cache
    #[arg(long)]
    offline: bool,
    /// Then start each pack for this host as `pack probe` does
    #[arg(long)]
    probe: bool,
    #[command(flatten)]
    probing: probe::Options,
    /// Report as JSON
    #[arg(long)]
    json: bool,
    #[arg(hide = true, value_parser = misplaced("name providers with --candidate-providers=NAME,NAME"))]
    name: Option<String>,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    pack: PackReport,
    reused: bool,
    seconds: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    probe: Option<probe::Report>,
}

fn names(text: &str) -> Result<BTreeSet<Name>, Invalid> {
    text.split([',', ' '])
        .filter(|name| !name.is_empty())
        .map(str::parse)
        .collect()
}

impl Args {
    pub fn run(self, locations: &Locations) -> Result<()> {
        let catalog = locations.catalog();
        let providers = self.providers(&catalog)?;
        let mut reports = Vec::new();
        for provider in &providers {
            let store = locations.store()?;
            let fetcher = Fetcher::new(self.offline)?;
            let targets = if self.target.is_empty() {
                &vec![Targets::One(Target::host()?)]
            } else {
                &self.target
            };
            for target in Targets::among(targets, &provider.all_targets()?) {
                reports.push(self.build_one(provider, target, &store, &fetcher, locations)?);
            }
        }
        if self.json {
            terminal::json(&reports)?;
        }
        if providers.is_empty() {
            self.list_candidates(&catalog)?;
        }
        for report in &reports {
            if let Some(probe) = &report.probe {
                probe.verdict(&report.pack.description)?;
            }
        }
        Ok(())
    }

    fn build_one(
        &self,
        provider: &Provider,
        target: Target,
        store: &Store,
        fetcher: &Fetcher,
        locations: &Locations,
    ) -> Result<Report> {
        let started = Instant::now();
        let built = build(provider, target, store, fetcher)
            .with_context(|| format!("cannot build {} for {target}", provider.name))?;
        let seconds = started.elapsed().as_secs_f64();
        let pack = PackReport::new(&built.pack, &built.closure, &provider.catalog)?;
        if !self.json {
            let verb = if built.reused { "verified" } else { "built" };
            terminal::line(format!("{verb} {pack} in {seconds:.2} s"))?;
        }
        let probe = self.probe(&built.pack, locations)?;
        Ok(Report {
            pack,
            reused: built.reused,
            seconds,
            probe,
        })
    }

    fn list_candidates(&self, catalog: &Catalog) -> Result<()> {
        let mut names = Vec::new();
        for name in catalog.providers()? {
            if catalog.has_manifest(&name)? {
                names.push(name.to_string());
            }
        }
        if names.is_empty() {
            names.push("none, since the catalog has no manifest".into());
        }
        let candidates = names.join(", ");
        let text = format!(
            "nothing to build; name some with --candidate-providers=NAME,NAME. The candidates: {candidates}"
        );
        if self.json {
            terminal::note(text);
            return Ok(());
        }
        terminal::line(text)
    }

    fn probe(&self, pack: &StoredPack, locations: &Locations) -> Result<Option<probe::Report>> {
        if !self.probe {
            return Ok(None);
        }
        if Target::host().ok() != Some(pack.description.target) {
            terminal::note(format!(
                "not probed: this host cannot run {}",
                pack.description.target
            ));
            return Ok(None);
        }
        let report = probe::probe(pack, locations, &self.probing)?;
        if !self.json {
            report.print()?;
        }
        Ok(Some(report))
    }

    /// The providers to build. All are read before any is built, so that a mistake shows at once.
    fn providers(&self, catalog: &Catalog) -> Result<Vec<Provider>> {
        let mut names: BTreeSet<Name> =
            self.candidate_providers.iter().flatten().cloned().collect();
        for name in catalog.providers()? {
            if !names.contains(&name) && catalog.status(&name)? == Status::Qualified {
                names.insert(name);
            }
        }
        names
            .iter()
            .map(|name| Provider::load(catalog, name))
            .collect()
    }
}
