//! The ways to confine an agent.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The mode that the caller asks for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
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

/// A mode that this host offers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "mode", rename_all = "lowercase")]
pub enum Mode {
    Namespaces { landlock_abi: i32 },
    Landlock { landlock_abi: i32 },
    Seatbelt,
    None,
}

impl Mode {
    pub fn has_namespaces(self) -> bool {
        matches!(self, Self::Namespaces { .. })
    }

    /// The ABI in use, in the modes that use Landlock.
    pub fn landlock_abi(self) -> Option<i32> {
        match self {
            Self::Namespaces { landlock_abi } | Self::Landlock { landlock_abi } => {
                Some(landlock_abi)
            }
            Self::Seatbelt | Self::None => None,
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Namespaces { landlock_abi } => {
                write!(formatter, "namespaces (Landlock ABI {landlock_abi})")
            }
            Self::Landlock { landlock_abi } => write!(formatter, "landlock (ABI {landlock_abi})"),
            Self::Seatbelt => formatter.write_str("seatbelt"),
            Self::None => formatter.write_str("none"),
        }
    }
}
