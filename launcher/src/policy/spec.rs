//! What the caller asked for.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use acpack_format::{Locations, Name, PackRef, Profile, host::HostPattern};

use super::{
    limits::Limits, mode::Isolation, network::Endpoint, session_id::SessionId, snapshot::Snapshot,
};
use crate::refusal::{Code, Refusal};

#[derive(Debug, Clone)]
pub struct LaunchSpec {
    pub pack: PackRef,
    pub program: Program,
    pub locations: Locations,
    /// The file that `--settings` names.
    pub settings: Option<PathBuf>,
    pub session: Option<SessionId>,
    /// Whether the launch uses the session of its provider and workspace.
    pub keep_history: bool,
    pub isolation: Isolation,
    pub snapshot: Snapshot,
    /// The credentials to take from the launcher's environment.
    pub bind: Vec<String>,
    pub permissions: Permissions,
}

impl LaunchSpec {
    /// The session that the launch uses, if it uses one. `workspace` is the real path.
    pub fn session_id(&self, provider: &Name, workspace: &Path) -> Option<SessionId> {
        if self.keep_history {
            let read_only = self.permissions.read_only;
            return Some(SessionId::of_workspace(provider, workspace, read_only));
        }
        self.session.clone()
    }
}

/// What runs in the sandbox.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Program {
    /// The pack's agent, behind the ACP gate.
    Agent,
    /// The agent's own terminal interface, with these further arguments.
    Terminal(Vec<OsString>),
    /// This command, with plain stdio.
    Command(Vec<OsString>),
}

impl Program {
    /// Whether it is the pack's agent, with either of its interfaces.
    pub fn is_packs(&self) -> bool {
        !matches!(self, Self::Command(_))
    }

    pub fn check_offered_by(&self, profile: &Profile) -> Result<(), Refusal> {
        if matches!(self, Self::Terminal(_)) && profile.terminal.is_none() {
            return Err(Code::StartFailed.because(
                "this pack's profile has no `terminal`, so launcher term has nothing to start; \
                 use launcher run from an ACP client, or add profile.terminal to the manifest",
            ));
        }
        Ok(())
    }
}

/// What the caller gives the agent. Each field is the option of the same name, with its paths as they were typed.
#[derive(Debug, Clone, Default)]
pub struct Permissions {
    pub workspace: PathBuf,
    pub read_only: bool,
    pub allow_read: Vec<PathBuf>,
    pub allow_write: Vec<PathBuf>,
    pub agent_home: Option<PathBuf>,
    pub skill: Vec<PathBuf>,
    pub instructions: Option<PathBuf>,
    pub allow_host: Vec<HostPattern>,
    pub endpoint: Vec<Endpoint>,
    pub offline: bool,
    pub env: Vec<String>,
    pub protect: Vec<String>,
    pub unguarded: bool,
    pub allow_socket: Vec<PathBuf>,
    pub publish: Vec<u16>,
    pub cache: Option<String>,
    pub credential: Vec<String>,
    pub ask: bool,
    pub limits: Limits,
}
