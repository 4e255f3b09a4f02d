//! What the launcher's parts report while the agent runs.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};

const MAX_TEXT_CHARS: usize = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Area {
    /// A host, address or socket.
    Network,
    /// A credential outside its hosts or paths.
    Credential,
    File,
    Process,
    /// An ACP frame.
    Acp,
    /// A hook or setting that the audit set aside.
    Git,
}

/// Its text may come from the agent. It never holds a secret.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum Notice {
    /// `reason` says why, and which flag would allow it if one would.
    Denial {
        area: Area,
        subject: String,
        reason: String,
    },
    /// An allowed host could not be reached or verified.
    UpstreamFailure { host: String, reason: String },
    /// Something will work otherwise inside than the user is used to.
    Warning { message: String },
}

impl Notice {
    pub fn denial(area: Area, subject: impl ToString, reason: impl ToString) -> Self {
        Self::Denial {
            area,
            subject: subject.to_string(),
            reason: reason.to_string(),
        }
    }

    /// The same notice, with each of its texts cut to a length that is fit to print.
    pub fn shortened(self) -> Self {
        let cut = |text: String| text.chars().take(MAX_TEXT_CHARS).collect();
        match self {
            Self::Denial {
                area,
                subject,
                reason,
            } => Self::Denial {
                area,
                subject: cut(subject),
                reason: cut(reason),
            },
            Self::Warning { message } => Self::Warning {
                message: cut(message),
            },
            Self::UpstreamFailure { host, reason } => Self::UpstreamFailure {
                host: cut(host),
                reason: cut(reason),
            },
        }
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Denial {
                area: Area::Git,
                subject,
                reason,
            } => write!(formatter, "set aside {subject}: {reason}"),
            Self::Denial {
                subject, reason, ..
            } => write!(formatter, "denied {subject}: {reason}"),
            Self::Warning { message } => formatter.write_str(message),
            Self::UpstreamFailure { host, reason } => {
                write!(formatter, "cannot reach {host}: {reason}")
            }
        }
    }
}

/// Takes a notice without blocking.
pub type Notify = Arc<dyn Fn(Notice) + Send + Sync>;
