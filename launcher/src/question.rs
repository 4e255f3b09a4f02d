//! The question that `--ask` puts to the user about a host. The proxy asks it, and the gate carries it to the client.

use std::{pin::Pin, sync::Arc};

use crate::{
    policy::{LaunchSpec, Program, network::Destination},
    refusal::{Code, Refusal},
};

/// What the user allowed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Consent {
    /// The connections that wait for this answer.
    Once,
    ForLaunch,
}

/// Why there is no consent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Withheld {
    #[error("the client denied it")]
    Denied,
    #[error("the client did not answer")]
    Unanswered,
    #[error("the client is not asked about it again before the next prompt")]
    AskedAlready,
    #[error("the client is asked about no more hosts before the next prompt")]
    TooMany,
    #[error("there is no session in which to ask the client")]
    NoSession,
}

pub type Outcome = Result<Consent, Withheld>;

/// Asks about a destination. The future must run on the proxy's thread, and to its end.
pub type Ask =
    Arc<dyn Fn(Destination) -> Pin<Box<dyn Future<Output = Outcome> + Send>> + Send + Sync>;

/// Refuses `--ask` for a launch that has nobody to ask.
pub fn check_can_ask(spec: &LaunchSpec) -> Result<(), Refusal> {
    if spec.permissions.ask && spec.program != Program::Agent {
        return Err(Code::GrantRefused.because(
            "--ask needs an ACP client, which only launcher run has; name the hosts with --allow-host",
        ));
    }
    Ok(())
}

/// The line of a settings file that allows `destination` in every launch.
pub fn settings_line(destination: &Destination) -> String {
    // A host holds no character that TOML would need escaped.
    format!("allow-host = [\"{}\"]", destination.allowed_by())
}
