//! The command line.

use std::{ffi::OsString, os::fd::RawFd, path::PathBuf};

use acpack_format::{Locations, PackRef, host::HostPattern};
use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::{egress::Endpoint, state::session::SessionId};

/// Verifies a pack, snapshots it, and runs its agent confined.
#[derive(Debug, Parser)]
#[command(name = "launcher", version)]
#[command(
    after_help = "Exits with the agent's status (128 + signal if killed), 125 on a refusal, 2 on wrong usage."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub locations: Locations,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Run a pack's agent, with ACP on stdin and stdout
    Run(Launch),
    /// Run any command in a pack's sandbox, with plain stdio
    Exec {
        #[command(flatten)]
        launch: Launch,
        /// The command and its arguments. Inside, $ACPACK_ROOT names the pack's files
        #[arg(last = true, required = true)]
        command: Vec<OsString>,
    },
    /// Show what this host enforces, and what to change
    Doctor {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Manage the homes kept by --session
    #[command(subcommand)]
    Sessions(Sessions),
}

#[derive(Debug, Subcommand)]
pub enum Sessions {
    /// List the kept sessions
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Remove sessions and their homes
    Remove {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<SessionId>,
    },
}

#[derive(Debug, Args)]
pub struct Launch {
    /// A provider's name in the catalog, or an address (sha256:…)
    pub pack: PackRef,
    /// Keep the private home under this name for a later launch
    #[arg(long, value_name = "ID")]
    pub session: Option<SessionId>,
    /// How to confine the agent
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    pub isolation: Isolation,
    /// Print the resolved policy and start nothing
    #[arg(long)]
    pub explain: bool,
    /// With --explain, print JSON
    #[arg(long, requires = "explain")]
    pub json: bool,
    #[command(flatten)]
    pub allowed: Allowed,
    /// Bind a credential from this environment variable
    #[arg(long, value_name = "NAME", help_heading = "Credentials")]
    pub bind: Vec<String>,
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

/// What the caller gives the agent.
#[derive(Debug, Args)]
#[command(next_help_heading = "Policy")]
pub struct Allowed {
    /// The folder that the agent works in [default: the working directory]
    #[arg(long, value_name = "DIR")]
    pub workspace: Option<PathBuf>,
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
    /// Set a plain, non-secret variable
    #[arg(long, value_name = "NAME=VALUE")]
    pub env: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Isolation {
    /// The strongest mode whose whole set-up succeeds; never none
    #[default]
    Auto,
    /// Landlock and seccomp inside user, mount, PID, IPC and network namespaces
    Namespaces,
    /// Landlock, seccomp and a supervisor; needs no privilege
    Landlock,
    /// macOS's sandbox, the only mode that confines there
    Seatbelt,
    /// Nothing from the kernel, for hosts that are sandboxes themselves
    None,
}
