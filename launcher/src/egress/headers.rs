//! Which headers cross the proxy.

use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};

use crate::policy::network::headers::{HOP_BY_HOP, REROUTING};

pub const MAX_HEADER_BYTES: u32 = 64 << 10;

/// Whether the comma-separated header `name` has `token`.
pub fn has_token(headers: &HeaderMap, name: HeaderName, token: &str) -> bool {
    tokens(headers, name).any(|listed| listed.eq_ignore_ascii_case(token))
}

fn tokens(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    headers
        .get_all(name)
        .into_iter()
        .filter_map(|value| value.to_str().ok())
        .flat_map(|value| value.split(','))
        .map(str::trim)
}

/// Removes the headers that concerned only the previous connection.
///
/// Each message is framed anew, so none can hide another.
pub fn strip_hop_by_hop(headers: &mut HeaderMap, websocket: bool) {
    let takes_trailers = has_token(headers, header::TE, "trailers");
    if headers.contains_key(header::TRANSFER_ENCODING) {
        headers.remove(header::CONTENT_LENGTH);
    }
    let nominated: Vec<String> = tokens(headers, header::CONNECTION)
        .map(str::to_owned)
        .collect();
    for name in nominated.iter().map(String::as_str).chain(HOP_BY_HOP) {
        headers.remove(name);
    }
    if takes_trailers {
        headers.insert(header::TE, HeaderValue::from_static("trailers"));
    }
    if websocket {
        headers.insert(header::CONNECTION, HeaderValue::from_static("upgrade"));
        headers.insert(header::UPGRADE, HeaderValue::from_static("websocket"));
    }
}

/// HTTP/2 may split the cookies over several fields. HTTP/1.1 may not.
pub fn join_cookies(headers: &mut HeaderMap) {
    let cookies: Vec<&[u8]> = headers
        .get_all(header::COOKIE)
        .iter()
        .map(HeaderValue::as_bytes)
        .collect();
    if cookies.len() > 1
        && let Ok(joined) = HeaderValue::from_bytes(&cookies.join(&b"; "[..]))
    {
        headers.insert(header::COOKIE, joined);
    }
}

/// Prepares a request to a credential's host, so that no header reroutes it and its answer can be searched for the
/// real value.
pub fn prepare_for_credential(headers: &mut HeaderMap) {
    for name in REROUTING {
        headers.remove(name);
    }
    // gRPC and Connect compress inside the body, and ask for that in headers of their own.
    let offers: Vec<_> = headers
        .keys()
        .filter(|name| name.as_str().ends_with("-accept-encoding"))
        .cloned()
        .collect();
    for name in offers.into_iter().chain([header::ACCEPT_ENCODING]) {
        headers.insert(name, HeaderValue::from_static("identity"));
    }
    // With ranges, a value could be fetched in slices too short to recognise. Clients cope without them, since any
    // host may ignore the header.
    headers.remove(header::RANGE);
    // The usual WebSocket extension is compression.
    headers.remove(header::SEC_WEBSOCKET_EXTENSIONS);
}

/// A sensitive field stays out of HTTP/2's compression table, where message sizes could reveal the value.
pub fn sensitive(value: &str) -> Option<HeaderValue> {
    let mut field = HeaderValue::try_from(value).ok()?;
    field.set_sensitive(true);
    Some(field)
}

pub fn is_compressed(headers: &HeaderMap) -> bool {
    let compressions = ["gzip", "x-gzip", "deflate", "compress", "br", "zstd"];
    let codings = [header::CONTENT_ENCODING, header::TRANSFER_ENCODING];
    codings.into_iter().any(|name| {
        compressions
            .iter()
            .any(|coding| has_token(headers, name.clone(), coding))
    })
}
