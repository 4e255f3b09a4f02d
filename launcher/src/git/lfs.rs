//! The hooks that Git LFS would install, and that the guard keeps out of a repository.
//!
//! Only its `pre-push` hook uploads a large file's content, and a push without that hook still succeeds. So git inside
//! takes the hooks of a guarded repository from the private home. Each runs the repository's own, or else Git LFS's.
//! For a push from outside, the guard on Linux puts [`STOCK_UPLOAD_HOOK`] into the repository itself.

use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

use super::{
    carrier::Surroundings,
    condition::Condition,
    config::{self, Setting},
    copies::{Copies, Place},
    files,
    layout::common_directory,
};

pub const FILTER: &[u8] = b"lfs";
pub const UPLOAD_HOOK: &str = "pre-push";
/// An early text of Git LFS's own. Later versions know it, and replace it with theirs when they run outside.
pub const STOCK_UPLOAD_HOOK: &[u8] = b"#!/bin/sh\ngit lfs pre-push \"$@\"\n";

const LFS_HOOKS: [&str; 4] = [UPLOAD_HOOK, "post-checkout", "post-commit", "post-merge"];
const OTHER_HOOKS: &str = "applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit \
    prepare-commit-msg commit-msg pre-rebase post-rewrite pre-auto-gc pre-receive update post-receive post-update \
    proc-receive sendemail-validate p4-changelist p4-prepare-changelist p4-post-changelist p4-pre-submit";
/// These are passed on only if the workspace has them. The first two would slow most commands down, and the third
/// changes what git does by being there.
const RARE_HOOKS: &str = "post-index-change reference-transaction push-to-checkout";

/// `git lfs install` shows this text when it finds the hook in its way.
const START: &str = r#"#!/bin/sh
# The launcher provides this hook. Git LFS works with it, and needs no `git lfs install`.
hook=${0##*/}
repository=$(git rev-parse --git-common-dir) || exit
"#;
const RUN_OWN: &str = r#"if [ -x "$repository/hooks/$hook" ]; then
    exec "$repository/hooks/$hook" "$@"
fi
"#;
const REMIND: &str = r#"has_large_files() { [ -d "$1" ] && [ -n "$(ls "$1")" ]; }
if [ ! -e "$repository/hooks/pre-push" ] && has_large_files "$repository/lfs/objects"; then
    echo 'launcher: before a push from outside the sandbox, run `git lfs install` there, or it uploads no large file' >&2
fi
"#;
/// Git LFS makes its folder when it first runs in a repository, which is also when it installs its hooks.
const RUN_LFS: &str = r#"if [ -d "$repository/lfs" ] || git config lfs.storage >/dev/null; then
    exec git lfs "$hook" "$@"
fi
"#;

const REFUSING_COMMAND: &str = "echo 'launcher: your core.hooksPath folder has no pre-push hook, so a push would upload \
    no large file; run `git lfs install` once in a repository outside the sandbox, and launch again' >&2; false";

/// The settings go into `defaults`, so a `core.hooksPath` of the user's or of a repository's wins over them.
pub fn provide_hooks(around: &Surroundings, copies: &mut Copies, defaults: &mut Vec<Setting>) {
    // Each launch makes the copies of hook folders anew, so they lose what Git LFS installed in an earlier one.
    copies.add_missing_hook(UPLOAD_HOOK, &[START, RUN_LFS].concat());
    if around.guarded.is_empty() {
        return;
    }
    let common = around.git_directory.map(common_directory);
    let own_hooks = common.map(|common| common.join("hooks"));
    let stand_in = add_stand_in_hooks(copies, own_hooks.as_deref());
    let file = add_hooks_setting(copies, &stand_in);
    for folder in around.guarded {
        for condition in Condition::for_folder(folder) {
            defaults.push(condition.include(&file));
        }
    }
    // A workspace that has the hook keeps its own folder, in which `git lfs install` finds what it expects.
    // Git LFS would try to replace the guard's hook there, and be denied each time.
    if let Some(common) = common
        && let Some(own_hooks) = own_hooks
        && files::read(&own_hooks.join(UPLOAD_HOOK)).is_some_and(|hook| hook != STOCK_UPLOAD_HOOK)
    {
        let file = add_hooks_setting(copies, &own_hooks);
        for condition in Condition::for_repository(common) {
            defaults.push(condition.include(&file));
        }
    }
}

/// Adds the folder that stands in for each guarded repository's hooks, and returns its full path.
fn add_stand_in_hooks(copies: &mut Copies, workspace_hooks: Option<&Path>) -> PathBuf {
    let mut scripts = Vec::new();
    for hook in LFS_HOOKS {
        let reminder = if hook == "post-commit" { REMIND } else { "" };
        scripts.push((hook, [START, RUN_OWN, reminder, RUN_LFS].concat()));
    }
    let is_used = |hook: &&str| workspace_hooks.is_some_and(|folder| folder.join(hook).exists());
    let rare = RARE_HOOKS.split(' ').filter(is_used);
    for hook in OTHER_HOOKS.split(' ').chain(rare) {
        scripts.push((hook, [START, RUN_OWN].concat()));
    }
    copies.add_scripts(scripts)
}

/// Adds a configuration file that makes `folder` the hooks folder, and returns its full path.
fn add_hooks_setting(copies: &mut Copies, folder: &Path) -> PathBuf {
    let setting = Setting::with_path("core", "hookspath", folder);
    copies.add("config", config::to_text(&[setting]))
}

/// The setting that makes Git LFS fail inside, if outside it would install its hook in the user's `hooks` folder.
/// Nothing inside can write there, so the user's next push would upload none of the agent's large files.
pub fn refusal_without_hook(around: &Surroundings, hooks: &Path) -> Option<Setting> {
    let is_within_reach = match (around.locate)(hooks) {
        Ok(Place::Inside { agent_writes, .. }) => agent_writes,
        Ok(Place::Absent) => hooks.starts_with(around.work_tree),
        Ok(Place::Outside(_)) | Err(_) => false,
    };
    let existing = hooks.ancestors().find(|folder| folder.exists())?;
    let would_install = existing.is_dir()
        && access(existing, Access::WRITE_OK).is_ok()
        && !hooks.join(UPLOAD_HOOK).exists();
    if is_within_reach || !would_install {
        return None;
    }
    Some(Setting {
        subsection: Some(FILTER.into()),
        ..Setting::new("filter", "process", REFUSING_COMMAND.as_bytes())
    })
}
