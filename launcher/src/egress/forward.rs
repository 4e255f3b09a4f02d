//! One request that the proxy reads: check it, put the real value in, send it on, and mask the answer.

use std::{sync::Arc, time::Duration};

use http_body_util::Either;
use hyper::{
    Method, Request, Response, StatusCode, Uri, Version,
    body::{Body, Incoming},
    header::{self, HeaderValue},
    http::{request::Parts, uri::Authority},
    upgrade::{self, OnUpgrade},
};
use hyper_util::{client::legacy, rt::TokioIo};
use tokio::time::timeout;

use super::{
    answer::{self, Answer},
    broker::broker,
    dial::ChosenBy,
    failure::Failure,
    headers,
    mask::Mask,
    masked_body::MaskedBody,
    metered, record,
    replay::Recording,
    retry,
    room::Place,
    state::ProxyState,
    tunnel,
};
use crate::{
    events::Meter,
    policy::network::{Destination, Rules},
};

const DISCARD_TIMEOUT: Duration = Duration::from_secs(5);

/// Forwards a request to `destination`, which the rules have admitted. Nothing in the request can change where it goes.
pub async fn request(
    state: &Arc<ProxyState>,
    request: Request<Incoming>,
    destination: &Destination,
    tls: bool,
) -> Result<Answer, Failure> {
    let meter = record::request(state, destination, request.method(), request.uri().path());
    let is_http2 = request.version() == Version::HTTP_2;
    let request = request.map(|body| Recording::new(metered::body(body, &meter)));
    let body = request.body().clone();
    let outcome = send(state, request, destination, tls, &meter).await;
    record::outcome(&meter, &outcome);
    // Dropping an unread body resets its HTTP/2 stream, and curl then shows that error in place of the proxy's answer.
    if is_http2 && outcome.is_err() {
        tokio::spawn(timeout(DISCARD_TIMEOUT, body.discard()));
    }
    outcome
}

async fn send(
    state: &Arc<ProxyState>,
    mut request: Request<Recording>,
    destination: &Destination,
    tls: bool,
    meter: &Meter,
) -> Result<Answer, Failure> {
    let permit = Arc::new(state.requests.take(destination)?);
    let is_websocket = headers::has_token(request.headers(), header::UPGRADE, "websocket");
    let agent_upgrade = if is_websocket {
        Some(upgrade::on(&mut request))
    } else {
        None
    };
    let (mut head, body) = request.into_parts();
    let rules = state.rules.current();
    check_destination(&head, destination)?;
    headers::strip_hop_by_hop(&mut head.headers, is_websocket);
    headers::join_cookies(&mut head.headers);
    let brokered = broker(state, &rules, &mut head, destination, tls)?;
    if let Some(name) = &brokered.credential {
        meter.set_credential(name);
    }
    let chosen_by = set_url(state, &rules, &mut head, destination, tls)?;

    // Only HTTP/1.1 can be upgraded.
    let offer_http2 = !is_websocket;
    let client = state.pools().client(chosen_by, offer_http2);
    let mut response = retry::send(client, Request::from_parts(head, body))
        .await
        .map_err(|cause| request_failure(&cause, chosen_by))?;
    brokered.report_rejection(state, destination, response.status());
    if !brokered.mask.is_empty()
        && headers::is_compressed(response.headers())
        && !response.body().is_end_stream()
    {
        let cause = "the host compressed its answer though asked not to, so it cannot be checked for the credential";
        return Err(Failure::Upstream(cause.into()));
    }

    let exchange = brokered.exchange(state, &response);
    let mask = brokered.mask;
    let switched = response.status() == StatusCode::SWITCHING_PROTOCOLS;
    if switched {
        let agent = agent_upgrade
            .ok_or_else(|| Failure::Upstream("the host switched protocols unasked".into()))?;
        tokio::spawn(join_upgraded(
            agent,
            upgrade::on(&mut response),
            mask.clone(),
            meter.clone(),
            permit.clone(),
        ));
    }
    let (mut head, body) = response.into_parts();
    headers::strip_hop_by_hop(&mut head.headers, switched);
    answer::mask_head(&mut head, &mask);
    let body = MaskedBody::new(body, mask, state.clone(), destination.clone(), permit)
        .read_by(exchange, meter.clone());
    Ok(Response::from_parts(head, Either::Right(body)))
}

fn request_failure(cause: &legacy::Error, chosen_by: ChosenBy) -> Failure {
    match Failure::upstream("the request failed", cause) {
        // The message leaves out the endpoint's URL, since the agent reads it too.
        Failure::Upstream(reason) if chosen_by == ChosenBy::Caller => {
            Failure::Upstream(format!("its --endpoint: {reason}"))
        }
        failure => failure,
    }
}

/// A request that names another host than its connection does is an attempt at fronting, or a mistake.
fn check_destination(head: &Parts, destination: &Destination) -> Result<(), Failure> {
    if head.method == Method::CONNECT || !head.uri.path().starts_with('/') {
        return Err(Failure::Malformed(
            "a request needs a path that starts with /",
        ));
    }
    let is_destination = |authority: &Authority| {
        Destination::parse(authority, destination.port).as_ref() == Some(destination)
    };
    let url_agrees = head.uri.authority().is_none_or(is_destination);
    let headers_agree =
        head.headers.get_all(header::HOST).iter().all(|host| {
            Authority::try_from(host.as_bytes()).is_ok_and(|host| is_destination(&host))
        });
    if url_agrees && headers_agree {
        return Ok(());
    }
    Err(Failure::denied(
        "the request names another host than its connection; connect to that host itself",
    ))
}

/// Gives the request its URL, from the destination or its endpoint. The client derives `Host` from that.
pub fn set_url(
    state: &ProxyState,
    rules: &Rules,
    head: &mut Parts,
    destination: &Destination,
    tls: bool,
) -> Result<ChosenBy, Failure> {
    let path = head.uri.path();
    let mut url;
    let chosen_by;
    if let Some(endpoint) = rules.endpoint(destination) {
        chosen_by = ChosenBy::Caller;
        url = endpoint.join(path).ok_or_else(|| {
            Failure::denied("the path leads out of the --endpoint URL's own; write it without ..")
        })?;
        let host = HeaderValue::try_from(destination.allowed_by().to_string())
            .expect("a host is printable ASCII");
        head.headers.insert("x-forwarded-host", host);
    } else {
        chosen_by = ChosenBy::Agent;
        url = destination.origin(tls) + path;
        // Plain HTTP goes to the operator's proxy without a tunnel, so each request carries the login.
        if !tls
            && let Some(proxy) = state.dialer.proxy_for(destination, chosen_by, true)?
            && let Some(login) = proxy.basic_auth()
        {
            head.headers
                .insert(header::PROXY_AUTHORIZATION, login.clone());
        }
    }
    if let Some(query) = head.uri.query() {
        url.push('?');
        url.push_str(query);
    }
    head.uri = Uri::try_from(url).map_err(|_| Failure::Malformed("the URL is too long"))?;
    head.version = Version::HTTP_11;
    head.extensions.clear();
    Ok(chosen_by)
}

async fn join_upgraded(
    agent: OnUpgrade,
    host: OnUpgrade,
    mask: Mask,
    meter: Meter,
    _permit: Arc<Place>,
) {
    if let Ok((agent, host)) = tokio::try_join!(agent, host) {
        let host = metered::stream(Box::new(TokioIo::new(host)), meter);
        tunnel::join_masked(TokioIo::new(agent), host, mask).await;
    }
}
