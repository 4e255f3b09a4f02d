//! Verifies a pack and runs its agent confined. `launch.rs` is the path from `main` to `exec`.

mod admission;
pub mod cli;
pub mod credentials;
pub mod egress;
mod events;
pub mod gate;
pub mod git;
mod host;
mod launch;
pub mod mcp_access;
pub mod notice;
pub mod policy;
mod process;
pub mod question;
mod random;
pub mod refusal;
mod sandbox;
pub mod secret;
pub mod sockaddr;
mod state;
mod sys;
mod usage;
mod wildcard;

use std::{env, process::ExitCode};

pub use host::harmless_settings;
pub use process::guardian::NAME as GUARDIAN_NAME;
pub use state::section as instructions_section;

/// The whole of the `launcher` binary. It must be the first thing that its process does.
pub fn main() -> ExitCode {
    if env::args_os()
        .next()
        .is_some_and(|name| name == GUARDIAN_NAME)
    {
        return process::guardian::main();
    }
    cli::main()
}
