//! The part of the policy that the kernel and the supervisor enforce. The helper processes get only this part.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{
    grant::{Access, Grant, Origin},
    guard::Protection,
    host_services::HostServices,
    layout::Layout,
    limits::Limits,
    mode::Mode,
    standing::Instructions,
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
    /// Files that are not granted, and that the agent is told do not exist.
    pub hidden: Vec<PathBuf>,
    /// The same for git, which asks for its configuration files in another way.
    pub hidden_from_git: Vec<PathBuf>,
    /// What later launches believe, and no option therefore makes writable.
    pub trusted: Vec<PathBuf>,
    /// Shared folders of the host, in whose place the agent gets empty ones of its own.
    pub private_mounts: Vec<PathBuf>,
    /// The folders that the agent's own domain can only read, and in which the supervisor makes each change for it.
    pub guarded: Vec<PathBuf>,
    pub protection: Protection,
    /// Without the proxy's variables and the placeholders, which are made for each launch.
    pub environment: BTreeMap<String, String>,
    pub instructions: Option<Instructions>,
    /// The folder that each name in the profile's `skills_folder` leads to.
    pub skill_links: BTreeMap<PathBuf, PathBuf>,
    pub services: HostServices,
    pub limits: Limits,
    pub layout: Layout,
}

impl SandboxPolicy {
    /// The most that is granted on `path`, which is absolute and through no link.
    pub fn access(&self, path: &Path) -> Option<Access> {
        let covering = self.grants.iter().filter(|grant| grant.covers(path));
        let granted = covering.map(|grant| grant.access).max();
        if granted.is_none() && self.is_in_private_mount(path) {
            return Some(Access::Write);
        }
        granted
    }

    /// Whether `path` lies in a folder that only agents use, and that no option can name.
    pub fn is_private(&self, path: &Path) -> bool {
        let mut grants = self.grants.iter();
        match grants.rfind(|grant| grant.covers(path)) {
            Some(innermost) => matches!(innermost.origin, Origin::Private | Origin::Cache),
            None => self.is_in_private_mount(path),
        }
    }

    fn is_in_private_mount(&self, path: &Path) -> bool {
        let holds = |folder: &PathBuf| path.starts_with(folder);
        self.private_mounts.iter().any(holds) && !self.passages().iter().any(holds)
    }

    /// The folders directly in a guarded private mount that lead to a grant. They are closed, since renaming one would
    /// move the grant to a path that the policy does not know.
    pub fn passages(&self) -> BTreeSet<PathBuf> {
        let mut passages = BTreeSet::new();
        for mount in &self.private_mounts {
            if !self.guarded.contains(mount) {
                continue;
            }
            for grant in &self.grants {
                if let Ok(rest) = grant.path.strip_prefix(mount)
                    && let Some(first) = rest.iter().next()
                    && rest != first
                {
                    passages.insert(mount.join(first));
                }
            }
        }
        passages
    }

    /// The innermost guarded folder in which the supervisor may change `path` for the agent.
    pub fn guarded_folder(&self, path: &Path) -> Option<&Path> {
        let holding = self
            .guarded
            .iter()
            .filter(|folder| path.starts_with(folder));
        let innermost = holding.max_by_key(|folder| folder.as_os_str().len())?;
        // The caller's folders are writable throughout, but a private mount may have a read-only grant beneath it.
        let is_writable = !self.private_mounts.contains(innermost) || self.can_change(path);
        is_writable.then_some(innermost)
    }

    /// Whether the supervisor stands in for `/dev/shm`.
    pub fn lends_shared_memory(&self) -> bool {
        matches!(self.mode, Mode::Landlock { .. }) && self.access("/dev/shm".as_ref()).is_none()
    }

    /// Whether `path` lies in a guarded folder of the caller's. A private mount is no place for the user's git.
    pub fn has_git_rules(&self, path: &Path) -> bool {
        let folder = self.guarded_folder(path);
        folder.is_some_and(|folder| self.private_mounts.iter().all(|mount| mount != folder))
    }

    pub fn can_change(&self, path: &Path) -> bool {
        self.access(path) == Some(Access::Write)
    }
}
