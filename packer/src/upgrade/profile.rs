//! Finds the files that the profile names and the new release no longer has. Locking checks only the commands.

use acpack_format::{PackPath, Profile};
use anyhow::Result;

use super::{files::BothReleases, review::Review};

pub fn review(profile: &Profile, releases: &BothReleases, review: &mut Review) -> Result<()> {
    let mut paths = profile.path.clone();
    let mut templates: Vec<_> = profile.args.iter().chain(profile.env.values()).collect();
    if let Some(terminal) = &profile.terminal {
        templates.extend(&terminal.args);
    }
    for template in templates {
        if let Some((_, path)) = template.to_string().split_once("${ACPACK_ROOT}/")
            && let Ok(path) = path.parse::<PackPath>()
        {
            paths.push(path);
        }
    }
    paths.sort();
    paths.dedup();
    for path in paths {
        // Text that only looks like a path was no file of the old release either.
        if !releases.new.has(&path)?
            && let Ok(old) = releases.old()
            && old.has(&path)?
        {
            let message =
                format!("it names {path}, which is gone; give the path that the new release has");
            review.demand_edit("profile".into(), message);
        }
    }
    Ok(())
}
