use acpack_format::{Entry, Locations, PackRef};
use anyhow::Result;
use indicatif::DecimalBytes;
use serde_json::json;

use super::{options::Lookup, report::PackReport};
use crate::terminal;

/// Show a pack's identities and profile
#[derive(clap::Args)]
pub struct Args {
    /// A provider's name or an address
    pack: PackRef,
    #[command(flatten)]
    lookup: Lookup,
    /// List every file as well
    #[arg(long)]
    files: bool,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, locations: &Locations) -> Result<()> {
        let pack = self.lookup.open(&self.pack, locations)?;
        let closure = pack.closure()?;
        let report = PackReport::new(&pack, &closure, &locations.catalog())?;
        if self.json {
            let mut report = json!(report);
            report["launch"] = json!(pack.profile);
            if self.files {
                report["entries"] = json!(closure.entries());
            }
            return terminal::json(&report);
        }
        let description = &report.description;
        for (label, value) in [
            (
                "provider",
                format!(
                    "{} {} ({})",
                    description.provider,
                    description.version,
                    report.standing()
                ),
            ),
            ("target", description.target.to_string()),
            ("address", report.address.to_string()),
            ("closure", description.closure.to_string()),
            ("profile", description.profile.to_string()),
            (
                "files",
                format!("{}, {}", report.files, DecimalBytes(report.bytes)),
            ),
            ("stored in", pack.folder().display().to_string()),
        ] {
            terminal::line(format!("{label:10} {value}"))?;
        }
        format!("\n{}", toml::to_string(&pack.profile)?)
            .lines()
            .try_for_each(terminal::line)?;
        closure
            .entries()
            .iter()
            .filter(|_| self.files)
            .try_for_each(|entry| match entry {
                Entry::File(file) => {
                    let mode = if file.executable { 'x' } else { '-' };
                    terminal::line(format!(
                        "{} {mode} {:>10} {}",
                        file.sha256.hex(),
                        file.size,
                        file.path
                    ))
                }
                Entry::Link(link) => {
                    terminal::line(format!("{:77} {} -> {}", "", link.path, link.target))
                }
            })
    }
}
