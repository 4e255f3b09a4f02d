//! What the caller asked for.

use std::{ffi::OsString, path::PathBuf};

use acpack_format::{Locations, PackRef, host::HostPattern};

use super::{
    limits::Limits, mode::Isolation, network::Endpoint, session_id::SessionId, snapshot::Snapshot,
};

#[derive(Debug, Clone)]
pub struct LaunchSpec {
    pub pack: PackRef,
    pub program: Program,
    pub locations: Locations,
    /// The file that `--settings` names.
    pub settings: Option<PathBuf>,
    pub session: Option<SessionId>,
    pub isolation: Isolation,
    pub snapshot: Snapshot,
    /// The credentials to take from the launcher's environment.
    pub bind: Vec<String>,
    pub permissions: Permissions,
}

/// What runs in the sandbox.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Program {
    /// The pack's agent, behind the ACP gate.
    Agent,
    /// This command, with plain stdio.
    Command(Vec<OsString>),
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
