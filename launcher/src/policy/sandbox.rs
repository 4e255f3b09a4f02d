//! The part of the policy that the kernel and the supervisor enforce. The helper processes get only this part.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{
    grant::{Access, Grant},
    layout::Layout,
    mode::Mode,
};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SandboxPolicy {
    pub mode: Mode,
    pub workspace: PathBuf,
    pub workspace_owner: u32,
    pub read_only: bool,
    /// Sorted by path. None lies beneath a folder that gives as much.
    pub grants: Vec<Grant>,
    /// The symbolic links by which granted paths are known, with their targets.
    pub links: BTreeMap<PathBuf, PathBuf>,
    /// Shared folders of the host, in whose place the agent gets empty ones of its own.
    pub private_mounts: Vec<PathBuf>,
    /// Where the git audit looks.
    pub audited: Vec<PathBuf>,
    /// Without the proxy's variables and the placeholders, which are made for each launch.
    pub environment: BTreeMap<String, String>,
    pub layout: Layout,
}

impl SandboxPolicy {
    /// The most that is granted on `path`, which is absolute and through no link.
    pub fn access(&self, path: &Path) -> Option<Access> {
        if self
            .private_mounts
            .iter()
            .any(|mount| path.starts_with(mount))
        {
            return Some(Access::Write);
        }
        let covering = self
            .grants
            .iter()
            .filter(|grant| path.starts_with(&grant.path));
        covering.map(|grant| grant.access).max()
    }

    pub fn can_change(&self, path: &Path) -> bool {
        self.access(path) == Some(Access::Write)
    }
}
