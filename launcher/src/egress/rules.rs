//! What may be reached, and where each credential may go. Every decision here is pure.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    net::IpAddr,
    sync::{Arc, Mutex},
};

use acpack_format::{
    Profile,
    host::{HostPattern, Scope},
    profile::{Credential, Variable},
};
use hyper::header::HeaderName;
use serde::Serialize;

use super::{
    address::{Class, classify},
    endpoint::Endpoint,
    failure::Failure,
    headers,
    target::Target,
};
use crate::{
    notice::Area,
    refusal::{Code, Refusal},
};

/// The network's part of the policy.
#[derive(Serialize, Debug, Clone, Default, PartialEq, Eq)]
pub struct Rules {
    /// The profile's hosts, with those of the bound credentials.
    hosts: BTreeSet<HostPattern>,
    /// The hosts that the caller added.
    named: BTreeSet<HostPattern>,
    /// The bound credentials.
    credentials: BTreeMap<Variable, Credential>,
    /// The most specific first.
    endpoints: Vec<Endpoint>,
    /// Not even the client can add a host.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    offline: bool,
}

impl Rules {
    /// Allows nothing.
    pub fn offline() -> Self {
        Self {
            offline: true,
            ..Self::default()
        }
    }

    pub fn plan(
        profile: &Profile,
        bound: &[Variable],
        allow_hosts: &[HostPattern],
        endpoints: &[Endpoint],
    ) -> Result<Self, Refusal> {
        let mut credentials = profile.credentials.clone();
        credentials.retain(|name, _| bound.contains(name));
        for (name, Credential { header, .. }) in &credentials {
            if !header
                .parse::<HeaderName>()
                .is_ok_and(|header| headers::can_carry_a_credential(&header))
            {
                let cause =
                    format!("the header {header:?} cannot carry {name}; correct the profile");
                return Err(Code::CredentialInvalid.because(cause));
            }
        }
        let declared = profile
            .hosts
            .iter()
            .chain(hosts_of(&profile.credentials))
            .chain(allow_hosts)
            .collect();
        Ok(Self {
            hosts: profile
                .hosts
                .iter()
                .chain(hosts_of(&credentials))
                .cloned()
                .collect(),
            named: allow_hosts.iter().cloned().collect(),
            endpoints: order_endpoints(endpoints, &declared)?,
            credentials,
            offline: false,
        })
    }

    pub(super) fn admit(&self, target: &Target) -> Result<(), Failure> {
        if self.offline {
            return Err(Failure::denied("--offline allows no host"));
        }
        if self
            .hosts
            .iter()
            .chain(&self.named)
            .any(|host| target.is_in(host))
            || self.endpoint(target).is_some()
        {
            return Ok(());
        }
        let host = target.allowed_by();
        Err(Failure::denied(format_args!(
            "{host} is not an allowed host; --allow-host {host} would allow it"
        )))
    }

    /// Judges an address that an admitted target resolved to.
    pub(super) fn admit_address(&self, target: &Target, address: IpAddr) -> Result<(), Failure> {
        let host = target.allowed_by();
        match classify(address) {
            Class::Public => Ok(()),
            Class::Private
                if self
                    .named
                    .iter()
                    .any(|named| !named.wildcard && target.is_in(named)) =>
            {
                Ok(())
            }
            Class::Private => Err(Failure::denied(format_args!(
                "{host} has a private address; --allow-host {host} would allow it"
            ))),
            Class::Local => Err(Failure::denied(format_args!(
                "{host} has a loopback, link-local or reserved address; only --endpoint HOST=URL can lead to one"
            ))),
        }
    }

    pub(super) fn endpoint(&self, target: &Target) -> Option<&Endpoint> {
        self.endpoints
            .iter()
            .find(|endpoint| target.is_in(&endpoint.host))
    }

    /// Whether the proxy has to read the requests to this target.
    pub(super) fn reads_requests(&self, target: &Target) -> bool {
        self.endpoint(target).is_some()
            || hosts_of(&self.credentials).any(|host| target.is_in(host))
    }

    /// The header that carries the credential `name`, if `target` is one of its hosts.
    pub(super) fn header(&self, name: &Variable, target: &Target) -> Option<&str> {
        let credential = self.credentials.get(name)?;
        credential
            .hosts
            .iter()
            .any(|scope| target.is_in(&scope.host))
            .then_some(&credential.header)
    }

    /// Decides whether the real value of `name` may go into a request.
    pub fn admit_credential(
        &self,
        name: &Variable,
        target: &Target,
        tls: bool,
        path: &str,
    ) -> Result<(), Failure> {
        let scopes = self
            .credentials
            .get(name)
            .map_or(&[][..], |credential| &credential.hosts);
        let reason = if !scopes.iter().any(|scope| covers(scope, target, path)) {
            format!(
                "{name} goes only to {}, by a plain path; no flag widens that, only the profile",
                list(scopes)
            )
        } else if !tls && self.endpoint(target).is_none() {
            format!(
                "{name} is never sent unencrypted; use https, or --endpoint {}=URL",
                target.allowed_by()
            )
        } else {
            return Ok(());
        };
        Err(Failure::Denied(Area::Credential, reason))
    }
}

fn hosts_of(credentials: &BTreeMap<Variable, Credential>) -> impl Iterator<Item = &HostPattern> {
    credentials
        .values()
        .flat_map(|credential| &credential.hosts)
        .map(|scope| &scope.host)
}

fn order_endpoints(
    endpoints: &[Endpoint],
    declared: &BTreeSet<&HostPattern>,
) -> Result<Vec<Endpoint>, Refusal> {
    let mut ordered: Vec<Endpoint> = Vec::new();
    for endpoint @ Endpoint { host, .. } in endpoints {
        let fault = if !declared.iter().any(|declared| includes(declared, host)) {
            let hosts = if declared.is_empty() {
                "none".to_owned()
            } else {
                list(declared)
            };
            format!(
                "{host} is not a declared host (there are: {hosts}); correct it, or add --allow-host {host}"
            )
        } else if ordered
            .iter()
            .any(|earlier| earlier.host == *host && earlier != endpoint)
        {
            format!("{host} is given two URLs; keep one")
        } else {
            ordered.push(endpoint.clone());
            continue;
        };
        return Err(Code::EndpointRefused.because(format_args!("--endpoint: {fault}")));
    }
    ordered.sort_by_key(|Endpoint { host, .. }| {
        (
            host.wildcard,
            std::cmp::Reverse(host.host.len()),
            host.port.is_none(),
            host.clone(),
        )
    });
    ordered.dedup();
    Ok(ordered)
}

fn includes(outer: &HostPattern, inner: &HostPattern) -> bool {
    let port = inner.port.unwrap_or(443);
    let name = if inner.wildcard {
        format!("*.{}", inner.host)
    } else {
        inner.host.clone()
    };
    outer.matches(&name, port)
}

fn covers(scope: &Scope, target: &Target, path: &str) -> bool {
    let within = |own: &String| {
        if own.ends_with('/') {
            path.starts_with(own) && is_plain(path)
        } else {
            path == own
        }
    };
    target.is_in(&scope.host) && scope.path.as_ref().is_none_or(within)
}

/// Servers disagree on escapes, backslashes, parameters and dot segments. A path without them has one meaning.
fn is_plain(path: &str) -> bool {
    path.bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"/-._~:@,=+".contains(&byte))
        && !path.contains("/..")
}

fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ")
}

/// One line for each rule.
impl fmt::Display for Rules {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if self.hosts.is_empty() && self.named.is_empty() && self.endpoints.is_empty() {
            return writeln!(formatter, "no host");
        }
        for host in self.hosts.difference(&self.named) {
            writeln!(formatter, "host {host}")?;
        }
        for host in &self.named {
            writeln!(formatter, "host {host} (--allow-host)")?;
        }
        for (name, Credential { header, hosts, .. }) in &self.credentials {
            writeln!(
                formatter,
                "credential {name} in the {header} header to {}",
                list(hosts)
            )?;
        }
        self.endpoints
            .iter()
            .try_for_each(|endpoint| writeln!(formatter, "endpoint {endpoint}"))
    }
}

/// The rules of a running proxy, which gain a host when the client names an MCP server.
#[derive(Clone)]
pub(super) struct SharedRules(Arc<Mutex<Arc<Rules>>>);

impl SharedRules {
    pub fn new(rules: Rules) -> Self {
        Self(Arc::new(Mutex::new(Arc::new(rules))))
    }

    pub fn now(&self) -> Arc<Rules> {
        self.0.lock().expect("no holder panics").clone()
    }

    pub fn allow_named(&self, host: HostPattern) {
        Arc::make_mut(&mut self.0.lock().expect("no holder panics"))
            .named
            .insert(host);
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
        let profile =
            json!({"command": "agent", "hosts": ["docs.test"], "credentials": credentials});
        let allow: Vec<_> = allow.iter().map(|host| host.parse().unwrap()).collect();
        let endpoints: Vec<_> = endpoints
            .iter()
            .map(|endpoint| endpoint.parse().unwrap())
            .collect();
        Rules::plan(
            &serde_json::from_value(profile).unwrap(),
            &["KEY".parse().unwrap()],
            &allow,
            &endpoints,
        )
    }

    fn target(text: &str) -> Target {
        Target::parse(&text.parse().unwrap(), 443).unwrap()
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
            assert_eq!(rules.admit(&target(host)), Ok(()), "{host}");
            assert!(Rules::offline().admit(&target(host)).is_err());
        }
        for host in [
            "docs.test:22",
            "a.docs.test",
            "model.test",
            "amodel.test",
            "git.test",
            "other.test",
        ] {
            assert!(rules.admit(&target(host)).is_err(), "{host}");
        }
    }

    #[test]
    fn a_private_address_needs_its_exact_host_named_and_a_local_one_is_never_reached() {
        let rules = plan(&["exact.test", "*.wide.test"], &[]).unwrap();
        let admits = |host, address: &str| {
            rules
                .admit_address(&target(host), address.parse().unwrap())
                .is_ok()
        };
        assert!(admits("docs.test", "203.0.113.1") && admits("exact.test", "10.0.0.1"));
        assert!(!admits("docs.test", "10.0.0.1") && !admits("a.wide.test", "10.0.0.1"));
        assert!(!admits("exact.test", "127.0.0.1") && !admits("exact.test", "169.254.169.254"));
    }

    #[test]
    fn a_credential_stays_within_its_paths() {
        let (rules, name) = (plan(&[], &[]).unwrap(), "KEY".parse().unwrap());
        let admits = |path| {
            rules
                .admit_credential(&name, &target("api.test"), true, path)
                .is_ok()
        };
        assert!(admits("/user") && admits("/internal/v2/token"));
        let outside = "/ /user/ /user/repos /users /User /internal //internal/ /internal/../repos /internal/%2e%2e/repos \
            /internal/..;/repos /internal/a\\..\\..\\repos /internal/.%2e/repos";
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
                .endpoint(&target("a.model.test"))
                .unwrap()
                .join("/")
                .unwrap(),
            "http://exact/"
        );
        assert_eq!(
            rules
                .endpoint(&target("b.model.test"))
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
