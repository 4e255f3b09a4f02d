//! A host and port, in one spelling.

use std::fmt;

use acpack_format::host::{HostPattern, normal_host};
use hyper::{Uri, http::uri::Authority};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Target {
    /// In the form that [`normal_host`] gives.
    pub host: String,
    pub port: u16,
}

impl Target {
    /// Nothing for an authority that parsers could read in two ways: one with a user name, or an odd host or port.
    pub fn parse(authority: &Authority, default_port: u16) -> Option<Self> {
        let port = match authority.as_str().strip_prefix(authority.host())? {
            "" => default_port,
            rest => rest
                .strip_prefix(':')?
                .parse()
                .ok()
                .filter(|&port| port != 0)?,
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
        Some((Self::parse(url.authority()?, default_port(tls))?, tls))
    }

    /// Where the URL of a server that the client named leads. The client is trusted, so it may hold a login.
    pub fn of_server(url: &str) -> Option<Self> {
        let url: Uri = url.parse().ok()?;
        let authority = url
            .authority()?
            .as_str()
            .rsplit('@')
            .next()?
            .trim_end_matches(':');
        Some(
            Self::of_url(
                &format!("{}://{authority}", url.scheme_str()?)
                    .parse()
                    .ok()?,
            )?
            .0,
        )
    }

    /// The URL of this target's root, without the final `/`.
    pub fn origin(&self, tls: bool) -> String {
        let authority = self.pattern((self.port != default_port(tls)).then_some(self.port));
        format!("{}://{authority}", if tls { "https" } else { "http" })
    }

    /// The value of `--allow-host` that admits this target.
    pub fn allowed_by(&self) -> HostPattern {
        self.pattern((!matches!(self.port, 443 | 80)).then_some(self.port))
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

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.pattern(Some(self.port)).fmt(formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_authority_has_one_reading_or_none() {
        let read =
            |text: &str| Target::parse(&text.parse().ok()?, 443).map(|target| target.to_string());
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
