//! What the user's configuration makes part of itself, wherever that lies.

use std::{
    collections::BTreeSet,
    mem,
    path::{Path, PathBuf},
};

use crate::git::{
    config::{self, MAX_INCLUDE_DEPTH, Setting},
    files::step,
    layout::{common_directory, git_directory},
    lfs,
};

/// Far more than anyone includes. A repository that an unguarded agent left could name millions.
pub const MAX_FILES: usize = 1000;

#[derive(Default)]
pub struct Named {
    /// The user's configuration files, those that they include under any condition, and a `core.hooksPath` outside
    /// the work tree. The paths are as written, and need not exist.
    pub files: BTreeSet<PathBuf>,
    /// The remotes that those files define.
    pub remotes: BTreeSet<String>,
    /// Whether the system's or the user's settings define the filter of Git LFS.
    pub has_lfs: bool,
}

pub fn named_by_user(user_home: &Path, workspace: &Path) -> Result<Named, String> {
    let mut unread = config::global_files(user_home);
    let mut work_tree = workspace;
    if let Some((top, own_directory)) = workspace
        .ancestors()
        .find_map(|top| Some((top, git_directory(top)?)))
    {
        work_tree = top;
        unread.push(common_directory(&own_directory).join("config"));
        unread.push(own_directory.join("config.worktree"));
    }
    // A git directory's own files have their own rules, unless they are links to somewhere else.
    let has_own_rules = |file: &Path| !file.is_symlink() && file.with_file_name("HEAD").exists();
    let is_lfs = |setting: &Setting| setting.filter() == Some(lfs::FILTER);
    let system = config::system_files().config;
    let mut named = Named {
        has_lfs: system.is_some_and(|file| config::read(&file).iter().any(is_lfs)),
        ..Named::default()
    };
    named
        .files
        .extend(unread.iter().filter(|file| !has_own_rules(file)).cloned());

    for _ in 0..=MAX_INCLUDE_DEPTH {
        for file in mem::take(&mut unread) {
            for setting in config::read(&file) {
                named.has_lfs |= is_lfs(&setting);
                if let Some(included) = setting.included() {
                    let included = file
                        .with_file_name("")
                        .join(config::expand_home(included, user_home));
                    if named.files.insert(included.clone()) {
                        unread.push(included);
                    }
                } else if let Some(hooks) = setting.value_of("core", "hookspath") {
                    let hooks = work_tree.join(config::expand_home(hooks, user_home));
                    if !is_in_work_tree(&hooks, work_tree) {
                        named.files.insert(hooks);
                    }
                } else if let Some(remote) = &setting.subsection
                    && setting.section == "remote"
                    && named.files.contains(&file)
                {
                    named.remotes.insert(String::from_utf8_lossy(remote).into());
                }
                if named.files.len() > MAX_FILES {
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

fn is_in_work_tree(path: &Path, work_tree: &Path) -> bool {
    let mut collapsed = PathBuf::new();
    for component in path.components() {
        step(&mut collapsed, component);
    }
    collapsed.starts_with(work_tree) && !collapsed.starts_with(work_tree.join(".git"))
}
