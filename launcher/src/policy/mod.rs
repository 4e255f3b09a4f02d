//! What the agent may do, as one plain value.
//!
//! [`Request::gather`] looks at the host; [`plan`] is a pure function from that to a [`Policy`]. `--explain`, the
//! receipt, the mounts, Landlock, seccomp and the supervisor all read the policy, and nothing else.

mod environment;
mod explain;
mod guarantees;
mod layout;
pub mod network;
mod plan;
mod request;

use std::{collections::BTreeMap, fmt, path::PathBuf};

use acpack_format::profile::Variable;
use serde::Serialize;

pub use crate::host::file_grants::FileGrants;
use crate::host::{place, toolchains};
pub type SandboxPolicy = Policy;
pub use guarantees::Guarantee;
pub use layout::{LAUNCHES, Layout, XDG_FOLDERS, state_folder};
pub use plan::plan;
pub use request::Request;

use crate::egress;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(tag = "mode", rename_all = "lowercase")]
#[allow(dead_code, reason = "each platform makes only its own modes")]
pub enum Mode {
    Namespaces { landlock_abi: i32 },
    Landlock { landlock_abi: i32 },
    Seatbelt,
    None,
}

impl fmt::Display for Mode {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Namespaces { landlock_abi } => {
                write!(formatter, "namespaces (Landlock ABI {landlock_abi})")
            }
            Self::Landlock { landlock_abi } => write!(formatter, "landlock (ABI {landlock_abi})"),
            Self::Seatbelt => formatter.write_str("seatbelt"),
            Self::None => formatter.write_str("none"),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    /// Read and execute.
    Read,
    /// Read and write a device, but not change its node.
    Device,
    /// Everything, including modes, times and extended attributes.
    Write,
}

/// Why a path is granted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    Snapshot,
    Private,
    Workspace,
    GitDirectory,
    AgentHome,
    Skill,
    AllowRead,
    AllowWrite,
    Toolchain,
    System,
}

/// Access to a file, or to a folder and all beneath it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Grant {
    /// Absolute, and through no link.
    pub path: PathBuf,
    pub access: Access,
    pub origin: Origin,
}

#[derive(Debug, Clone, Serialize)]
pub struct Policy {
    #[serde(flatten)]
    pub mode: Mode,
    pub workspace: PathBuf,
    #[serde(skip)]
    pub workspace_owner: u32,
    pub read_only: bool,
    /// Sorted by path. None lies beneath a folder that gives as much.
    pub grants: Vec<Grant>,
    /// The symbolic links by which granted paths are known, with their targets.
    pub links: BTreeMap<PathBuf, PathBuf>,
    /// Shared folders of the host in whose place the agent gets empty ones of its own.
    pub private_mounts: Vec<PathBuf>,
    /// Where the git audit looks.
    pub audited: Vec<PathBuf>,
    pub network: egress::Rules,
    pub credentials: Vec<Variable>,
    /// Without the proxy's variables and the placeholders, which are made for each launch.
    pub environment: BTreeMap<String, String>,
    #[serde(skip)]
    pub layout: Layout,
}

impl SandboxPolicy {
    /// The most that is granted on `path`, which is absolute and through no link.
    pub fn access(&self, path: &std::path::Path) -> Option<Access> {
        let granted = self
            .grants
            .iter()
            .filter(|grant| path.starts_with(&grant.path))
            .map(|grant| grant.access);
        granted
            .chain(self.is_in_private_mount(path).then_some(Access::Write))
            .max()
    }

    pub fn can_change(&self, path: &std::path::Path) -> bool {
        self.grants
            .iter()
            .any(|grant| grant.access == Access::Write && path.starts_with(&grant.path))
            || self.is_in_private_mount(path)
    }

    fn is_in_private_mount(&self, path: &std::path::Path) -> bool {
        self.private_mounts
            .iter()
            .any(|mount| path.starts_with(mount))
    }
}
