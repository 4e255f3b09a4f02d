//! What the launcher's parts report while the agent runs.

use std::{fmt, sync::Arc};

use acpack_format::profile::Variable;
use serde::{Deserialize, Serialize};

use crate::policy::Breach;

const MAX_TEXT_CHARS: usize = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Area {
    /// A host, address or socket.
    Network,
    /// A credential outside its scope, or one that is not this launch's.
    Credential,
    File,
    Process,
    /// An ACP frame.
    Acp,
    /// A hook, a setting, an object or a git directory.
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
    /// The client allowed a host that `--ask` asked about. `setting` would allow it in every launch.
    HostAllowed {
        host: String,
        once: bool,
        setting: String,
    },
    /// Something will work otherwise inside than the user is used to.
    Warning { message: String },
    /// A host answered 401 to a request with the real value of a credential.
    CredentialRejected { credential: Variable, host: String },
    /// Requests now get the values of a further object on `--credentials-fd`.
    CredentialsReplaced { credentials: Vec<Variable> },
    /// A further object on `--credentials-fd` changed nothing.
    ReplacementRefused { reason: String },
    /// The agent is being stopped for passing a limit.
    LimitPassed(Breach),
}

impl Notice {
    pub fn denial(area: Area, subject: impl ToString, reason: impl ToString) -> Self {
        Self::Denial {
            area,
            subject: subject.to_string(),
            reason: reason.to_string(),
        }
    }

    pub fn killed_for_memory(is_certain: bool) -> Self {
        let victim = if is_certain {
            "one of the agent's processes"
        } else {
            "a process that may have been one of the agent's"
        };
        let message = format!(
            "the machine or the container ran out of memory, and the kernel killed {victim}"
        );
        Self::Warning { message }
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
            // The others hold no text of the agent's, but for a host's name.
            other => other,
        }
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Denial {
                subject, reason, ..
            } => write!(formatter, "denied {subject}: {reason}"),
            Self::HostAllowed { host, setting, .. } => {
                write!(
                    formatter,
                    "the client allowed {host}; to make that last, put this in the settings file: {setting}"
                )
            }
            Self::LimitPassed(breach) => breach.fmt(formatter),
            Self::Warning { message } => formatter.write_str(message),
            Self::UpstreamFailure { host, reason } => {
                write!(formatter, "cannot reach {host}: {reason}")
            }
            Self::CredentialRejected { credential, host } => {
                write!(formatter, "{host} did not accept {credential} (status 401)")
            }
            Self::CredentialsReplaced { credentials } => {
                let names: Vec<_> = credentials.iter().map(Variable::as_str).collect();
                write!(formatter, "took new values for: {}", names.join(", "))
            }
            Self::ReplacementRefused { reason } => {
                write!(formatter, "kept the credentials as they were: {reason}")
            }
        }
    }
}

/// Takes a notice without blocking.
pub type Notify = Arc<dyn Fn(Notice) + Send + Sync>;
