//! What git needs from outside the workspace, and which of it the agent may have.

use std::{
    io::ErrorKind,
    path::{Path, PathBuf},
};

use super::{paths::resolve, tool_settings::SYSTEM_FOLDERS};
use crate::{
    git::{self, Enclosing, Place, Surroundings, guard::named_by_user},
    policy::{HostFacts, Origin, SandboxPolicy},
};

/// The repository that the workspace is a subfolder of, unless it keeps settings and secrets rather than a project.
pub fn enclosing(host: &HostFacts) -> Option<Enclosing> {
    let found = git::enclosing_repository(&host.workspace.path)?;
    let is_private = |folder: &Path| {
        let state = &host.state.path;
        host.user_home.starts_with(folder) || state.starts_with(folder) || folder.starts_with(state)
    };
    let top = &found.work_tree;
    let is_hidden = top.file_name()?.as_encoded_bytes().starts_with(b".");
    let holds_settings = (is_hidden && top.parent() == Some(&host.user_home))
        || ["/etc", "/private/etc"].map(Path::new).contains(&&**top);
    if holds_settings || is_private(top) || is_private(&found.git_directory) {
        return None;
    }
    Some(found)
}

/// The configuration files that git inside may look for, and would stop at since it cannot read them. What it needs of
/// them is carried.
pub fn hidden_from_git(host: &HostFacts) -> Vec<PathBuf> {
    // With too many includes, none is hidden, and git stops at the first that it cannot read.
    let named = named_by_user(&host.user_home, &host.workspace.path);
    let mut files = named.unwrap_or_default().files;
    files.extend(SYSTEM_FOLDERS.map(|folder| Path::new(folder).join("gitconfig")));
    if let Some(file) = git::config::system_files().config {
        files.insert(file);
    }
    let is_closed = |file: &PathBuf| {
        file.is_file() && resolve(file).is_ok_and(|real| !is_granted(host, &real.path))
    };
    // The policy is JSON, which holds only text.
    files.retain(|file| file.to_str().is_some() && is_closed(file));
    files.into_iter().collect()
}

/// The folders in which the agent can add no hook. They are the same in each of a launch's `candidates`.
pub fn folders_with_git_rules(candidates: &[SandboxPolicy]) -> Vec<PathBuf> {
    let Some(policy) = candidates.first() else {
        return Vec::new();
    };
    let mut folders = policy.guarded.clone();
    folders.retain(|folder| policy.has_git_rules(folder));
    folders
}

/// The user's git settings, as files for `private_home`.
pub fn git_settings(host: &HostFacts, private_home: &Path, guarded: &[PathBuf]) -> git::Settings {
    let work_tree = host.paths_of(Origin::WorkTree).next();
    let work_tree = work_tree.unwrap_or(&host.workspace.path);
    let git_directory = git::git_directory(work_tree).filter(|folder| is_granted(host, folder));
    git::settings(&Surroundings {
        user_home: &host.user_home,
        private_home,
        work_tree,
        git_directory: git_directory.as_deref(),
        guarded,
        locate: &|path| locate(host, path),
    })
}

fn is_granted(host: &HostFacts, path: &Path) -> bool {
    let mut grants = host.requested.iter().chain(&host.system);
    grants.any(|grant| path.starts_with(&grant.resolved.path))
}

fn locate(host: &HostFacts, path: &Path) -> Result<Place, String> {
    use ErrorKind::{NotADirectory, NotFound, PermissionDenied};
    let resolved = match resolve(path) {
        Ok(resolved) => resolved,
        // Git outside does without these too.
        Err(cause) if matches!(cause.kind(), NotFound | NotADirectory | PermissionDenied) => {
            return Ok(Place::Absent);
        }
        Err(cause) => return Err(format!("cannot be followed: {cause}")),
    };
    let is_agents = |path: &Path| {
        // An earlier launch may have written what this one only reads or guards.
        let mut folders = host
            .writable_paths()
            .chain(host.paths_of(Origin::Workspace))
            .chain(host.paths_of(Origin::WorkTree))
            .chain(host.paths_of(Origin::GitDirectory));
        folders.any(|folder| path.starts_with(folder))
    };
    let links = || resolved.links.iter().map(|link| link.location.as_path());
    let has_agents_link = links().any(is_agents);
    if is_granted(host, &resolved.path) {
        Ok(Place::Inside {
            as_named: links().all(|link| is_granted(host, link)),
            agent_writes: has_agents_link || is_agents(&resolved.path),
            path: resolved.path,
        })
    } else if has_agents_link {
        Err(
            "is reached by a link that an agent can change; grant its target with --allow-read"
                .into(),
        )
    } else {
        Ok(Place::Outside(resolved.path))
    }
}
