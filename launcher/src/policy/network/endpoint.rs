//! The value of `--endpoint HOST=URL`.

use std::{fmt, str::FromStr};

use acpack_format::{Invalid, host::HostPattern};
use hyper::Uri;
use serde::Serialize;

use super::destination::Destination;

/// A gateway or mock that takes a declared host's requests.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Endpoint {
    pub(super) host: HostPattern,
    /// The URL has no final `/`, since a request's path is appended to it.
    url: String,
    #[serde(skip)]
    has_path: bool,
}

impl Endpoint {
    /// The URL for a request to `path`, or `None` if `path` could lead out of the endpoint's own path.
    pub fn join(&self, path: &str) -> Option<String> {
        if self.has_path && may_climb(path) {
            return None;
        }
        Some(format!("{}{path}", self.url))
    }
}

/// Whether some server would find a `..` segment in `path`.
fn may_climb(path: &str) -> bool {
    let escapes = [
        ("%25", "%"),
        ("%2e", "."),
        ("%2f", "/"),
        ("%5c", "/"),
        ("\\", "/"),
    ];
    let mut decoded = path.to_ascii_lowercase();
    for (escape, plain) in escapes {
        decoded = decoded.replace(escape, plain);
    }
    decoded.contains("/..")
}

impl FromStr for Endpoint {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let malformed = || {
            let example = "api.example.com=https://gateway.example.com/v1";
            Invalid(format!(
                "write HOST=URL, as in {example}: http or https, with no user name, query or fragment"
            ))
        };
        let (host, url) = text.split_once('=').ok_or_else(malformed)?;
        if url.contains(['?', '#']) {
            return Err(malformed());
        }
        let url: Uri = url.trim().parse().map_err(|_| malformed())?;
        let (destination, tls) = Destination::of_url(&url).ok_or_else(malformed)?;
        let path = url.path().trim_end_matches('/');
        Ok(Self {
            host: host.parse()?,
            url: destination.origin(tls) + path,
            has_path: !path.is_empty(),
        })
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}={}", self.host, self.url)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_stays_beneath_the_path_of_the_url() {
        let endpoint: Endpoint = "A.test = HTTPS://Gateway.test:443/team/".parse().unwrap();
        assert_eq!(
            endpoint.join("/v1/@a%2fb").unwrap(),
            "https://gateway.test/team/v1/@a%2fb"
        );
        for path in [
            "/../other",
            "/%2E%2e/other",
            "/a/..%2f..",
            "/a\\..\\..",
            "/..;/other",
            "/%252e%252e/",
        ] {
            assert_eq!(endpoint.join(path), None, "{path}");
        }
    }

    #[test]
    fn only_plain_web_urls_are_taken() {
        for text in [
            "a.test",
            "a.test=b.test",
            "a.test=ftp://b.test",
            "a.test=http://u:p@b.test",
            "a.test=http://b/?k",
        ] {
            assert!(text.parse::<Endpoint>().is_err(), "{text}");
        }
    }
}
