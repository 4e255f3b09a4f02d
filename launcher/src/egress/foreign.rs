//! Keeps a stranger's key from a credential's host, where it would put the agent's data into the stranger's account.

use std::sync::Arc;

use acpack_format::profile::Variable;
use hyper::{
    HeaderMap,
    header::{self, HeaderValue},
    http::request::Parts,
};

use super::{authorization, failure::Failure, issued::IssuedTokens, state::ProxyState};
use crate::{
    credentials::Bound,
    notice::Area,
    policy::network::{CredentialRules, Destination, carriers},
};

/// Refuses a request to a guarded host in which anything but this launch's credentials could authenticate. If the
/// request has a token that was issued to this launch, this gives the credential behind it.
pub fn check(
    state: &ProxyState,
    rules: &CredentialRules,
    head: &mut Parts,
    destination: &Destination,
) -> Result<Option<Variable>, Failure> {
    if !rules.guards(destination) {
        return Ok(None);
    }
    let check = ForeignCheck {
        bound: &state.credentials,
        issued: &state.issued,
        exchanged: None,
    };
    check.run(rules, head)
}

/// The check of one request, made before any real value is put in.
struct ForeignCheck<'a> {
    bound: &'a [Arc<Bound>],
    issued: &'a IssuedTokens,
    /// The credential behind an issued token in the request.
    exchanged: Option<Variable>,
}

impl ForeignCheck<'_> {
    fn run(
        mut self,
        rules: &CredentialRules,
        head: &mut Parts,
    ) -> Result<Option<Variable>, Failure> {
        self.drop_foreign_cookies(&mut head.headers);
        for (name, field) in &head.headers {
            let text = String::from_utf8_lossy(field.as_bytes());
            let is_foreign = match *name {
                header::COOKIE => false,
                header::SEC_WEBSOCKET_PROTOCOL => carriers::subprotocols_authenticate(&text),
                _ => rules.authenticates(name) && !self.is_own_field(&text),
            };
            if is_foreign {
                return Err(refusal(&format!("the {name} header")));
            }
        }
        let query = head.uri.query().unwrap_or_default();
        // Some servers also split a query at semicolons.
        for query in [query, &query.replace(';', "&")] {
            for (name, value) in form_urlencoded::parse(query.as_bytes()) {
                if carriers::parameter_authenticates(&name) && !self.is_own(&value) {
                    return Err(refusal(&format!("the query parameter {name:.40}")));
                }
            }
        }
        Ok(self.exchanged)
    }

    /// Any cookie could be a stranger's session, even one that the host has just set. Clients send cookies back
    /// unasked, so a refusal would break requests that do not need them.
    fn drop_foreign_cookies(&mut self, headers: &mut HeaderMap) {
        let mut kept = Vec::new();
        for field in headers.get_all(header::COOKIE) {
            for cookie in field.to_str().unwrap_or_default().split(';') {
                if let Some((_name, value)) = cookie.split_once('=')
                    && !value.is_empty()
                    && self.is_own(value)
                {
                    kept.push(cookie.trim());
                }
            }
        }
        let kept = HeaderValue::try_from(kept.join("; ")).expect("it was in a header");
        if kept.is_empty() {
            headers.remove(header::COOKIE);
        } else {
            headers.insert(header::COOKIE, kept);
        }
    }

    fn is_own_field(&mut self, field: &str) -> bool {
        if self.is_own(authorization::without_scheme(field))
            || self.is_own(authorization::token(field))
        {
            return true;
        }
        let Some(login) = authorization::decode_basic(field) else {
            return false;
        };
        let (user, password) = login.split_once(':').unwrap_or((&login, ""));
        match (self.is_own(user), self.is_own(password)) {
            (true, true) => true,
            (true, false) => !user.is_empty() && authorization::is_a_name(password),
            (false, true) => authorization::is_a_name(user),
            (false, false) => false,
        }
    }

    /// Whether `token` is a placeholder, was issued to this launch, or is empty and so opens nothing.
    fn is_own(&mut self, token: &str) -> bool {
        if token.is_empty() || self.bound.iter().any(|bound| bound.placeholder == token) {
            return true;
        }
        let Some(credential) = self.issued.credential_of(token) else {
            return false;
        };
        self.exchanged = Some(credential);
        true
    }
}

fn refusal(place: &str) -> Failure {
    let reason = format!(
        "{place} holds a credential that is not this launch's, and no other may go to this host; \
         a placeholder that was saved in a file ends with its launch; \
         to use a key of your own, bind it with --bind, and declare it with --credential if the profile does not"
    );
    Failure::Denied(Area::Credential, reason)
}
