//! How `pack diff` and `pack upgrade` show what changes from one pack to another.

use std::collections::BTreeSet;

use acpack_format::{Catalog, Entry, StoredPack};
use anyhow::Result;
use serde::Serialize;

use super::report::PackReport;
use crate::{
    diff::{Change, Diff, Side},
    package_id::package_folder,
    terminal,
};

#[derive(Serialize)]
pub struct Comparison {
    from: PackReport,
    to: PackReport,
    #[serde(flatten)]
    diff: Diff,
}

impl Comparison {
    pub fn new(from: &StoredPack, to: &StoredPack, catalog: &Catalog) -> Result<Self> {
        let before = from.closure()?;
        let after = to.closure()?;
        let earlier = Side {
            pack: from,
            closure: &before,
        };
        let later = Side {
            pack: to,
            closure: &after,
        };
        Ok(Self {
            diff: Diff::between(earlier, later)?,
            from: PackReport::new(from, &before, catalog)?,
            to: PackReport::new(to, &after, catalog)?,
        })
    }

    pub fn print(&self) -> Result<()> {
        let Diff {
            profile,
            packages,
            files,
        } = &self.diff;
        terminal::line(format!("from {}", self.from))?;
        terminal::line(format!("to   {}", self.to))?;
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
