use std::collections::BTreeSet;

use acpack_format::{Entry, Locations, PackRef};
use anyhow::Result;
use serde_json::json;

use super::{options::Lookup, report::PackReport};
use crate::{
    diff::{Change, Diff, Side},
    package_id::package_folder,
    terminal,
};

/// Show what changes from one pack to another: profile, packages and files
#[derive(clap::Args)]
pub struct Args {
    /// The earlier pack: a provider's name or an address
    from: PackRef,
    /// The later pack
    to: PackRef,
    #[command(flatten)]
    lookup: Lookup,
    /// Report as JSON, with every file
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, locations: &Locations) -> Result<()> {
        let from = self.lookup.open(&self.from, locations)?;
        let to = self.lookup.open(&self.to, locations)?;
        let before = from.closure()?;
        let after = to.closure()?;
        let catalog = locations.catalog();
        let earlier = Side {
            pack: &from,
            closure: &before,
        };
        let later = Side {
            pack: &to,
            closure: &after,
        };
        let Diff {
            profile,
            packages,
            files,
        } = Diff::between(earlier, later)?;
        let from = PackReport::new(&from, &before, &catalog)?;
        let to = PackReport::new(&to, &after, &catalog)?;
        if self.json {
            return terminal::json(
                &json!({ "from": from, "to": to, "profile": profile, "packages": packages, "files": files }),
            );
        }
        terminal::line(format!("from {from}"))?;
        terminal::line(format!("to   {to}"))?;
        section("profile", profile.len(), profile.iter(), String::clone)?;
        section("packages", packages.len(), packages.iter(), String::clone)?;

        // A package's new version speaks for its files. A file that changes without one is worth a line.
        let upgraded: BTreeSet<&str> = packages.iter().map(|change| change.name.as_str()).collect();
        let (hidden, shown): (Vec<_>, Vec<_>) = files.iter().partition(|change| {
            package_folder(&change.name).is_some_and(|folder| upgraded.contains(folder))
        });
        section("files", files.len(), shown.into_iter(), describe)?;
        if !hidden.is_empty() {
            terminal::line(format!(
                "  {} in the packages above, which --json lists",
                hidden.len()
            ))?;
        }
        Ok(())
    }
}

fn section<'a, T: 'a>(
    title: &str,
    count: usize,
    changes: impl Iterator<Item = &'a Change<T>>,
    show: fn(&T) -> String,
) -> Result<()> {
    terminal::line("")?;
    terminal::line(if count == 0 {
        format!("{title}: no change")
    } else {
        format!("{title}: {count} changed")
    })?;
    for Change { name, from, to } in changes {
        let line = match (from, to) {
            (Some(from), Some(to)) => format!("  ~ {name}: {} -> {}", show(from), show(to)),
            (None, Some(to)) => format!("  + {name}: {}", show(to)),
            (Some(from), None) => format!("  - {name}: {}", show(from)),
            (None, None) => continue,
        };
        terminal::line(line)?;
    }
    Ok(())
}

fn describe(entry: &Entry) -> String {
    match entry {
        Entry::File(file) => format!(
            "{} bytes{}",
            file.size,
            if file.executable { ", executable" } else { "" }
        ),
        Entry::Link(link) => format!("link to {}", link.target),
    }
}
