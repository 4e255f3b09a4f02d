//! The guard's part of the policy: which folders it covers, and what it protects there beside git's own files.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{
    grant::{Access, Grant, Origin},
    inputs::Inputs,
    mode::Mode,
    protect::{FROM_THE_TOP, ProtectPatterns},
};
use crate::refusal::{Code, Refusal};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Protection {
    /// Whether the caller has turned the guard off.
    pub unguarded: bool,
    /// Each `--protect`.
    pub patterns: Vec<String>,
    /// Settings and hooks that the user's git takes from a guarded folder, outside any git directory's usual places.
    pub git_files: Vec<PathBuf>,
    /// The remotes that the user has defined elsewhere than in a repository's own file.
    pub git_remotes: BTreeSet<String>,
    /// Whether the user has Git LFS set up, so that the guard installs its `pre-push` hook where it runs.
    pub git_lfs: bool,
}

/// The folders that the caller lets the agent write in.
pub fn guarded_folders(inputs: Inputs, mode: Mode, grants: &[Grant]) -> Vec<PathBuf> {
    if inputs.permissions.unguarded || mode == Mode::None {
        return Vec::new();
    }
    let is_guarded = |grant: &&Grant| {
        let is_callers = matches!(
            grant.origin,
            Origin::Workspace | Origin::GitDirectory | Origin::AgentHome | Origin::AllowWrite
        );
        is_callers
            && grant.access == Access::Write
            && !inputs.host.granted_files.contains(&grant.path)
    };
    grants
        .iter()
        .filter(is_guarded)
        .map(|grant| grant.path.clone())
        .collect()
}

pub fn plan_protection(
    inputs: Inputs,
    mode: Mode,
    guarded: &[PathBuf],
) -> Result<Protection, Refusal> {
    let permissions = inputs.permissions;
    if !permissions.protect.is_empty() {
        let refuse =
            |problem: &str| Code::GrantRefused.because(format_args!("--protect {problem}"));
        if permissions.unguarded {
            return Err(refuse(
                "needs the guard, which --unguarded turns off; drop one of the two",
            ));
        }
        if mode.landlock_abi().is_none() {
            return Err(refuse(
                "works only in the modes namespaces and landlock, on Linux; leave it out",
            ));
        }
        // As in .gitignore, a leading slash is the workspace's top. Its own path there is surely a mistake.
        let workspace = &inputs.host.workspace.path;
        if let Some(pattern) = permissions
            .protect
            .iter()
            .find(|pattern| Path::new(pattern.trim()).starts_with(workspace))
        {
            return Err(refuse(&format!("{pattern:?}: {FROM_THE_TOP}")));
        }
        ProtectPatterns::new(&permissions.protect).map_err(|problem| refuse(&problem))?;
    }
    let mut git_files = inputs.host.git_files.clone();
    git_files.retain(|file| guarded.iter().any(|folder| file.starts_with(folder)));
    Ok(Protection {
        unguarded: permissions.unguarded,
        patterns: permissions.protect.clone(),
        git_files,
        git_remotes: inputs.host.git_remotes.clone(),
        git_lfs: inputs.host.git_lfs,
    })
}
