use std::path::Path;

use acpack_format::{Description, Entry, Locations, PackRef};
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
        print_identities(&report, pack.folder())?;
        terminal::line("")?;
        for line in toml::to_string(&pack.profile)?.lines() {
            terminal::line(line)?;
        }
        if self.files {
            for entry in closure.entries() {
                terminal::line(describe(entry))?;
            }
        }
        Ok(())
    }
}

fn print_identities(report: &PackReport, folder: &Path) -> Result<()> {
    let row = |label: &str, value: String| terminal::line(format!("{label:10} {value}"));
    let Description {
        provider,
        version,
        target,
        closure,
        profile,
    } = &report.description;
    let standing = report.standing();
    let size = DecimalBytes(report.bytes);
    row("provider", format!("{provider} {version} ({standing})"))?;
    row("target", target.to_string())?;
    row("address", report.address.to_string())?;
    row("closure", closure.to_string())?;
    row("profile", profile.to_string())?;
    row("files", format!("{}, {size}", report.files))?;
    row("stored in", folder.display().to_string())
}

fn describe(entry: &Entry) -> String {
    match entry {
        Entry::File(file) => {
            let mode = if file.executable { 'x' } else { '-' };
            format!(
                "{} {mode} {:>10} {}",
                file.sha256.hex(),
                file.size,
                file.path
            )
        }
        Entry::Link(link) => format!("{:77} {} -> {}", "", link.path, link.target),
    }
}
