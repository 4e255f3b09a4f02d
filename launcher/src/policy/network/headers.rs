//! The headers that the proxy does not pass on.

use hyper::header::HeaderName;

/// Headers that describe one connection, not the message.
pub const HOP_BY_HOP: [&str; 11] = [
    "connection",
    "expect",
    "host",
    "http2-settings",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
];

/// Headers that some servers let overrule the request's host, path or method.
pub const REROUTING: [&str; 12] = [
    "forwarded",
    "x-forwarded-host",
    "x-forwarded-prefix",
    "x-forwarded-server",
    "x-forwarded-uri",
    "x-host",
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
    "x-original-uri",
    "x-original-url",
    "x-rewrite-url",
];

/// The proxy removes the headers in both lists, so a credential in one of them would never arrive.
pub fn can_carry_a_credential(name: &HeaderName) -> bool {
    !HOP_BY_HOP.contains(&name.as_str()) && !REROUTING.contains(&name.as_str())
}
