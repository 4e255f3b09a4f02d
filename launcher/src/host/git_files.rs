//! Where the settings and hooks that the user's git configuration names really lie.

use std::path::{Path, PathBuf};

use super::paths::resolve;
use crate::{
    git::{files::step, guard::named_files},
    refusal::{Code, Refusal},
};

/// Each one's real path, and the links on the way to it.
pub fn find(user_home: &Path, workspace: &Path) -> Result<Vec<PathBuf>, Refusal> {
    let named = named_files(user_home, workspace)
        .map_err(|problem| Code::WorkspaceRefused.because(problem))?;
    let mut paths = Vec::new();
    for file in named {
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
    Ok(paths)
}
