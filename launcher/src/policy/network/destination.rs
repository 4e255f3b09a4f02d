//! The host and port that a connection or a request is for, in one spelling.

use std::{fmt, num::NonZeroU16};

use acpack_format::host::{HostPattern, normal_host};
use hyper::{Uri, http::uri::Authority};

/// The launcher answers on this port itself, for any address that is not an allowed host.
pub const DNS_PORT: u16 = 53;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Destination {
    /// The host, in the form that [`normal_host`] gives.
    pub host: String,
    pub port: u16,
}

impl Destination {
    /// Gives `None` for an authority that parsers could read in two ways: one with a user name, or with an odd host
    /// or port.
    pub fn parse(authority: &Authority, default_port: u16) -> Option<Self> {
        let port = match authority.as_str().strip_prefix(authority.host())? {
            "" => default_port,
            rest => rest.strip_prefix(':')?.parse::<NonZeroU16>().ok()?.get(),
        };
        Some(Self {
            host: normal_host(authority.host()).ok()?,
            port,
        })
    }

    /// Where an `http` or `https` URL leads, and whether by TLS.
    pub fn of_url(url: &Uri) -> Option<(Self, bool)> {
        let tls = match url.scheme_str()? {
            "https" => true,
            "http" => false,
            _ => return None,
        };
        let destination = Self::parse(url.authority()?, default_port(tls))?;
        Some((destination, tls))
    }

    /// Where the URL of a server that the client named leads. The client is trusted, so the URL may hold a login.
    pub fn of_server(url: &str) -> Option<Self> {
        let url: Uri = url.parse().ok()?;
        let scheme = url.scheme_str()?;
        let authority = url.authority()?.as_str();
        let without_login = authority.rsplit('@').next()?;
        let host_and_port = without_login.trim_end_matches(':');
        let origin = format!("{scheme}://{host_and_port}").parse().ok()?;
        let (destination, _tls) = Self::of_url(&origin)?;
        Some(destination)
    }

    /// The URL of this destination's root, without the final `/`.
    pub fn origin(&self, tls: bool) -> String {
        let scheme = if tls { "https" } else { "http" };
        let port = (self.port != default_port(tls)).then_some(self.port);
        format!("{scheme}://{}", self.pattern(port))
    }

    /// The value of `--allow-host` that admits this destination.
    pub fn allowed_by(&self) -> HostPattern {
        match self.port {
            443 | 80 => self.pattern(None),
            port => self.pattern(Some(port)),
        }
    }

    pub fn is_in(&self, pattern: &HostPattern) -> bool {
        pattern.matches(&self.host, self.port)
    }

    fn pattern(&self, port: Option<u16>) -> HostPattern {
        HostPattern {
            host: self.host.clone(),
            wildcard: false,
            port,
        }
    }
}

fn default_port(tls: bool) -> u16 {
    if tls { 443 } else { 80 }
}

impl fmt::Display for Destination {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.pattern(Some(self.port)).fmt(formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_authority_has_one_reading_or_none() {
        let read = |text: &str| {
            Destination::parse(&text.parse().ok()?, 443).map(|destination| destination.to_string())
        };
        assert_eq!(read("API.Test.").as_deref(), Some("api.test:443"));
        assert_eq!(read("[::ffff:10.0.0.1]:80").as_deref(), Some("10.0.0.1:80"));
        for odd in [
            "a.test@b.test",
            "a.test@a.test",
            "a.test:1@a.test",
            "a.test:",
            "a.test:65979",
            "0x7f.1",
            "2130706433",
        ] {
            assert_eq!(read(odd), None, "{odd}");
        }
    }
}
