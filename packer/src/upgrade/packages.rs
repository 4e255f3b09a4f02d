//! Reviews the manifest's replacements and its Node against the packages that npm resolved for the new version.

use anyhow::Result;
use toml_edit::DocumentMut;

use super::{document, review::Review, versions::is_older};
use crate::{
    manifest::Npm,
    npm::{
        engines::{self, Requirement},
        lockfile::Lockfile,
    },
    package_id::PackageId,
};

/// A release of a package that the npm lock has.
#[derive(PartialEq)]
struct Installed {
    id: PackageId,
    integrity: String,
}

/// A replacement is taken to be a fix: it follows a package that is still older than it, and goes once none is.
pub fn review_replacements(
    manifest: &mut DocumentMut,
    npm: &Npm,
    lockfile: &Lockfile,
    review: &mut Review,
) {
    let mut obsolete = Vec::new();
    for (index, replacement) in npm.replace.iter().enumerate() {
        let old = &replacement.old.package;
        let new = &replacement.new.package;
        let subject = format!("replacement of {old} by {new}");
        let installed = installed(lockfile, &old.name);
        let ids: Vec<String> = installed.iter().map(|found| found.id.to_string()).collect();
        let now = format!("the packages now have {}", ids.join(" and "));
        let is_fix = old.name == new.name && is_older(&old.version, &new.version);
        let mut unfixed = Vec::new();
        for found in &installed {
            if is_older(&found.id.version, &new.version)
                && !is_older(&found.id.version, &old.version)
            {
                unfixed.push(found);
            }
        }
        let has_caught_up = installed
            .iter()
            .all(|found| !is_older(&found.id.version, &new.version));

        if ids.contains(&old.to_string()) {
            if is_fix && unfixed.len() > 1 {
                review.remark(
                    subject,
                    format!("it still applies, but only to {old}, and {now}"),
                );
            }
        } else if installed.is_empty() {
            obsolete.push(index);
            review.remark(
                subject,
                format!(
                    "no package needs {} any more; --accept removes it",
                    old.name
                ),
            );
        } else if is_fix && has_caught_up {
            obsolete.push(index);
            review.remark(
                subject,
                format!("{now}, so upstream has caught up; --accept removes it"),
            );
        } else if is_fix && let [found] = unfixed.as_slice() {
            let table = &mut manifest["npm"]["replace"][index]["old"];
            document::set_text(&mut table["package"], &found.id.to_string());
            document::set_text(&mut table["integrity"], &found.integrity);
            review.remark(
                subject,
                format!("{now}; --accept has it replace {} instead", found.id),
            );
        } else {
            let mut message = format!(
                "{now}. Remove the replacement, or have it name what it should replace now:"
            );
            for Installed { id, integrity } in &installed {
                message +=
                    &format!("\nold = {{ package = \"{id}\", integrity = \"{integrity}\" }}");
            }
            review.demand_edit(subject, message);
        }
    }
    for index in obsolete.into_iter().rev() {
        document::remove(&mut manifest["npm"]["replace"], index);
    }
}

fn installed(lockfile: &Lockfile, name: &str) -> Vec<Installed> {
    let mut releases = Vec::new();
    for (folder, package) in &lockfile.packages {
        if let Ok(id) = package.id(folder)
            && id.name == name
        {
            let integrity = package.integrity.clone().unwrap_or_default();
            let release = Installed { id, integrity };
            if !releases.contains(&release) {
                releases.push(release);
            }
        }
    }
    releases
}

/// Moves `node` to another release if that meets the packages' `engines` better.
pub fn review_node(
    manifest: &mut DocumentMut,
    npm: &Npm,
    lockfile: &Lockfile,
    review: &mut Review,
) -> Result<()> {
    let Some(present) = manifest.get("node").and_then(|item| item.as_str()) else {
        return Ok(());
    };
    let mut release = present.to_owned();
    let requirements = Requirement::all_in(lockfile, npm);
    let best = engines::best_release(&requirements)?;
    if engines::misses(&requirements, &best) < engines::misses(&requirements, &release) {
        review.record_move("node, for the packages' `engines`".into(), &release, &best);
        document::set_text(&mut manifest["node"], &best);
        release = best;
    }
    if let Some(advice) = engines::advice(&requirements, &release) {
        review.remark("node".into(), advice);
    }
    Ok(())
}
