//! Sending a request again when it met a host's closing of an idle connection.

use std::{
    error::Error,
    iter,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use bytes::Bytes;
use hyper::{
    Request, Response,
    body::{Body, Incoming},
    http::{Extensions, request::Parts},
};
use hyper_util::client::legacy::{self, Client, connect::Connect};

use super::replay::{Recording, Replay};

/// This is more than the idle connections that are kept for one host, all of which may have been closed.
const MAX_ATTEMPTS: usize = 10;

/// Whether a connection has carried an answer. The client attaches it to each of the connection's answers and errors.
#[derive(Clone, Default)]
pub struct HasAnswered(Arc<AtomicBool>);

/// Sends `request`, and sends it again where that cannot make the host act twice.
pub async fn send(
    client: &Client<impl Connect + Clone + Send + Sync + 'static, Replay>,
    request: Request<impl Body<Data = Bytes, Error = hyper::Error> + Send + 'static>,
) -> Result<Response<Incoming>, legacy::Error> {
    let (head, body) = request.into_parts();
    let (recording, mut body) = Recording::start(body);
    let mut attempts = 1;
    loop {
        let request = Request::from_parts(head.clone(), body);
        let error = match client.request(request).await {
            Ok(response) => {
                if let Some(HasAnswered(flag)) = response.extensions().get() {
                    flag.store(true, Relaxed);
                }
                return Ok(response);
            }
            Err(error) => error,
        };
        let is_safe = was_turned_away(&error) || (is_repeatable(&head) && was_reused(&error));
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

/// Whether `error` is that of a connection which had carried an answer before.
fn was_reused(error: &legacy::Error) -> bool {
    let mut extras = Extensions::new();
    if let Some(connection) = error.connect_info() {
        connection.get_extras(&mut extras);
    }
    matches!(extras.get(), Some(HasAnswered(flag)) if flag.load(Relaxed))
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
