//! Where the settings and hooks that the user's git configuration names really lie.

use super::paths::resolve;
use crate::{
    git::{
        files::step,
        guard::{Named, named_by_user},
    },
    policy::HostFacts,
    refusal::{Code, Refusal},
};

/// Each file is noted by its real path, and by the links on the way to it.
pub fn add_to(facts: &mut HostFacts) -> Result<(), Refusal> {
    let Named {
        files,
        remotes,
        has_lfs,
    } = named_by_user(&facts.user_home, &facts.workspace.path)
        .map_err(|problem| Code::WorkspaceRefused.because(problem))?;
    let mut paths = Vec::new();
    for file in files {
        // A file that does not exist yet is known by the nearest folder that does.
        let Some((existing, resolved)) = file
            .ancestors()
            .find_map(|part| Some((part, resolve(part).ok()?)))
        else {
            continue;
        };
        let mut path = resolved.path;
        for component in file.components().skip(existing.components().count()) {
            step(&mut path, component);
        }
        paths.push(path);
        paths.extend(resolved.links.into_iter().map(|link| link.location));
    }
    // The policy is JSON, and no guarded folder has such a name.
    paths.retain(|path| path.to_str().is_some());
    facts.git_files = paths;
    facts.git_remotes = remotes;
    facts.git_lfs = has_lfs;
    Ok(())
}
