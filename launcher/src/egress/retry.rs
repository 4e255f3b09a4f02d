//! Sending a request again when it met a host's closing of an idle connection.

use std::{
    error::Error,
    iter,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use hyper::{
    Request, Response,
    body::Incoming,
    http::{Extensions, request::Parts},
};
use hyper_util::client::legacy::{self, Client, connect::Connect};

use super::{
    pooled::History,
    replay::{Recording, Replay},
};

/// This is more than the idle connections that are kept for one host, all of which may have been closed.
const MAX_ATTEMPTS: usize = 10;

/// Sends `request`, and sends it again where that cannot make the host act twice.
pub async fn send(
    client: &Client<impl Connect + Clone + Send + Sync + 'static, Replay>,
    request: Request<Recording>,
) -> Result<Response<Incoming>, legacy::Error> {
    let (head, recording) = request.into_parts();
    let mut body = recording.replay().expect("nothing has been sent yet");
    let mut attempts = 1;
    loop {
        let request = Request::from_parts(head.clone(), body);
        let error = match client.request(request).await {
            Ok(response) => {
                if let Some(history) = response.extensions().get::<Arc<History>>() {
                    history.has_answered.store(true, Relaxed);
                }
                return Ok(response);
            }
            Err(error) => error,
        };
        let is_safe = was_turned_away(&error) || met_idle_close(&error, &head);
        if !is_safe || attempts == MAX_ATTEMPTS {
            return Err(error);
        }
        body = recording.replay().ok_or(error)?;
        attempts += 1;
    }
}

/// Whether HTTP promises that sending the request twice does no more than sending it once.
fn is_repeatable(head: &Parts) -> bool {
    head.method.is_idempotent() || head.headers.contains_key("idempotency-key")
}

/// Whether `error` ended a connection that had been idle, and the host cannot have acted on the request or may act
/// twice.
fn met_idle_close(error: &legacy::Error, head: &Parts) -> bool {
    let mut extras = Extensions::new();
    if let Some(connection) = error.connect_info() {
        connection.get_extras(&mut extras);
    }
    let Some(history) = extras.get::<Arc<History>>() else {
        return false;
    };
    history.has_answered.load(Relaxed)
        && (history.missed_request.load(Relaxed) || is_repeatable(head))
}

/// Whether the host has said, as only HTTP/2 lets it, that it did not begin on the request.
fn was_turned_away(error: &legacy::Error) -> bool {
    let mut causes = iter::successors(error.source(), |&cause| cause.source());
    let Some(cause) = causes.find_map(|cause| cause.downcast_ref::<h2::Error>()) else {
        return false;
    };
    match cause.reason() {
        Some(h2::Reason::NO_ERROR) => cause.is_remote() && cause.is_go_away(),
        Some(h2::Reason::REFUSED_STREAM) => cause.is_remote() && cause.is_reset(),
        _ => false,
    }
}
