//! Why a request went no further, as the agent and the supervisor each learn it.

use std::{error::Error, fmt::Display, iter};

use http_body_util::{Either, Full};
use hyper::{Response, StatusCode, ext::ReasonPhrase, header};

use super::forward::Answer;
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
    #[error("the agent already has {0} {1} open, which is the limit; close some")]
    Busy(usize, &'static str),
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

    /// Keeps a failure of our own that a library wrapped; describes any other by its first cause.
    pub fn upstream(step: impl Display, error: &(dyn Error + 'static)) -> Self {
        let causes = || iter::successors(Some(error), |&error| error.source());
        let own = causes().find_map(|cause| cause.downcast_ref::<Self>());
        own.cloned().unwrap_or_else(|| {
            Self::Upstream(format!("{step}: {}", causes().last().unwrap_or(error)))
        })
    }

    pub fn notice(&self, subject: &str) -> Notice {
        match self {
            Self::Malformed(_) | Self::Busy(..) => Notice::denial(Area::Network, subject, self),
            Self::Denied(area, reason) => Notice::denial(*area, subject, reason),
            Self::Upstream(reason) => Notice::UpstreamFailure {
                host: subject.to_owned(),
                reason: reason.clone(),
            },
        }
    }

    pub fn answer(&self) -> Answer {
        let status = match self {
            Self::Malformed(_) => StatusCode::BAD_REQUEST,
            Self::Denied(..) => StatusCode::FORBIDDEN,
            Self::Busy(..) => StatusCode::SERVICE_UNAVAILABLE,
            Self::Upstream(_) => StatusCode::BAD_GATEWAY,
        };
        let mut answer = Response::new(Either::Left(Full::from(format!("acpack: {self}\n"))));
        *answer.status_mut() = status;
        answer.headers_mut().insert(
            header::CONTENT_TYPE,
            header::HeaderValue::from_static("text/plain"),
        );
        // Of a refused CONNECT, most clients show the status line at best.
        let phrase = format!(
            "{} (acpack: {self})",
            status.canonical_reason().unwrap_or_default()
        );
        if let Ok(phrase) = ReasonPhrase::try_from(phrase) {
            answer.extensions_mut().insert(phrase);
        }
        answer
    }
}
