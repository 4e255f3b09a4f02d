//! The responses that the agent gets.

use bytes::Bytes;
use http_body_util::{Either, Full};
use hyper::{
    Response, StatusCode, Version,
    ext::ReasonPhrase,
    header::{self, HeaderValue},
    http::response::Parts,
};

use super::{failure::Failure, mask::Mask, masked_body::MaskedBody};

/// A response whose body is the proxy's own text (left) or the host's (right).
pub type Answer = Response<Either<Full<Bytes>, MaskedBody>>;

/// The response that grants a CONNECT.
pub fn connected() -> Answer {
    Response::new(Either::Left(Full::default()))
}

/// Makes `answer` the last on its connection.
pub fn closing(mut answer: Answer) -> Answer {
    let close = HeaderValue::from_static("close");
    answer.headers_mut().insert(header::CONNECTION, close);
    answer
}

/// Makes the head of a host's response fit for the agent.
pub fn mask_head(head: &mut Parts, mask: &Mask) {
    mask.headers(&mut head.headers);
    // The extensions hold the host's own status text, which is not masked.
    head.extensions.clear();
    head.version = Version::HTTP_11;
}

pub fn status(failure: &Failure) -> StatusCode {
    match failure {
        Failure::Malformed(_) => StatusCode::BAD_REQUEST,
        Failure::Denied(..) => StatusCode::FORBIDDEN,
        Failure::Busy { .. } => StatusCode::SERVICE_UNAVAILABLE,
        Failure::Upstream(_) => StatusCode::BAD_GATEWAY,
    }
}

/// The response that tells the agent why its request went no further.
pub fn failed(failure: &Failure) -> Answer {
    let status = status(failure);
    let body = Full::from(format!("acpack: {failure}\n"));
    let mut answer = Response::new(Either::Left(body));
    *answer.status_mut() = status;
    answer
        .headers_mut()
        .insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain"));
    // The reason goes into the status line too, since most clients show no more than that of a refused CONNECT.
    let standard_phrase = status.canonical_reason().unwrap_or_default();
    let phrase = format!("{standard_phrase} (acpack: {failure})");
    if let Ok(phrase) = ReasonPhrase::try_from(phrase) {
        answer.extensions_mut().insert(phrase);
    }
    answer
}
