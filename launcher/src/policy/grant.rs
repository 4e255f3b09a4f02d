//! Access to a path, and the reason for it.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::refusal::{Code, Refusal};

/// Access to a file, or to a folder and all beneath it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    /// Absolute, and through no link.
    pub path: PathBuf,
    pub access: Access,
    pub origin: Origin,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    Snapshot,
    Private,
    Cache,
    Workspace,
    GitDirectory,
    /// The work tree that the workspace is a subfolder of.
    WorkTree,
    AgentHome,
    Skill,
    /// The launcher reads this file for the agent, so it is checked like a grant.
    Instructions,
    AllowRead,
    AllowWrite,
    Toolchain,
    System,
}

impl Grant {
    /// `path` is absolute and through no link.
    pub fn covers(&self, path: &Path) -> bool {
        // The supervisor asks every grant about each file. Comparing bytes first rules most of them out quickly.
        let own = self.path.as_os_str().as_encoded_bytes();
        path.as_os_str().as_encoded_bytes().starts_with(own) && path.starts_with(&self.path)
    }
}

impl Origin {
    /// The refusal to grant `path` for this reason. `problem` completes a sentence whose subject is the path.
    pub fn refuse(self, path: &Path, problem: impl fmt::Display) -> Refusal {
        let (code, what) = match self {
            Self::Workspace => (Code::WorkspaceRefused, "the workspace"),
            Self::GitDirectory => (Code::WorkspaceRefused, "the git directory"),
            Self::WorkTree => (Code::WorkspaceRefused, "the work tree"),
            Self::AgentHome => (Code::GrantRefused, "--agent-home"),
            Self::Cache => (Code::GrantRefused, "--cache"),
            Self::Skill => (Code::GrantRefused, "--skill"),
            Self::Instructions => (Code::GrantRefused, "--instructions"),
            Self::AllowRead => (Code::GrantRefused, "--allow-read"),
            Self::AllowWrite => (Code::GrantRefused, "--allow-write"),
            Self::Snapshot | Self::Private | Self::Toolchain | Self::System => {
                (Code::ScratchUnusable, "the folder")
            }
        };
        code.because(format_args!("{what} {} {problem}", path.display()))
    }
}

impl fmt::Display for Access {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}
