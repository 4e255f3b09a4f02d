use std::collections::BTreeSet;

use acpack_format::{Entry, Locations, PackRef};
use anyhow::Result;
use serde_json::json;

use super::{options::Lookup, report::PackReport};
use crate::{
    diff::{Change, Diff},
    npm::package_folder,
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
        let (from, to) = (
            self.lookup.open(&self.from, locations)?,
            self.lookup.open(&self.to, locations)?,
        );
        let (before, after, catalog) = (from.closure()?, to.closure()?, locations.catalog());
        let Diff {
            profile,
            packages,
            files,
        } = Diff::between((&from, &before), (&to, &after))?;
        let (from, to) = (
            PackReport::new(&from, &before, &catalog)?,
            PackReport::new(&to, &after, &catalog)?,
        );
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
    mut changes: impl Iterator<Item = &'a Change<T>>,
    show: fn(&T) -> String,
) -> Result<()> {
    terminal::line("")?;
    terminal::line(if count == 0 {
        format!("{title}: no change")
    } else {
        format!("{title}: {count} changed")
    })?;
    changes.try_for_each(|Change { name, from, to }| {
        let sign = if from.is_none() {
            '+'
        } else if to.is_none() {
            '-'
        } else {
            '~'
        };
        terminal::line(format!(
            "  {sign} {name}: {}",
            from.iter()
                .chain(to)
                .map(show)
                .collect::<Vec<_>>()
                .join(" -> ")
        ))
    })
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
