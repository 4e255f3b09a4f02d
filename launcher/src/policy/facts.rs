//! What planning needs to know of the host, as plain data. `host/` gathers it.

use std::{
    collections::BTreeSet,
    path::{Component, Path, PathBuf},
};

use super::grant::{Access, Origin};

#[derive(Debug, Clone, Default)]
pub struct HostFacts {
    pub workspace: ResolvedPath,
    pub workspace_owner: u32,
    /// What the caller asked for, the workspace included.
    pub requested: Vec<RequestedGrant>,
    /// Those of the requested paths that are not folders.
    pub granted_files: Vec<PathBuf>,
    /// The settings and hooks that the user's git would take from unusual places, existing or not.
    pub git_files: Vec<PathBuf>,
    /// The remotes that those settings define.
    pub git_remotes: BTreeSet<String>,
    /// Whether the user has Git LFS set up.
    pub git_lfs: bool,
    /// The caller's variables that say who commits.
    pub git_identity: Vec<(&'static str, String)>,
    /// What every agent gets of this system.
    pub system: Vec<RequestedGrant>,
    pub toolchains: Vec<Toolchain>,
    /// Settings files that tools must not find, since they would fail to read them.
    pub hidden: Vec<PathBuf>,
    /// The same for git, which asks for its configuration files in another way.
    pub hidden_from_git: Vec<PathBuf>,
    /// Whether Maven has global settings that are not granted.
    pub has_closed_maven_settings: bool,
    pub user_home: PathBuf,
    pub state: ResolvedPath,
    /// The store, the catalog, the state folder and the settings files.
    pub trusted: Vec<TrustedFolder>,
    /// The sockets of `--allow-socket`.
    pub sockets: Vec<ResolvedPath>,
    /// The one of those that the caller's `SSH_AUTH_SOCK` names.
    pub ssh_agent: Option<PathBuf>,
    pub instructions: Option<InstructionsFile>,
    /// The folder of each skill that `--skill` gives, by itself or among others.
    pub skills: Vec<PathBuf>,
    pub is_root: bool,
    /// Whether nothing but this launch can be using `/tmp`.
    pub has_own_tmp: bool,
}

impl HostFacts {
    pub fn paths_of(&self, origin: Origin) -> impl Iterator<Item = &Path> {
        let grants = self
            .requested
            .iter()
            .filter(move |grant| grant.origin == origin);
        grants.map(|grant| grant.resolved.path.as_path())
    }

    /// The paths that the caller lets the agent change.
    pub fn writable_paths(&self) -> impl Iterator<Item = &Path> {
        let grants = self
            .requested
            .iter()
            .filter(|grant| grant.access == Access::Write);
        grants.map(|grant| grant.resolved.path.as_path())
    }
}

/// The file of `--instructions`.
#[derive(Debug, Clone)]
pub struct InstructionsFile {
    pub resolved: ResolvedPath,
    /// With LF line ends, and no byte order mark.
    pub text: String,
}

/// Where a path really leads, and by which links.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ResolvedPath {
    /// Absolute, valid UTF-8, and through no link.
    pub path: PathBuf,
    /// Whoever can change one of these chooses where the path leads.
    pub links: Vec<Link>,
}

/// A symbolic link that was followed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Link {
    /// Where the link itself really is.
    pub location: PathBuf,
    pub target: PathBuf,
}

impl Link {
    pub fn folder(&self) -> &Path {
        self.location.parent().unwrap_or(&self.location)
    }

    /// Whoever could make such a link could already read what it names.
    pub fn stays_in_its_folder(&self) -> bool {
        let mut names = self.target.components();
        self.folder().join(&self.target).starts_with(self.folder())
            && names.all(|name| name != Component::ParentDir)
    }
}

impl ResolvedPath {
    /// For a path that is known to pass through no link.
    pub fn direct(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            links: Vec::new(),
        }
    }
}

/// A grant before it has been checked.
#[derive(Debug, Clone)]
pub struct RequestedGrant {
    pub resolved: ResolvedPath,
    pub access: Access,
    pub origin: Origin,
}

/// Something that later launches believe, and that no agent may therefore change.
#[derive(Debug, Clone)]
pub struct TrustedFolder {
    /// What messages call it.
    pub name: &'static str,
    pub resolved: ResolvedPath,
}

/// Programs of the caller's, and the files that they need.
#[derive(Debug, Clone, Default)]
pub struct Toolchain {
    /// Its entry of `PATH` as the caller wrote it, and the folder that this names, which is not granted as such.
    pub on_path: Option<(String, ResolvedPath)>,
    /// No link that an agent could have planted has led to more than an installation's own files.
    pub needs: Vec<ResolvedPath>,
    /// The variables that tell its programs where they are installed, once `HOME` no longer does.
    pub variables: Vec<(&'static str, PathBuf)>,
}
