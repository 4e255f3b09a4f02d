use acpack_format::{Description, Digest, Locations};
use anyhow::{Context, Result};
use indicatif::DecimalBytes;
use serde_json::json;

use crate::{
    fetch::Cache,
    gc::{self, Garbage},
    terminal,
};

/// Remove the packs that no catalog pins and no session uses, idle shared snapshots, and the downloads that the catalog does not need
#[derive(clap::Args)]
pub struct Args {
    /// Say what would go, and remove nothing
    #[arg(long)]
    dry_run: bool,
    /// Keep this pack too, such as one that is launched by its address
    #[arg(long, value_name = "ADDRESS", value_delimiter = ',')]
    keep: Vec<Digest>,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(mut self, locations: &Locations) -> Result<()> {
        let store = locations.store()?;
        let cache = Cache::locate()?;
        if let Ok(state) = locations.state() {
            let unread = || {
                format!(
                    "nothing was removed: cannot read the sessions in {}",
                    state.display()
                )
            };
            self.keep
                .extend(gc::in_sessions(&state).with_context(unread)?);
        }
        let garbage = Garbage::find(&locations.catalog(), &store, &cache, &self.keep)
            .context("nothing was removed")?;
        // Snapshots go first, since removing them takes no room and the store may be read-only.
        let snapshots = match locations.state() {
            Ok(state) => gc::collect_snapshots(&state, self.dry_run)?,
            Err(_) => Vec::new(),
        };
        if !self.dry_run {
            garbage.remove(&store, &cache)?;
        }
        let Garbage { packs, downloads } = garbage;
        let pack_bytes: u64 = packs.iter().map(|pack| pack.bytes).sum();
        let download_bytes: u64 = downloads.iter().map(|stale| stale.bytes).sum();
        let snapshot_bytes: u64 = snapshots.iter().map(|idle| idle.bytes).sum();
        let bytes = pack_bytes + download_bytes + snapshot_bytes;
        if self.json {
            let report = json!({ "dry_run": self.dry_run, "packs": packs, "downloads": downloads, "snapshots": snapshots, "bytes": bytes });
            return terminal::json(&report);
        }
        let verb = if self.dry_run {
            "would remove"
        } else {
            "removed"
        };
        for pack in &packs {
            let name = match &pack.description {
                Some(Description {
                    provider,
                    version,
                    target,
                    ..
                }) => format!("{provider} {version} {target}"),
                None => "the damaged pack".into(),
            };
            terminal::line(format!(
                "{verb} {name} {} ({})",
                pack.address,
                DecimalBytes(pack.bytes)
            ))?;
        }
        for snapshot in &snapshots {
            terminal::line(format!(
                "{verb} the shared snapshot of {} ({})",
                snapshot.address,
                DecimalBytes(snapshot.bytes)
            ))?;
        }
        let packs = packs.len();
        let downloads = downloads.len();
        terminal::line(format!(
            "{verb} {} in all (packs: {packs}, downloads: {downloads})",
            DecimalBytes(bytes)
        ))
    }
}
