//! Where each credential may go, and at which hosts nothing else may authenticate.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    net::IpAddr,
    sync::LazyLock,
};

use acpack_format::{
    Profile,
    host::{HostPattern, Scope},
    profile::{Credential, Variable},
};
use hyper::header::HeaderName;
use serde::Serialize;

use super::{
    carriers,
    declarations::Declarations,
    denial::{Denial, list},
    destination::Destination,
    headers,
    scope::RequestLine,
};
use crate::refusal::{Code, Refusal};

/// Where vendors exchange a key for a token. Packs that were built without `exchanges` depend on this list.
static KNOWN_EXCHANGES: LazyLock<[Scope; 4]> = LazyLock::new(|| {
    [
        "GET api.github.com/copilot_internal/",
        "*.githubcopilot.com/models/session",
        "*.githubcopilot.com/auto",
        "*.cursor.sh/auth/exchange_user_api_key",
    ]
    .map(|scope| scope.parse().expect("it is a scope"))
});

#[derive(Serialize, Debug, Clone, Default, PartialEq, Eq)]
pub struct CredentialRules {
    #[serde(rename = "credentials")]
    bound: BTreeMap<Variable, Credential>,
    /// The credentials that are declared and have no value.
    #[serde(
        rename = "unbound_credentials",
        skip_serializing_if = "BTreeMap::is_empty"
    )]
    unbound: BTreeMap<Variable, Credential>,
    /// The credentials of `--credential`.
    #[serde(
        rename = "added_credentials",
        skip_serializing_if = "BTreeSet::is_empty"
    )]
    added: BTreeSet<Variable>,
    /// The hosts at which only this launch's credentials may authenticate.
    #[serde(rename = "guarded_hosts", skip_serializing_if = "BTreeSet::is_empty")]
    guarded: BTreeSet<HostPattern>,
}

impl CredentialRules {
    /// The rules for the credentials of `profile` and of the `--credential` `options`. Those in `bound` have a value.
    pub fn plan(
        profile: &Profile,
        options: &[String],
        bound: &[Variable],
    ) -> Result<Self, Refusal> {
        let Declarations { all, added, .. } = Declarations::new(profile, options)?;
        let mut guarded: BTreeSet<_> = hosts_of(&all).cloned().collect();
        for host in &profile.hosts {
            if hosts_of(&all).any(|other| domain(other) == domain(host)) {
                guarded.insert(host.clone());
            }
        }
        let (bound, unbound) = all.into_iter().partition(|(name, _)| bound.contains(name));
        let rules = Self {
            bound,
            unbound,
            added,
            guarded,
        };
        for (name, credential) in &rules.bound {
            check_headers(name, credential)?;
        }
        Ok(rules)
    }

    pub(super) fn bound_hosts(&self) -> impl Iterator<Item = &HostPattern> {
        hosts_of(&self.bound)
    }

    pub(super) fn guarded_hosts(&self) -> impl Iterator<Item = &HostPattern> {
        self.guarded.iter()
    }

    /// The scopes of each bound credential of `--credential`.
    pub fn added_scopes(&self) -> BTreeMap<&Variable, &[Scope]> {
        self.bound
            .iter()
            .filter(|(name, _)| self.added.contains(name))
            .map(|(name, credential)| (name, credential.hosts.as_slice()))
            .collect()
    }

    /// The hosts that the caller named by binding a `--credential`.
    pub(super) fn named_hosts(&self) -> impl Iterator<Item = &HostPattern> {
        let scopes = self.added_scopes().into_values().flatten();
        scopes.map(|scope| &scope.host)
    }

    /// Whether only this launch's credentials may authenticate at `destination`.
    pub fn guards(&self, destination: &Destination) -> bool {
        self.guarded.iter().any(|host| destination.is_in(host))
    }

    /// Whether `destination` is a guarded host at a port that is not guarded.
    pub fn guards_only_other_ports(&self, destination: &Destination) -> bool {
        let mut hosts = self.guarded.iter();
        hosts.any(|host| host.matches_host(&destination.host)) && !self.guards(destination)
    }

    /// What to add to the denial of `destination`, if the caller may have meant a `--credential` to go there.
    pub(super) fn advice(&self, destination: &Destination) -> Option<String> {
        self.added.iter().find_map(|name| {
            let credential = self.bound.get(name).or(self.unbound.get(name))?;
            let hosts = || credential.hosts.iter().map(|scope| &scope.host);
            let option = if hosts().any(|host| destination.is_in(host)) {
                format!("--bind {name}")
            } else if hosts().any(|host| host.matches_host(&destination.host)) {
                format!("--credential {name}={}", destination.allowed_by())
            } else {
                return None;
            };
            Some(format!(", but {name} goes there only with {option}"))
        })
    }

    /// Whether `destination` is one of the hosts of the credential `name`.
    pub fn goes_to(&self, name: &Variable, destination: &Destination) -> bool {
        let scopes = self.scopes(name);
        scopes.iter().any(|scope| destination.is_in(&scope.host))
    }

    /// Whether the placeholder of `name` is replaced in `header`.
    pub fn travels_in(&self, name: &Variable, header: &HeaderName) -> bool {
        if self.added.contains(name) {
            // Object stores keep a header such as `x-goog-meta-token` with the object, and serve it to others.
            return carriers::header_authenticates(header.as_str())
                && !header.as_str().contains("-meta-");
        }
        let credential = self.bound.get(name);
        credential.is_some_and(|credential| declares(credential, header))
    }

    /// Whether a guarded host may take `header` as proof of who is asking.
    pub fn authenticates(&self, header: &HeaderName) -> bool {
        let mut declared = self.bound.values().chain(self.unbound.values());
        carriers::header_authenticates(header.as_str())
            || declared.any(|credential| declares(credential, header))
    }

    /// Whether the answer to `request` holds tokens that the vendor gives in exchange for the credential `name`.
    ///
    /// No other answer is believed, since it could repeat a stranger's token from a file or a prompt.
    pub fn is_exchange(&self, name: &Variable, request: RequestLine) -> bool {
        let Some(credential) = self.bound.get(name) else {
            return false;
        };
        let mut exchanges = credential.exchanges.iter().chain(&*KNOWN_EXCHANGES);
        exchanges.any(|scope| request.is_within(scope))
    }

    pub(super) fn admit(&self, name: &Variable, request: RequestLine) -> Result<(), Denial> {
        let scopes = self.scopes(name);
        if scopes.iter().any(|scope| request.is_within(scope)) {
            return Ok(());
        }
        let remedy = if self.added.contains(name) {
            "--credential can widen that"
        } else {
            "no flag widens that, only the profile"
        };
        Err(Denial::Credential(format!(
            "{name} goes only to {}, by a plain path; {remedy}",
            list(scopes)
        )))
    }

    fn scopes(&self, name: &Variable) -> &[Scope] {
        match self.bound.get(name) {
            Some(credential) => &credential.hosts,
            None => &[],
        }
    }
}

fn hosts_of(credentials: &BTreeMap<Variable, Credential>) -> impl Iterator<Item = &HostPattern> {
    credentials
        .values()
        .flat_map(|credential| &credential.hosts)
        .map(|scope| &scope.host)
}

/// The last two labels of a name, which one vendor's hosts share. Under a suffix such as `co.uk` this takes too many
/// of a profile's hosts for the vendor's, which errs on the safe side.
fn domain(pattern: &HostPattern) -> &str {
    let host = &pattern.host;
    match host.rmatch_indices('.').nth(1) {
        Some((dot, _)) if host.parse::<IpAddr>().is_err() => &host[dot + 1..],
        _ => host,
    }
}

fn declares(credential: &Credential, header: &HeaderName) -> bool {
    credential
        .headers()
        .any(|declared| declared.eq_ignore_ascii_case(header.as_str()))
}

fn check_headers(name: &Variable, credential: &Credential) -> Result<(), Refusal> {
    for header in credential.headers() {
        let is_usable = header
            .parse::<HeaderName>()
            .is_ok_and(|header| headers::can_carry_a_credential(&header));
        if !is_usable {
            let cause = format!("the header {header:?} cannot carry {name}; correct the profile");
            return Err(Code::CredentialInvalid.because(cause));
        }
    }
    Ok(())
}

/// One line for each rule.
impl fmt::Display for CredentialRules {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        for (name, credential) in &self.bound {
            let scopes = list(&credential.hosts);
            if self.added.contains(name) {
                writeln!(
                    formatter,
                    "credential {name} in any header that authenticates to {scopes} (--credential)"
                )?;
            } else {
                let headers = credential.headers().collect::<Vec<_>>().join(" or ");
                writeln!(
                    formatter,
                    "credential {name} in the {headers} header to {scopes}"
                )?;
            }
        }
        for name in self.unbound.keys() {
            writeln!(formatter, "credential {name} is not bound")?;
        }
        if !self.guarded.is_empty() {
            let hosts = list(&self.guarded);
            writeln!(formatter, "no other credential passes to {hosts}")?;
        }
        Ok(())
    }
}
