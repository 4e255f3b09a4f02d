//! The commands.

use std::ffi::OsString;

use acpack_format::{Locations, PackRef};
use clap::{Args, Parser, Subcommand};

use super::launch_options::LaunchOptions;
use crate::policy::SessionId;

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
    Run {
        #[command(flatten)]
        explaining: Explaining,
        #[command(flatten)]
        options: LaunchOptions,
    },
    /// Run the agent's own terminal interface, in the same sandbox
    Term {
        #[command(flatten)]
        explaining: Explaining,
        #[command(flatten)]
        options: LaunchOptions,
        /// Further arguments for the agent
        #[arg(last = true, value_name = "ARG")]
        arguments: Vec<OsString>,
    },
    /// Run any command in a pack's sandbox, with plain stdio
    Exec {
        #[command(flatten)]
        explaining: Explaining,
        #[command(flatten)]
        options: LaunchOptions,
        /// The command and its arguments. Inside, $ACPACK_ROOT names the pack's files
        #[arg(last = true, required_unless_present = "explain")]
        command: Vec<OsString>,
    },
    /// Print the policy that run would use, and where each rule came from
    Explain {
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        options: LaunchOptions,
    },
    /// Print the JSON Schema of the settings file
    Schema,
    /// Show what this host enforces, and what to change
    Doctor {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Manage the homes kept by --session
    #[command(subcommand)]
    Sessions(Sessions),
    /// Manage the package caches kept by --cache
    #[command(subcommand)]
    Caches(super::caches::Caches),
}

#[derive(Debug, Args)]
pub struct Explaining {
    /// Print the resolved policy and start nothing
    #[arg(long)]
    pub explain: bool,
    /// With --explain, print JSON
    #[arg(long, requires = "explain")]
    pub json: bool,
}

#[derive(Debug, Subcommand)]
pub enum Sessions {
    /// List the kept sessions
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Move an idle session, with its home, to another pack of the same provider
    Rebind {
        id: SessionId,
        /// A provider's name in the catalog, or an address (sha256:…)
        pack: PackRef,
    },
    /// Remove sessions and their homes
    Remove {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<SessionId>,
    },
}
