//! Why a request went no further.

use std::{error::Error, fmt::Display};

use crate::{
    notice::{Area, Notice},
    policy::network::Denial,
};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    Malformed(&'static str),
    #[error("{1}")]
    Denied(Area, String),
    #[error("the agent already has {limit} {what} open, which is the limit; close some")]
    Busy { limit: usize, what: &'static str },
    #[error("{0}")]
    Upstream(String),
}

impl From<Denial> for Failure {
    fn from(denial: Denial) -> Self {
        match denial {
            Denial::Network(reason) => Self::Denied(Area::Network, reason),
            Denial::Credential(reason) => Self::Denied(Area::Credential, reason),
        }
    }
}

impl Failure {
    pub fn denied(reason: impl ToString) -> Self {
        Self::Denied(Area::Network, reason.to_string())
    }

    /// The failure for a library's `error`. If the library wrapped a failure of ours, that one is kept. Any other
    /// error is described by its root cause.
    pub fn upstream(step: impl Display, error: &(dyn Error + 'static)) -> Self {
        let mut cause = error;
        loop {
            if let Some(failure) = cause.downcast_ref::<Self>() {
                return failure.clone();
            }
            match cause.source() {
                Some(source) => cause = source,
                None => return Self::Upstream(format!("{step}: {cause}")),
            }
        }
    }

    pub fn notice(&self, subject: &str) -> Notice {
        match self {
            Self::Malformed(_) | Self::Busy { .. } => Notice::denial(Area::Network, subject, self),
            Self::Denied(area, reason) => Notice::denial(*area, subject, reason),
            Self::Upstream(reason) => Notice::UpstreamFailure {
                host: subject.to_owned(),
                reason: reason.clone(),
            },
        }
    }
}
