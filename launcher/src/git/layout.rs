//! Where a work tree's repository is.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{
    config,
    files::{self, as_path},
};
use crate::refusal::{Code, Refusal};

/// Bounds the search for submodules, since an agent can make folders among them.
const MAX_MODULE_ENTRIES: usize = 10_000;

/// The path in a `.git` file.
pub fn gitfile_target(text: &[u8]) -> Option<&Path> {
    text.strip_prefix(b"gitdir: ").map(pointer_target)
}

/// The path in a `commondir` or `gitdir` file: without the line end, and up to any NUL, as git takes it.
pub fn pointer_target(text: &[u8]) -> &Path {
    let end = text
        .iter()
        .rposition(|byte| !b"\r\n".contains(byte))
        .map_or(0, |last| last + 1);
    as_path(
        text[..end]
            .split(|&byte| byte == 0)
            .next()
            .unwrap_or_default(),
    )
}

/// The canonical folder that `work_tree/.git` is or leads to.
pub fn git_directory(work_tree: &Path) -> Option<PathBuf> {
    let entry = work_tree.join(".git");
    let folder = if entry.is_dir() {
        entry
    } else {
        work_tree.join(gitfile_target(&files::read(&entry)?)?)
    };
    folder.canonicalize().ok()
}

/// The repository whose linked worktree this git directory belongs to, going by its place alone.
fn linking_repository(git_directory: &Path) -> Option<&Path> {
    let above = git_directory.parent()?;
    if above.ends_with("worktrees") {
        above.parent()
    } else {
        None
    }
}

/// The git directories outside the canonical `workspace` that git needs in order to work in it.
///
/// An earlier agent may have written the `.git` file, so only the repository's own word counts, or the caller's:
/// what lies in a `granted` folder needs nothing more.
pub fn outside_directories(workspace: &Path, granted: &[&Path]) -> Result<Vec<PathBuf>, Refusal> {
    let is_granted = |folder: &Path| {
        granted
            .iter()
            .chain([&workspace])
            .any(|grant| folder.starts_with(grant))
    };
    let outside = |folder: &PathBuf| !is_granted(folder) && folder.join("HEAD").is_file();
    let Some(own) = git_directory(workspace).filter(outside) else {
        return Ok(Vec::new());
    };
    match confirmed_repository(workspace, &own) {
        Ok(folder) => Ok(vec![folder]),
        Err(remedy) => Err(Code::WorkspaceRefused.because(format_args!(
            "the workspace's .git leads to {own:?}, which does not name this workspace as its work tree; \
             if it is this workspace's repository, run `{remedy}` in the workspace or pass --allow-write for it, \
             and otherwise remove .git"
        ))),
    }
}

/// The repository of the git directory `own`, if that names `work_tree` as its work tree. The error is the command
/// that would make it do so.
pub fn confirmed_repository(work_tree: &Path, own: &Path) -> Result<PathBuf, &'static str> {
    let follow = |name| {
        let text = files::read(&own.join(name))?;
        own.join(pointer_target(&text)).canonicalize().ok()
    };
    if let Some(common) = follow("commondir") {
        let is_confirmed = follow("gitdir") == Some(work_tree.join(".git"))
            && linking_repository(own) == Some(&common)
            && common.join("objects").is_dir();
        return if is_confirmed {
            Ok(common)
        } else {
            Err("git worktree repair")
        };
    }
    let settings = ["config", "config.worktree"].map(|name| config::read(&own.join(name)));
    let settings = settings.concat();
    let named = config::work_tree(&settings).and_then(|path| own.join(path).canonicalize().ok());
    if named.as_deref() == Some(work_tree) && own.join("objects").is_dir() {
        Ok(own.to_owned())
    } else {
        Err("git config core.worktree \"$PWD\"")
    }
}

/// The folder that holds the configuration and hooks of a git directory.
pub fn common_directory(git_directory: &Path) -> &Path {
    linking_repository(git_directory).unwrap_or(git_directory)
}

/// The git directories of the submodules of `git_directory`, at any depth.
pub fn submodule_directories(git_directory: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut pending = vec![git_directory.join("modules")];
    let mut entries_left = MAX_MODULE_ENTRIES;
    while let Some(folder) = pending.pop() {
        let Ok(entries) = fs::read_dir(&folder) else {
            continue;
        };
        for entry in entries.flatten().take(entries_left) {
            entries_left -= 1;
            if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                continue;
            }
            let path = entry.path();
            // A submodule's name may have several parts, each of which is a folder.
            if path.join("HEAD").is_file() {
                pending.push(path.join("modules"));
                found.push(path);
            } else {
                pending.push(path);
            }
        }
    }
    found
}

/// Where a linked worktree's git directory says that its work tree is.
pub fn linked_work_tree(git_directory: &Path) -> Option<PathBuf> {
    let text = files::read(&git_directory.join("gitdir"))?;
    let mut dot_git = git_directory.to_owned();
    for component in pointer_target(&text).components() {
        files::step(&mut dot_git, component);
    }
    dot_git.parent().map(Path::to_owned)
}
