//! The repository that a workspace is a subfolder of.

use std::{
    env,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use super::{
    config,
    layout::{confirmed_repository, git_directory},
};

const WRITABLE_BY_ALL: u32 = 0o002;

pub struct Enclosing {
    pub work_tree: PathBuf,
    /// For a linked worktree, that of the main repository.
    pub git_directory: PathBuf,
}

/// The repository that git would find above the canonical `workspace`, unless it is in doubt.
///
/// A `.git` counts only for the folder that holds it, or for a repository that points back at that folder. So
/// whoever made it could already write all that it opens.
pub fn enclosing_repository(workspace: &Path) -> Option<Enclosing> {
    let work_tree = workspace
        .ancestors()
        .find(|folder| folder.join(".git").symlink_metadata().is_ok())?;
    if work_tree == workspace || is_past_ceiling(workspace, work_tree) {
        return None;
    }
    let entry = work_tree.join(".git");
    let own = git_directory(work_tree)?;
    let git_directory = if own == entry && is_self_contained(&own) {
        own
    } else {
        confirmed_repository(work_tree, &own).ok()?
    };

    let ours = workspace.metadata().ok()?;
    let top = work_tree.metadata().ok()?;
    let owners = [
        top.uid(),
        entry.symlink_metadata().ok()?.uid(),
        git_directory.metadata().ok()?.uid(),
    ];
    let is_sound = owners == [ours.uid(); 3]
        && top.mode() & WRITABLE_BY_ALL == 0
        && top.dev() == ours.dev()
        && !workspace.starts_with(&git_directory);
    is_sound.then(|| Enclosing {
        work_tree: work_tree.to_owned(),
        git_directory,
    })
}

/// Whether a `.git` folder is a whole repository, whose work tree is the folder above it.
fn is_self_contained(folder: &Path) -> bool {
    let settings = config::read(&folder.join("config"));
    let has_other_tree = config::work_tree(&settings)
        .is_some_and(|tree| folder.join(tree).canonicalize().ok().as_deref() != folder.parent());
    folder.join("HEAD").is_file()
        && folder.join("objects").is_dir()
        && !folder.join("commondir").exists()
        && !has_other_tree
}

/// Whether the user has told git not to look as far up as `work_tree`.
fn is_past_ceiling(workspace: &Path, work_tree: &Path) -> bool {
    let ceilings = env::var_os("GIT_CEILING_DIRECTORIES").unwrap_or_default();
    env::split_paths(&ceilings)
        .filter(|ceiling| ceiling.is_absolute())
        .filter_map(|ceiling| ceiling.canonicalize().ok())
        .any(|ceiling| {
            ceiling != workspace
                && workspace.starts_with(&ceiling)
                && ceiling.starts_with(work_tree)
        })
}
