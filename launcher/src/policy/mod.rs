//! What the agent may do, as one plain value.
//!
//! Planning is a pure function from what the caller asked for, what is known of the host, and the pack's profile.
//! `--explain`, the receipt, the mounts, Landlock, seccomp, Seatbelt and the proxy all read its result. Nothing in
//! this folder touches the machine.

mod briefing;
mod environment;
mod explain;
mod facts;
mod grant;
mod grant_checks;
mod guarantees;
mod guard;
mod hints;
mod host_services;
mod inputs;
mod layout;
mod limits;
pub mod macos;
mod mode;
pub mod network;
mod plan;
mod protect;
mod sandbox;
mod session_id;
mod shared_folders;
mod snapshot;
mod sources;
mod spec;
mod standing;
mod subdomains;
mod variable_checks;
mod whole;

pub use briefing::briefing;
pub use environment::java_property;
pub use explain::Explanation;
pub use facts::{
    HostFacts, InstructionsFile, Link, RequestedGrant, ResolvedPath, Toolchain, TrustedFolder,
};
pub use grant::{Access, Grant, Origin};
pub use guarantees::Guarantee;
pub use hints::file_hint;
pub use host_services::{HostServices, loopback_addresses};
pub use inputs::Inputs;
pub use layout::{Layout, XDG_FOLDERS};
pub use limits::{Breach, Limit, Limits, Size};
pub use mode::{Isolation, Mode};
pub use plan::{plan_network, plan_sandbox};
pub use protect::ProtectPatterns;
pub use sandbox::SandboxPolicy;
pub use session_id::SessionId;
pub use snapshot::Snapshot;
pub use sources::{Source, SourcedRule};
pub use spec::{LaunchSpec, Permissions, Program};
pub use standing::Instructions;
pub use variable_checks::any_loads_code;
pub use whole::Policy;
