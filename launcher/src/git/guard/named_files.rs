//! The files that the user's configuration makes part of itself, wherever they lie.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use crate::git::{
    config::{self, MAX_INCLUDE_DEPTH},
    layout::{common_directory, git_directory},
};

/// Far more than anyone includes. A repository that an unguarded agent left could name millions.
const MAX_FILES: usize = 1000;

/// The user's configuration files for `workspace`, those that they include under any condition, and a
/// `core.hooksPath` outside the work tree. The paths are as written, and need not exist.
pub fn named_files(user_home: &Path, workspace: &Path) -> Result<BTreeSet<PathBuf>, String> {
    let mut unread = config::global_files(user_home);
    let own_directory = workspace.ancestors().find_map(git_directory);
    if let Some(own_directory) = &own_directory {
        let common = common_directory(own_directory);
        unread.extend([common.join("config"), own_directory.join("config.worktree")]);
    }
    // A git directory's own files have their own rules, unless they are links to somewhere else.
    let has_own_rules = |file: &Path| !file.is_symlink() && file.with_file_name("HEAD").exists();
    let mut named: BTreeSet<PathBuf> = unread
        .iter()
        .filter(|file| !has_own_rules(file))
        .cloned()
        .collect();

    for _ in 0..=MAX_INCLUDE_DEPTH {
        for file in std::mem::take(&mut unread) {
            for setting in config::read(&file) {
                if let Some(included) = setting.included() {
                    let included = file
                        .with_file_name("")
                        .join(config::expand_home(included, user_home));
                    if named.insert(included.clone()) {
                        unread.push(included);
                    }
                } else if let Some(hooks) = setting.value_of("core", "hookspath") {
                    let hooks = workspace.join(config::expand_home(hooks, user_home));
                    let is_in_work_tree =
                        hooks.starts_with(workspace) && !hooks.starts_with(workspace.join(".git"));
                    if !is_in_work_tree {
                        named.insert(hooks);
                    }
                }
                if named.len() > MAX_FILES {
                    return Err(format!(
                        "{} includes over {MAX_FILES} files; trim it",
                        file.display()
                    ));
                }
            }
        }
    }
    Ok(named)
}
