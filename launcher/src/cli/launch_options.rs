//! The options of a launch, and the [`LaunchSpec`] that they add up to.

use std::{
    num::NonZeroU32,
    os::fd::RawFd,
    path::{Path, PathBuf},
};

use acpack_format::{Locations, PackRef, host::HostPattern};
use clap::Args;

use super::presets;
use crate::policy::{
    Isolation, LaunchSpec, Limits, Permissions, Program, SessionId, Size, Snapshot,
    network::Endpoint,
};

#[derive(Debug, Args)]
pub struct LaunchOptions {
    /// A provider's name in the catalog, or an address (sha256:…)
    pub pack: PackRef,
    /// The folder that the agent works in [default: the working directory]
    #[arg(long, value_name = "DIR")]
    pub workspace: Option<PathBuf>,
    /// Keep the private home under this name for a later launch
    #[arg(long, value_name = "ID")]
    pub session: Option<SessionId>,
    /// Keep one home for this provider and workspace, which launches can use at the same time
    #[arg(long, conflicts_with = "session")]
    pub keep_history: bool,
    /// Take options from this file [default: $XDG_CONFIG_HOME/acpack/settings.toml]
    #[arg(long, value_name = "FILE")]
    pub settings: Option<PathBuf>,
    /// Read no settings file
    #[arg(long, conflicts_with = "settings")]
    pub no_settings: bool,
    #[command(flatten)]
    pub policy: PolicyOptions,
    /// Bind credentials from a JSON object on this descriptor
    #[arg(long, value_name = "N", help_heading = "Credentials")]
    pub credentials_fd: Option<RawFd>,
    /// Write the receipt, denials and the exit to this descriptor, as JSON Lines
    #[arg(long, value_name = "N", help_heading = "Supervision")]
    pub events_fd: Option<RawFd>,
    /// End everything when this descriptor reaches end of file
    #[arg(long, value_name = "N", help_heading = "Supervision")]
    pub owner_fd: Option<RawFd>,
}

// What the caller gives the agent. Each field is also a key of the settings file, of the presets and of the schema.
#[derive(Debug, Args)]
#[command(next_help_heading = "Policy")]
pub struct PolicyOptions {
    /// Add a named bundle of options
    #[arg(long, value_name = "NAME", ignore_case = true, value_parser = presets::names())]
    pub preset: Vec<String>,
    /// Drop what the settings file, or a more general table of it, says about this option
    #[arg(long, value_name = "OPTION")]
    pub unset: Vec<String>,
    /// How to confine the agent
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    pub isolation: Isolation,
    /// Run from a copy of the pack for this launch alone, or from one that launches share
    #[arg(
        long,
        value_enum,
        ignore_case = true,
        default_value_t,
        env = "ACPACK_SNAPSHOT"
    )]
    pub snapshot: Snapshot,
    /// The workspace cannot be written, whatever the client approves
    #[arg(long)]
    pub read_only: bool,
    /// Let the agent read this file or folder too
    #[arg(long, value_name = "PATH")]
    pub allow_read: Vec<PathBuf>,
    /// Let the agent change this file or folder too
    #[arg(long, value_name = "PATH")]
    pub allow_write: Vec<PathBuf>,
    /// Let the agent reach this host too; *.example.com covers all beneath it
    #[arg(long, value_name = "HOST[:PORT]")]
    pub allow_host: Vec<HostPattern>,
    /// Send a declared host's traffic to a gateway or a mock
    #[arg(long, value_name = "HOST=URL")]
    pub endpoint: Vec<Endpoint>,
    /// Let the agent reach no host, not even its profile's
    #[arg(long, conflicts_with_all = ["allow_host", "endpoint"])]
    pub offline: bool,
    /// A persistent folder, granted and exported as AGENT_HOME
    #[arg(long, value_name = "DIR")]
    pub agent_home: Option<PathBuf>,
    /// An assigned skill, read-only, for profiles that take them
    #[arg(long, value_name = "DIR")]
    pub skill: Vec<PathBuf>,
    /// Your standing instructions for the agent, for profiles that take them
    #[arg(long, value_name = "FILE")]
    pub instructions: Option<PathBuf>,
    /// Set a plain, non-secret variable
    #[arg(long, value_name = "NAME=VALUE")]
    pub env: Vec<String>,
    /// Keep the agent from creating, changing or removing these paths in the workspace
    #[arg(long, value_name = "PATTERN")]
    pub protect: Vec<String>,
    /// Do not guard the workspace: writes at native speed, without the git guarantee
    #[arg(long, conflicts_with = "protect")]
    pub unguarded: bool,
    /// Let the agent connect to this UNIX socket of the host
    #[arg(long, value_name = "PATH")]
    pub allow_socket: Vec<PathBuf>,
    /// Make the agent's server on this port answer on the host's loopback
    #[arg(long, value_name = "PORT")]
    pub publish: Vec<u16>,
    /// Keep package caches under this name, for the launches that name it
    #[arg(long, value_name = "NAME")]
    pub cache: Option<String>,
    /// Stop the agent when its processes hold more memory than this, such as 1G
    #[arg(long, value_name = "SIZE")]
    pub max_memory: Option<Size>,
    /// Stop the agent when it has more processes and threads than this
    #[arg(long, value_name = "N", value_parser = parse_count)]
    pub max_processes: Option<NonZeroU32>,
    /// Stop the agent when its home and temporary files take more space than this
    #[arg(long, value_name = "SIZE")]
    pub max_scratch: Option<Size>,
    /// Stop the agent when it has run for this long
    #[arg(long, value_name = "SECONDS", value_parser = parse_count)]
    pub timeout: Option<NonZeroU32>,
    /// Bind a credential from this environment variable
    #[arg(long, value_name = "NAME", help_heading = "Credentials")]
    pub bind: Vec<String>,
    /// Declare one more brokered credential, to bind like any other
    #[arg(
        long,
        value_name = "NAME=HOST[/PATH][,…]",
        help_heading = "Credentials"
    )]
    pub credential: Vec<String>,
    /// Ask the ACP client about a host that is not allowed
    #[arg(long, conflicts_with = "offline")]
    pub ask: bool,
}

impl LaunchOptions {
    pub fn workspace(&self) -> &Path {
        self.workspace.as_deref().unwrap_or(Path::new("."))
    }

    /// `policy` is what the command line and the settings add up to.
    pub fn spec(
        &self,
        policy: &PolicyOptions,
        program: Program,
        locations: Locations,
    ) -> LaunchSpec {
        LaunchSpec {
            pack: self.pack.clone(),
            program,
            locations,
            settings: self.settings.clone(),
            session: self.session.clone(),
            keep_history: self.keep_history,
            isolation: policy.isolation,
            snapshot: match policy.isolation {
                // An unconfined agent could change the copy under other launches.
                Isolation::None => Snapshot::Private,
                _ => policy.snapshot,
            },
            bind: policy.bind.clone(),
            permissions: policy.permissions(self.workspace()),
        }
    }
}

impl PolicyOptions {
    fn permissions(&self, workspace: &Path) -> Permissions {
        Permissions {
            workspace: workspace.to_owned(),
            read_only: self.read_only,
            allow_read: self.allow_read.clone(),
            allow_write: self.allow_write.clone(),
            agent_home: self.agent_home.clone(),
            skill: self.skill.clone(),
            instructions: self.instructions.clone(),
            allow_host: self.allow_host.clone(),
            endpoint: self.endpoint.clone(),
            offline: self.offline,
            env: self.env.clone(),
            protect: self.protect.clone(),
            unguarded: self.unguarded,
            allow_socket: self.allow_socket.clone(),
            publish: self.publish.clone(),
            cache: self.cache.clone(),
            credential: self.credential.clone(),
            ask: self.ask,
            limits: Limits::new(
                self.max_memory,
                self.max_processes,
                self.max_scratch,
                self.timeout,
            ),
        }
    }
}

fn parse_count(text: &str) -> Result<NonZeroU32, &'static str> {
    let problem = "write a whole number of at least 1, with no unit";
    text.parse().map_err(|_| problem)
}
