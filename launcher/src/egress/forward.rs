//! One request that the proxy reads: check it, put the real value in, send it on, and mask the answer.

use std::sync::Arc;

use bytes::Bytes;
use http_body_util::{Either, Full};
use hyper::{
    Method, Request, Response, StatusCode, Uri, Version,
    body::{Body, Incoming},
    header::{self, HeaderValue},
    http::{request::Parts, uri::Authority},
    upgrade::{self, OnUpgrade},
};
use hyper_util::rt::TokioIo;
use tokio::sync::OwnedSemaphorePermit;

use super::{
    MAX_REQUESTS, Shared, dial::Chooser, failure::Failure, headers, mask::Mask, pool::Pools,
    relayed::Relayed, tunnel,
};
use crate::{
    credentials::Bound,
    notice::Area,
    policy::network::{Destination, Rules},
};

/// The proxy's own words, or the host's.
pub type Answer = Response<Either<Full<Bytes>, Relayed>>;

/// Forwards a request to `destination`, which the rules have admitted. Nothing in the request can change where it goes.
pub async fn request(
    shared: &Arc<Shared>,
    mut request: Request<Incoming>,
    destination: &Destination,
    tls: bool,
) -> Result<Answer, Failure> {
    let place = shared
        .requests
        .clone()
        .try_acquire_owned()
        .map_err(|_| Failure::Busy(MAX_REQUESTS, "requests"))?;
    let websocket = headers::lists(request.headers(), header::UPGRADE, "websocket")
        .then(|| upgrade::on(&mut request));
    let (mut head, body) = request.into_parts();
    let rules = shared.rules.current();
    check_destination(&head, destination)?;
    headers::cross_hop(&mut head.headers, websocket.is_some());
    headers::join_cookies(&mut head.headers);
    let credentials = broker(&rules, &shared.credentials, &mut head, destination, tls)?;
    let chooser = address(shared, &rules, &mut head, destination, tls)?;

    // Only HTTP/1.1 can be upgraded.
    let client = shared
        .pools
        .get_or_init(|| Pools::new(&shared.dialer))
        .client(chooser, websocket.is_none());
    let response = client.request(Request::from_parts(head, body)).await;
    let mut response =
        response.map_err(
            |cause| match Failure::upstream("the request failed", &cause) {
                // Not by its URL, since the agent reads this too.
                Failure::Upstream(reason) if chooser == Chooser::Caller => {
                    Failure::Upstream(format!("its --endpoint: {reason}"))
                }
                failure => failure,
            },
        )?;
    if !credentials.is_empty()
        && headers::is_compressed(response.headers())
        && !response.body().is_end_stream()
    {
        let cause = "the host compressed its answer though asked not to, so it cannot be checked for the credential";
        return Err(Failure::Upstream(cause.into()));
    }

    let mask = Mask::new(credentials);
    let place = Arc::new(place);
    let switched = response.status() == StatusCode::SWITCHING_PROTOCOLS;
    if switched {
        let agent = websocket
            .ok_or_else(|| Failure::Upstream("the host switched protocols unasked".into()))?;
        tokio::spawn(join_upgraded(
            agent,
            upgrade::on(&mut response),
            mask.clone(),
            place.clone(),
        ));
    }
    let (mut head, body) = response.into_parts();
    headers::cross_hop(&mut head.headers, switched);
    mask.headers(&mut head.headers);
    // The extensions hold the host's own status text.
    head.extensions.clear();
    head.version = Version::HTTP_11;
    let body = Relayed::new(body, mask, shared.clone(), destination.clone(), place);
    Ok(Response::from_parts(head, Either::Right(body)))
}

/// A request that names another host than its connection does is an attempt at fronting, or a mistake.
fn check_destination(head: &Parts, destination: &Destination) -> Result<(), Failure> {
    if head.method == Method::CONNECT || !head.uri.path().starts_with('/') {
        return Err(Failure::Malformed(
            "a request needs a path that starts with /",
        ));
    }
    let hosts = head
        .headers
        .get_all(header::HOST)
        .iter()
        .map(|host| Authority::try_from(host.as_bytes()).ok());
    let mut named = hosts.chain(head.uri.authority().cloned().map(Some));
    if named.all(|named| {
        named
            .and_then(|named| Destination::parse(&named, destination.port))
            .as_ref()
            == Some(destination)
    }) {
        return Ok(());
    }
    Err(Failure::denied(
        "the request names another host than its connection; connect to that host itself",
    ))
}

/// Swaps placeholders for real values where the rules allow. Gives every credential that this host may know.
fn broker(
    rules: &Rules,
    bound: &[Arc<Bound>],
    head: &mut Parts,
    destination: &Destination,
    tls: bool,
) -> Result<Vec<Arc<Bound>>, Failure> {
    let mut known = Vec::new();
    for credential in bound {
        let Some(name) = rules.header(&credential.name, destination) else {
            continue;
        };
        known.push(credential.clone());
        let Ok(header::Entry::Occupied(mut fields)) = head.headers.try_entry(name) else {
            continue;
        };
        for field in fields.iter_mut() {
            let Some(text) = field
                .to_str()
                .ok()
                .filter(|text| text.contains(&credential.placeholder))
            else {
                continue;
            };
            rules.admit_credential(&credential.name, destination, tls, head.uri.path())?;
            let real = text.replacen(&credential.placeholder, credential.secret().expose(), 1);
            *field = HeaderValue::try_from(real).expect("a secret is printable ASCII");
            // This keeps it out of HTTP/2's compression table, whose size would tell on it.
            field.set_sensitive(true);
        }
    }
    if !known.is_empty() {
        if ["TRACE", "TRACK"]
            .iter()
            .any(|echo| head.method.as_str().eq_ignore_ascii_case(echo))
        {
            return Err(Failure::Denied(
                Area::Credential,
                "TRACE would echo a credential; no flag allows it".into(),
            ));
        }
        headers::guard(&mut head.headers);
    }
    Ok(known)
}

/// Gives the request its URL, from the destination or its endpoint. The client derives `Host` from that.
fn address(
    shared: &Shared,
    rules: &Rules,
    head: &mut Parts,
    destination: &Destination,
    tls: bool,
) -> Result<Chooser, Failure> {
    let (path, headers) = (head.uri.path(), &mut head.headers);
    let (mut url, chooser) = if let Some(endpoint) = rules.endpoint(destination) {
        let host = HeaderValue::try_from(destination.allowed_by().to_string())
            .expect("a host is printable ASCII");
        headers.insert("x-forwarded-host", host);
        let climbs = || {
            Failure::denied("the path leads out of the --endpoint URL's own; write it without ..")
        };
        (endpoint.join(path).ok_or_else(climbs)?, Chooser::Caller)
    } else {
        if !tls && let Some(proxy) = shared.dialer.proxy_for(destination, Chooser::Agent, true)? {
            headers.extend(
                proxy
                    .basic_auth()
                    .map(|login| (header::PROXY_AUTHORIZATION, login.clone())),
            );
        }
        (destination.origin(tls) + path, Chooser::Agent)
    };
    url.extend(head.uri.query().into_iter().flat_map(|query| ["?", query]));
    head.uri = Uri::try_from(url).map_err(|_| Failure::Malformed("the URL is too long"))?;
    head.version = Version::HTTP_11;
    head.extensions.clear();
    Ok(chooser)
}

async fn join_upgraded(
    agent: OnUpgrade,
    host: OnUpgrade,
    mask: Mask,
    _place: Arc<OwnedSemaphorePermit>,
) {
    if let Ok((agent, host)) = tokio::try_join!(agent, host) {
        tunnel::join_masked(TokioIo::new(agent), TokioIo::new(host), mask).await;
    }
}
