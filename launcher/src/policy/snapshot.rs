//! Whose copy of the pack the agent runs from.

use serde::Serialize;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Snapshot {
    /// A copy for this launch alone, removed at its end
    #[default]
    Private,
    /// One copy for all the confined launches that ask for it, verified by each
    Shared,
}

impl Snapshot {
    /// What no guarantee covers with this kind of snapshot.
    pub fn caveat(self) -> Option<&'static str> {
        match self {
            Self::Private => None,
            Self::Shared => Some(
                "an unconfined process of the same user can change the shared snapshot after it was verified",
            ),
        }
    }
}
