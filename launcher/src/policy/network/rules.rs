//! What may be reached, and where each credential may go. Every decision here is pure.

use std::{cmp::Reverse, collections::BTreeSet, fmt, net::IpAddr};

use acpack_format::{
    Profile,
    host::{HostPattern, is_loopback},
    profile::Variable,
};
use serde::Serialize;

use super::{
    address::{Class, classify},
    credentials::CredentialRules,
    denial::{Denial, list},
    destination::Destination,
    endpoint::Endpoint,
    scope::RequestLine,
};
use crate::refusal::{Code, Refusal};

/// The network's part of the policy.
#[derive(Serialize, Debug, Clone, Default, PartialEq, Eq)]
pub struct Rules {
    /// The profile's hosts, with those of the bound credentials.
    hosts: BTreeSet<HostPattern>,
    /// The hosts that the caller added.
    named: BTreeSet<HostPattern>,
    #[serde(flatten)]
    credentials: CredentialRules,
    /// The endpoints, with the most specific host first.
    endpoints: Vec<Endpoint>,
    /// No host is allowed, not even one that the ACP client names.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    offline: bool,
    /// The ACP client is asked about a host that is not allowed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) ask: bool,
}

impl Rules {
    /// Rules that allow nothing.
    pub fn offline() -> Self {
        Self {
            offline: true,
            ..Self::default()
        }
    }

    pub fn plan(
        profile: &Profile,
        credentials: CredentialRules,
        allow_hosts: &[HostPattern],
        endpoints: &[Endpoint],
    ) -> Result<Self, Refusal> {
        let declared = profile
            .hosts
            .iter()
            .chain(credentials.guarded_hosts())
            .chain(allow_hosts)
            .collect();
        let hosts = profile.hosts.iter().chain(credentials.bound_hosts());
        Ok(Self {
            hosts: hosts.cloned().collect(),
            named: allow_hosts.iter().cloned().collect(),
            endpoints: order_endpoints(endpoints, &declared)?,
            credentials,
            offline: false,
            ask: false,
        })
    }

    /// The hosts that the agent may ask for.
    pub(crate) fn allowed(&self) -> BTreeSet<&HostPattern> {
        let endpoints = self.endpoints.iter().map(|endpoint| &endpoint.host);
        self.hosts.union(&self.named).chain(endpoints).collect()
    }

    /// Allows one more host, as `--allow-host` would have.
    pub(crate) fn allow_named(&mut self, host: HostPattern) {
        self.named.insert(host);
    }

    /// Decides whether the agent may ask for `destination`.
    pub(crate) fn admit(&self, destination: &Destination) -> Result<(), Denial> {
        if self.offline {
            return Err(Denial::Network("--offline allows no host".into()));
        }
        let mut allowed = self.hosts.iter().chain(&self.named);
        if allowed.any(|host| destination.is_in(host)) || self.endpoint(destination).is_some() {
            return Ok(());
        }
        let host = destination.allowed_by();
        if let Ok(address) = destination.host.parse::<IpAddr>()
            && !address.is_loopback()
            && classify(address) == Class::Local
        {
            return self.admit_address(destination, address);
        }
        let credential = self.credentials.advice(destination).unwrap_or_default();
        Err(Denial::Network(format!(
            "{host} is not an allowed host; --allow-host {host} would allow it{credential}"
        )))
    }

    /// Judges an address that an admitted destination resolved to.
    pub(crate) fn admit_address(
        &self,
        destination: &Destination,
        address: IpAddr,
    ) -> Result<(), Denial> {
        let host = destination.allowed_by();
        match classify(address) {
            Class::Public => Ok(()),
            Class::Private if self.is_named_exactly(destination) => Ok(()),
            Class::Private => Err(Denial::Network(format!(
                "{host} has a private address; --allow-host {host} would allow it"
            ))),
            Class::Local if address.is_loopback() => {
                if is_loopback(&destination.host) && self.is_named_exactly(destination) {
                    return Ok(());
                }
                let service = format!("localhost:{}", destination.port);
                Err(Denial::Network(format!(
                    "{host} has a loopback address; connect to {service}, with --allow-host {service}"
                )))
            }
            Class::Local => Err(Denial::Network(format!(
                "{host} has a link-local or reserved address, which no --allow-host opens"
            ))),
        }
    }

    /// Whether the caller allowed `destination` by its own name, not by a wildcard.
    fn is_named_exactly(&self, destination: &Destination) -> bool {
        self.named
            .iter()
            .chain(self.credentials.named_hosts())
            .any(|named| !named.wildcard && destination.is_in(named))
    }

    /// The endpoint that takes the requests for `destination`, if there is one.
    pub(crate) fn endpoint(&self, destination: &Destination) -> Option<&Endpoint> {
        self.endpoints
            .iter()
            .find(|endpoint| destination.is_in(&endpoint.host))
    }

    /// Whether the proxy has to read the requests to this destination.
    pub(crate) fn reads_requests(&self, destination: &Destination) -> bool {
        self.endpoint(destination).is_some() || self.credentials.guards(destination)
    }

    pub(crate) fn credentials(&self) -> &CredentialRules {
        &self.credentials
    }

    /// Decides whether the real value of `name` may go into a request.
    pub fn admit_credential(&self, name: &Variable, request: RequestLine) -> Result<(), Denial> {
        self.credentials.admit(name, request)?;
        let destination = request.destination;
        if !request.tls && self.endpoint(destination).is_none() {
            return Err(Denial::Credential(format!(
                "{name} is never sent unencrypted; use https, or --endpoint {}=URL",
                destination.allowed_by()
            )));
        }
        Ok(())
    }
}

/// Checks the endpoints, and sorts them so that the first to match a destination is the most specific.
fn order_endpoints(
    endpoints: &[Endpoint],
    declared: &BTreeSet<&HostPattern>,
) -> Result<Vec<Endpoint>, Refusal> {
    let mut ordered: Vec<Endpoint> = Vec::new();
    for endpoint in endpoints {
        let host = &endpoint.host;
        if !declared.iter().any(|declared| includes(declared, host)) {
            let hosts = if declared.is_empty() {
                "none".to_owned()
            } else {
                list(declared)
            };
            return Err(Code::EndpointRefused.because(format_args!(
                "--endpoint: {host} is not a declared host (there are: {hosts}); correct it, or add --allow-host {host}"
            )));
        }
        let conflicts = |earlier: &Endpoint| earlier.host == *host && earlier != endpoint;
        if ordered.iter().any(conflicts) {
            return Err(Code::EndpointRefused.because(format_args!(
                "--endpoint: {host} is given two URLs; keep one"
            )));
        }
        ordered.push(endpoint.clone());
    }
    ordered.sort_by_key(|Endpoint { host, .. }| {
        (
            host.wildcard,
            Reverse(host.host.len()),
            host.port.is_none(),
            host.clone(),
        )
    });
    ordered.dedup();
    Ok(ordered)
}

/// Whether `outer` matches the hosts that `inner` names.
fn includes(outer: &HostPattern, inner: &HostPattern) -> bool {
    let port = inner.port.unwrap_or(443);
    let name = if inner.wildcard {
        format!("*.{}", inner.host)
    } else {
        inner.host.clone()
    };
    outer.matches(&name, port)
}

/// One line for each rule.
impl fmt::Display for Rules {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if self.hosts.is_empty() && self.named.is_empty() && self.endpoints.is_empty() {
            writeln!(formatter, "no host")?;
        }
        for host in self.hosts.difference(&self.named) {
            writeln!(formatter, "host {host}")?;
        }
        for host in &self.named {
            writeln!(formatter, "host {host} (--allow-host)")?;
        }
        if self.ask {
            writeln!(formatter, "any other host that the client allows (--ask)")?;
        }
        self.credentials.fmt(formatter)?;
        for endpoint in &self.endpoints {
            writeln!(formatter, "endpoint {endpoint}")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn plan(allow: &[&str], endpoints: &[&str]) -> Result<Rules, Refusal> {
        let credentials = json!({
            "KEY": {"header": "Authorization", "hosts": ["api.test/user", "api.test/internal/", "*.model.test"]},
            "UNBOUND": {"header": "x-key", "hosts": ["other.test"]},
        });
        let profile = json!({"command": "agent", "hosts": ["docs.test", "files.api.test"], "credentials": credentials});
        let allow: Vec<_> = allow.iter().map(|host| host.parse().unwrap()).collect();
        let endpoints: Vec<_> = endpoints
            .iter()
            .map(|endpoint| endpoint.parse().unwrap())
            .collect();
        let profile = serde_json::from_value(profile).unwrap();
        Rules::plan(
            &profile,
            CredentialRules::plan(&profile, &[], &["KEY".parse().unwrap()])?,
            &allow,
            &endpoints,
        )
    }

    fn destination(text: &str) -> Destination {
        Destination::parse(&text.parse().unwrap(), 443).unwrap()
    }

    #[test]
    fn hosts_match_exactly_or_beneath_a_wildcard_with_their_ports() {
        let rules = plan(&["git.test:22"], &[]).unwrap();
        for host in [
            "docs.test",
            "docs.test:80",
            "api.test",
            "a.b.model.test",
            "git.test:22",
        ] {
            assert_eq!(rules.admit(&destination(host)), Ok(()), "{host}");
            assert!(Rules::offline().admit(&destination(host)).is_err());
        }
        for host in [
            "docs.test:22",
            "a.docs.test",
            "model.test",
            "amodel.test",
            "git.test",
            "other.test",
        ] {
            assert!(rules.admit(&destination(host)).is_err(), "{host}");
        }
    }

    #[test]
    fn a_private_address_needs_its_exact_host_named_and_a_local_one_is_never_reached() {
        let rules = plan(&["exact.test", "*.wide.test"], &[]).unwrap();
        let admits = |host, address: &str| {
            rules
                .admit_address(&destination(host), address.parse().unwrap())
                .is_ok()
        };
        assert!(admits("docs.test", "203.0.113.1") && admits("exact.test", "10.0.0.1"));
        assert!(!admits("docs.test", "10.0.0.1") && !admits("a.wide.test", "10.0.0.1"));
        assert!(!admits("exact.test", "127.0.0.1") && !admits("exact.test", "169.254.169.254"));
    }

    #[test]
    fn the_vendors_hosts_are_read_whether_or_not_a_key_is_bound() {
        let rules = plan(&["other.test"], &[]).unwrap();
        for host in ["api.test", "files.api.test", "other.test"] {
            assert!(rules.reads_requests(&destination(host)), "{host}");
        }
        assert!(!rules.reads_requests(&destination("docs.test")));
    }

    #[test]
    fn a_credential_stays_within_its_paths() {
        let rules = plan(&[], &[]).unwrap();
        let name = "KEY".parse().unwrap();
        let admits = |path| {
            let request = RequestLine {
                destination: &destination("api.test"),
                tls: true,
                method: Some("GET"),
                path,
            };
            rules.admit_credential(&name, request).is_ok()
        };
        assert!(admits("/user") && admits("/internal/v2/token") && admits("/internal/@a%2Fb"));
        let outside = "/ /user/ /user/repos /users /User /internal //internal/ /internal/../repos /internal/%2e%2e/repos \
            /internal/..;/repos /internal/a\\..\\..\\repos /internal/.%2e/repos /internal/a%2f..%2F../repos /internal%2fa";
        assert_eq!(outside.split_whitespace().find(|path| admits(path)), None);
    }

    #[test]
    fn an_endpoint_needs_a_declared_host_and_the_most_specific_wins() {
        let rules = plan(
            &[],
            &[
                "*.model.test=http://wide",
                "a.model.test=http://exact",
                "other.test=http://c",
            ],
        )
        .unwrap();
        assert_eq!(
            rules
                .endpoint(&destination("a.model.test"))
                .unwrap()
                .join("/")
                .unwrap(),
            "http://exact/"
        );
        assert_eq!(
            rules
                .endpoint(&destination("b.model.test"))
                .unwrap()
                .join("/")
                .unwrap(),
            "http://wide/"
        );
        for refused in [
            &["*.test=http://a"][..],
            &["docs.test:22=http://a"],
            &["api.test=http://a", "api.test=http://b"],
        ] {
            assert_eq!(plan(&[], refused).unwrap_err().code, Code::EndpointRefused);
        }
    }
}
