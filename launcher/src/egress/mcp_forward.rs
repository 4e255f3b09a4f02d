//! One request to a link: put the real headers in, send it to the server, and keep the server's secrets out of the answer.

use std::sync::Arc;

use acpack_format::host::is_loopback;
use http_body_util::Either;
use hyper::{
    HeaderMap, Method, Request, Response, Uri, Version,
    body::{Body, Incoming},
    header::{self, HeaderValue},
    http::request::Parts,
};
use url::Position;

use super::{
    answer::{self, Answer},
    dial::ChosenBy,
    failure::Failure,
    foreign,
    forward::set_url,
    headers,
    masked_body::MaskedBody,
    mcp::{endpoint_event::EventStream, links::Link},
    metered, record,
    replay::Recording,
    retry,
    state::ProxyState,
};
use crate::events::Meter;

/// Nothing in the request can change where it goes.
pub async fn request(
    state: &Arc<ProxyState>,
    request: Request<Incoming>,
    link: &Arc<Link>,
) -> Result<Answer, Failure> {
    // The record has the link's path, since the real one may hold a secret.
    let path = request.uri().path();
    let meter = record::request(state, &link.server.destination, request.method(), path);
    let outcome = send(state, request, link, &meter).await;
    record::outcome(&meter, &outcome);
    outcome
}

async fn send(
    state: &Arc<ProxyState>,
    request: Request<Incoming>,
    link: &Arc<Link>,
    meter: &Meter,
) -> Result<Answer, Failure> {
    let server = &link.server;
    let place = Arc::new(state.requests.take(&server.destination)?);
    let (mut head, body) = request.into_parts();
    if ![Method::GET, Method::POST, Method::DELETE].contains(&head.method) {
        return Err(Failure::denied(
            "an MCP server takes only GET, POST and DELETE",
        ));
    }
    let is_get = head.method == Method::GET;
    headers::strip_hop_by_hop(&mut head.headers, false);
    headers::prepare_for_credential(&mut head.headers);
    let names = server.remove_placeholders(&mut head.headers);
    let rules = state.rules.current();
    foreign::check(state, rules.credentials(), &mut head, &server.destination)?;
    server.insert_values(&mut head.headers, &names);
    let chosen_by = set_link_url(state, &mut head, link)?;

    let body = Recording::new(metered::body(body, meter));
    let client = state.pools().client(chosen_by, true);
    let response = retry::send(client, Request::from_parts(head, body))
        .await
        .map_err(|cause| Failure::upstream("the request failed", &cause))?;
    let (mut head, body) = response.into_parts();
    if headers::is_compressed(&head.headers) && !body.is_end_stream() {
        let cause = "the MCP server compressed its answer though asked not to, so it cannot be checked for secrets";
        return Err(Failure::Upstream(cause.into()));
    }

    headers::strip_hop_by_hop(&mut head.headers, false);
    replace_location(state, &mut head.headers, link);
    let mask = server.mask(head.status);
    answer::mask_head(&mut head, &mask);
    let destination = server.destination.clone();
    let body = if is_get && head.status.is_success() && is_event_stream(&head.headers) {
        head.headers.remove(header::CONTENT_LENGTH);
        let links = state.mcp_links.clone();
        let link = link.clone();
        let events = EventStream::new(body, Box::new(move |url| links.follow(&link, url)));
        MaskedBody::new(events, mask, state.clone(), destination, place)
    } else {
        MaskedBody::new(body, mask, state.clone(), destination, place)
    };
    let body = body.read_by(None, meter.clone());
    Ok(Response::from_parts(head, Either::Right(body)))
}

/// Gives the request the link's real URL. A server that is not on loopback is under the same rules as any named host.
fn set_link_url(state: &ProxyState, head: &mut Parts, link: &Link) -> Result<ChosenBy, Failure> {
    let destination = &link.server.destination;
    let tls = link.target.scheme() == "https";
    let path = &link.target[Position::BeforePath..Position::AfterQuery];
    head.uri = Uri::try_from(destination.origin(tls) + path)
        .map_err(|_| Failure::Upstream("the MCP server's URL cannot be used".into()))?;
    head.version = Version::HTTP_11;
    head.extensions.clear();
    if is_loopback(&destination.host) {
        return Ok(ChosenBy::Caller);
    }
    let rules = state.rules.current();
    rules.admit(destination)?;
    set_url(state, &rules, head, destination, tls)
}

/// A redirect that leads away from the server stays as it is. If the agent follows it, it carries only placeholders.
fn replace_location(state: &ProxyState, headers: &mut HeaderMap, link: &Link) {
    if let Some(location) = headers.get_mut(header::LOCATION)
        && let Ok(reference) = location.to_str()
        && let Some(url) = state.mcp_links.follow(link, reference)
    {
        *location = HeaderValue::try_from(url).expect("a link is printable ASCII");
    }
}

fn is_event_stream(headers: &HeaderMap) -> bool {
    let Some(media_type) = headers.get(header::CONTENT_TYPE) else {
        return false;
    };
    let media_type = media_type.as_bytes().to_ascii_lowercase();
    media_type.starts_with(b"text/event-stream")
}
