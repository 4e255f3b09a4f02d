//! Patterns for hosts on the network.

use std::{collections::BTreeSet, fmt, net::IpAddr, str::FromStr};

use crate::text::Invalid;

/// `HOST[:PORT]`. The host is a name, `*.` and a name for all names beneath it, or an address (IPv6 in brackets).
/// Without a port it stands for the web's two, 443 and 80.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HostPattern {
    /// In the form that [`normal_host`] gives.
    pub host: String,
    pub wildcard: bool,
    pub port: Option<u16>,
}

impl HostPattern {
    /// `host` is in the form that [`normal_host`] gives.
    pub fn matches(&self, host: &str, port: u16) -> bool {
        let port_matches = match self.port {
            Some(own) => port == own,
            None => matches!(port, 443 | 80),
        };
        port_matches && self.matches_host(host)
    }

    /// As [`Self::matches`], at any port.
    pub fn matches_host(&self, host: &str) -> bool {
        if self.wildcard {
            host.strip_suffix(&self.host)
                .is_some_and(|labels| labels.ends_with('.'))
        } else {
            host == self.host
        }
    }
}

/// Whether `host` is surely this machine: `localhost`, or a loopback address with or without brackets.
///
/// Callers send secrets unencrypted to such a host. So names beneath `localhost` do not count: many resolvers ask the
/// network about them.
pub fn is_loopback(host: &str) -> bool {
    match literal_address(host) {
        Some(address) => address.is_loopback(),
        None => host == "localhost",
    }
}

/// The address that `host` spells out, with or without brackets.
fn literal_address(host: &str) -> Option<IpAddr> {
    let in_brackets = host
        .strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']'));
    in_brackets.unwrap_or(host).parse().ok()
}

/// The one spelling of a host: lower case, with no final dot and no brackets.
///
/// A name that a resolver could take for an address, such as `0x7f.1`, is refused.
pub fn normal_host(text: &str) -> Result<String, Invalid> {
    if let Some(address) = literal_address(text) {
        return Ok(address.to_canonical().to_string());
    }
    let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && label
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    let is_number =
        |label: &str| label.starts_with("0x") || label.bytes().all(|byte| byte.is_ascii_digit());
    require!(
        name.len() <= 253
            && name.split('.').all(is_label)
            && !name.rsplit('.').next().is_some_and(is_number),
        "{text:?} is not a host: write a name such as example.com or *.example.com, or an address"
    );
    Ok(name)
}

impl FromStr for HostPattern {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let text = text.trim();
        require!(
            !text.contains('/'),
            "{text:?} is not a host: write HOST or HOST:PORT, with no scheme or path"
        );
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if host.ends_with(']') || !host.contains(':') => {
                let port = port.parse().ok().filter(|&port: &u16| port != 0);
                require!(port.is_some(), "{text:?} needs a port from 1 to 65535");
                (host, port)
            }
            _ => (text, None),
        };
        let beneath = host.strip_prefix("*.");
        let host = normal_host(beneath.unwrap_or(host))?;
        require!(
            beneath.is_none() || host.parse::<IpAddr>().is_err(),
            "{text:?}: an address takes no wildcard"
        );
        Ok(Self {
            host,
            wildcard: beneath.is_some(),
            port,
        })
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.host {
            host if self.wildcard => write!(formatter, "*.{host}")?,
            host if host.contains(':') => write!(formatter, "[{host}]")?,
            host => formatter.write_str(host)?,
        }
        if let Some(port) = self.port {
            write!(formatter, ":{port}")?;
        }
        Ok(())
    }
}

serde_as_text!(HostPattern);

const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];

/// Where a credential may go: `[METHOD ]…HOST[:PORT][/PATH]`. A path that ends in `/` covers all beneath it; any
/// other, itself.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Scope {
    /// In upper case. A scope without methods covers them all.
    pub methods: BTreeSet<String>,
    pub host: HostPattern,
    pub path: Option<String>,
}

impl FromStr for Scope {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let mut words = text.split_whitespace();
        let text = words.next_back().unwrap_or_default();
        let mut methods = BTreeSet::new();
        for word in words {
            let method = word.to_ascii_uppercase();
            require!(
                METHODS.contains(&method.as_str()),
                "{word:?} stands before a host, so it must be one of {}",
                METHODS.join(", ")
            );
            methods.insert(method);
        }
        require!(
            !text.contains("://"),
            "{text:?} must be HOST or HOST/PATH, with no scheme"
        );
        let (host, path) = text.split_at(text.find('/').unwrap_or(text.len()));
        require!(
            path.bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"/-._~:@".contains(&byte))
                && !path.contains("/."),
            "{text:?} must have a plain path, with no query, escape or dot segment"
        );
        Ok(Self {
            methods,
            host: host.parse()?,
            path: (path.len() > 1).then(|| path.to_owned()),
        })
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        for method in &self.methods {
            write!(formatter, "{method} ")?;
        }
        write!(
            formatter,
            "{}{}",
            self.host,
            self.path.as_deref().unwrap_or_default()
        )
    }
}

serde_as_text!(Scope);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_localhost_and_literal_addresses_are_loopback() {
        for host in ["localhost", "127.0.0.1", "127.9.9.9", "::1", "[::1]"] {
            assert!(is_loopback(host), "{host}");
        }
        for host in [
            "",
            "a.localhost",
            "localhost.",
            "localhost.example",
            "127.0.0.1.example",
            "0.0.0.0",
            "10.0.0.1",
            "[::]",
            "[localhost]",
        ] {
            assert!(!is_loopback(host), "{host}");
        }
    }
}
