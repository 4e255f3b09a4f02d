//! Why the launcher will not go on.

use std::fmt;

use acpack_format::{PackError, catalog::CatalogError};
use serde::Serialize;

/// The exit status of a launcher that refused or failed.
pub const EXIT_REFUSED: u8 = 125;

/// Stable codes, written in kebab case. `docs/runner.md` lists them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    SettingsInvalid,
    CatalogInvalid,
    PackUnknown,
    PackMissing,
    PackDamaged,
    TargetMismatch,
    CredentialMissing,
    CredentialUndeclared,
    CredentialInvalid,
    DescriptorInvalid,
    EnvRefused,
    GrantRefused,
    WorkspaceRefused,
    WorkspaceConfigRefused,
    EndpointRefused,
    SessionInUse,
    SessionMismatch,
    SessionUnknown,
    CacheInUse,
    CacheUnknown,
    IsolationUnavailable,
    ScratchUnusable,
    StartFailed,
    SentinelMissing,
    AgentExited,
    LimitPassed,
    Internal,
}

impl fmt::Display for Code {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// The message names the cause and says what to do. It never holds a secret.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, serde::Deserialize, thiserror::Error)]
#[error("{code}: {message}")]
pub struct Refusal {
    pub code: Code,
    pub message: String,
}

impl Code {
    pub fn because(self, message: impl fmt::Display) -> Refusal {
        Refusal {
            code: self,
            message: message.to_string(),
        }
    }
}

/// Turns any error into a refusal that says which step failed.
pub trait OrRefuse<T> {
    fn or_refuse(self, code: Code, step: impl fmt::Display) -> Result<T, Refusal>;
}

impl<T, E: fmt::Display> OrRefuse<T> for Result<T, E> {
    fn or_refuse(self, code: Code, step: impl fmt::Display) -> Result<T, Refusal> {
        self.map_err(|cause| code.because(format_args!("cannot {step}: {cause}")))
    }
}

impl From<CatalogError> for Refusal {
    fn from(error: CatalogError) -> Self {
        match error {
            CatalogError::UnknownProvider { .. }
            | CatalogError::NoManifest { .. }
            | CatalogError::NoPin { .. }
            | CatalogError::OnlyOtherPins { .. } => Code::PackUnknown.because(error),
            CatalogError::Read { .. } | CatalogError::Parse { .. } => {
                Code::CatalogInvalid.because(error)
            }
        }
    }
}

impl From<PackError> for Refusal {
    fn from(error: PackError) -> Self {
        let (code, remedy) = match error {
            PackError::Missing { .. } => (
                Code::PackMissing,
                "get it with pack build, pack pull or pack import",
            ),
            PackError::Damaged(_) => (
                Code::PackDamaged,
                "replace it with pack build, pack pull or pack import",
            ),
            PackError::Read { .. } => (Code::PackDamaged, "check the store with pack verify"),
            PackError::Write { .. } => (
                Code::ScratchUnusable,
                "make room for the snapshot, or name another folder with --state",
            ),
        };
        code.because(format_args!("{error}; {remedy}"))
    }
}
