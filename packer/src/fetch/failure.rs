//! How an HTTP request fails, and which failures are worth another attempt.

use std::{io, thread, time::Duration};

use anyhow::{Context, Result, anyhow};
use ureq::{
    Body,
    http::{Response, StatusCode, header},
};

const ATTEMPTS: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// An answer other than success.
#[derive(Debug, thiserror::Error)]
#[error("the server answered {code}")]
struct Status {
    code: StatusCode,
    retry_after: Option<Duration>,
}

/// A failure of the network, which another attempt may not meet.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Interrupted(pub String);

/// The response if it is a success, else an error that has its [`status`].
pub fn successful(response: Response<Body>) -> Result<Response<Body>> {
    if response.status().is_success() {
        return Ok(response);
    }
    let seconds = response
        .headers()
        .get(header::RETRY_AFTER)
        .and_then(|value| value.to_str().ok()?.parse().ok());
    Err(Status {
        code: response.status(),
        retry_after: seconds.map(Duration::from_secs),
    }
    .into())
}

/// The status of the answer that caused this error, if one did.
pub fn status(error: &anyhow::Error) -> Option<u16> {
    error
        .downcast_ref::<Status>()
        .map(|status| status.code.as_u16())
}

/// Whether the server wants a login, or another one.
pub fn is_unauthorized(error: &anyhow::Error) -> bool {
    matches!(status(error), Some(401 | 403))
}

/// Marks the errors of a request that are worth another attempt.
pub fn transport(error: ureq::Error) -> anyhow::Error {
    use ureq::Error::{ConnectionFailed, HostNotFound, Io, Protocol, Timeout};
    match error {
        Io(cause) if matches!(tls_error(&cause), Some(rustls::Error::InvalidMessage(_))) => {
            anyhow!("{cause}; if the server speaks plain HTTP, name it with http://")
        }
        Io(cause) if tls_error(&cause).is_some() => {
            anyhow!("{cause}; if the server has a private authority, name it in SSL_CERT_FILE")
        }
        Io(_) | Timeout(_) | Protocol(_) | HostNotFound | ConnectionFailed => {
            Interrupted(error.to_string()).into()
        }
        other => other.into(),
    }
}

fn tls_error(error: &io::Error) -> Option<&rustls::Error> {
    error.get_ref()?.downcast_ref()
}

/// Repeats `attempt`, a few times and with growing pauses, while it is [`Interrupted`] or the server is busy.
pub fn retry<T>(attempt: impl FnMut() -> Result<T>) -> Result<T> {
    retry_with(thread::sleep, attempt)
}

fn retry_with<T>(
    mut sleep: impl FnMut(Duration),
    mut attempt: impl FnMut() -> Result<T>,
) -> Result<T> {
    let mut pause = FIRST_PAUSE;
    for _ in 1..ATTEMPTS {
        let error = match attempt() {
            Err(error) => error,
            done => return done,
        };
        let requested_pause = match error.downcast_ref::<Status>() {
            Some(status) if matches!(status.code.as_u16(), 408 | 429 | 500..) => status.retry_after,
            None if error.is::<Interrupted>() => None,
            _ => return Err(error),
        };
        sleep(requested_pause.unwrap_or(pause).min(LONGEST_PAUSE));
        pause *= 3;
    }
    attempt().with_context(|| format!("gave up after {ATTEMPTS} attempts"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The pauses between the attempts at a server that is always busy, in milliseconds.
    fn pauses(retry_after: &str) -> Vec<u128> {
        let busy = || {
            let response = Response::builder()
                .status(429)
                .header(header::RETRY_AFTER, retry_after);
            successful(response.body(Body::builder().data("")).unwrap())
        };
        let mut pauses = Vec::new();
        let error = retry_with(|pause| pauses.push(pause.as_millis()), busy).unwrap_err();
        assert_eq!(status(&error), Some(429));
        pauses
    }

    #[test]
    fn retry_after_is_honoured_up_to_30_seconds() {
        assert_eq!(pauses("29"), [29_000; 3]);
        assert_eq!(pauses("31"), [30_000; 3]);
        assert_eq!(pauses(&u64::MAX.to_string()), [30_000; 3]);
        assert_eq!(pauses("soon"), [250, 750, 2250]);
    }
}
