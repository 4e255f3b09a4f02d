//! Puts real values into a request, in place of their placeholders.

use acpack_format::profile::Variable;
use hyper::{
    Response, StatusCode,
    header::{self, HeaderValue},
    http::request::Parts,
};

use super::{
    authorization, failure::Failure, foreign, headers, issued::Exchange, mask::Mask,
    state::ProxyState,
};
use crate::{
    credentials::{Bound, Value},
    notice::{Area, Notice},
    policy::network::{Destination, RequestLine, Rules, carriers},
};

/// What became of the credentials in one request.
pub struct Brokered {
    /// The mask for every value that this host may know.
    pub mask: Mask,
    /// The credentials whose real values are in the request.
    inserted: Vec<Variable>,
    /// The credential that the request authenticates with, by its value or by a token that was issued for it.
    pub credential: Option<Variable>,
    is_exchange: bool,
}

/// Refuses a stranger's credentials, and swaps placeholders for real values where the rules allow.
pub fn broker(
    state: &ProxyState,
    rules: &Rules,
    head: &mut Parts,
    destination: &Destination,
    tls: bool,
) -> Result<Brokered, Failure> {
    let credential_rules = rules.credentials();
    let exchanged = foreign::check(state, credential_rules, head, destination)?;

    let mut known = state.credentials.clone();
    known.retain(|bound| credential_rules.goes_to(&bound.name, destination));
    if !known.is_empty() {
        refuse_echo(head)?;
        headers::prepare_for_credential(&mut head.headers);
    }
    let method_tells_all = method_tells_all(head);
    let request = RequestLine {
        destination,
        tls,
        method: method_tells_all.then_some(head.method.as_str()),
        path: head.uri.path(),
    };
    let mut mask = Mask::new(known.clone());
    let mut inserted = Vec::new();
    for bound in known {
        let value = bound.current();
        let mut is_inserted = false;
        for (name, field) in &mut head.headers {
            if credential_rules.travels_in(&bound.name, name)
                && let Some(real) = with_real_value(field, &bound, &value)
            {
                rules.admit_credential(&bound.name, request)?;
                *field = real;
                is_inserted = true;
            }
        }
        if is_inserted {
            inserted.push(bound.name.clone());
            mask.keep(value);
        }
    }

    let credential = inserted.first().cloned().or(exchanged);
    let is_exchange = credential
        .as_ref()
        .is_some_and(|name| credential_rules.is_exchange(name, request));
    Ok(Brokered {
        mask,
        inserted,
        credential,
        is_exchange,
    })
}

impl Brokered {
    /// Reports a value that the host did not accept, so that the caller can replace it.
    pub fn report_rejection(&self, state: &ProxyState, host: &Destination, status: StatusCode) {
        if status != StatusCode::UNAUTHORIZED {
            return;
        }
        for credential in &self.inserted {
            state.notify(Notice::CredentialRejected {
                credential: credential.clone(),
                host: host.to_string(),
            });
        }
    }

    /// The reader for `response`, if the vendor gives tokens in it.
    pub fn exchange<B>(&self, state: &ProxyState, response: &Response<B>) -> Option<Exchange> {
        if !self.is_exchange || !response.status().is_success() {
            return None;
        }
        Some(state.issued.exchange(self.credential.clone()?))
    }
}

fn refuse_echo(head: &Parts) -> Result<(), Failure> {
    let method = head.method.as_str();
    if method.eq_ignore_ascii_case("TRACE") || method.eq_ignore_ascii_case("TRACK") {
        return Err(Failure::Denied(
            Area::Credential,
            "TRACE would echo a credential; no flag allows it".into(),
        ));
    }
    Ok(())
}

/// A WebSocket opens with GET and then carries anything, and some servers take the method from the query.
fn method_tells_all(head: &Parts) -> bool {
    let query = head.uri.query().unwrap_or_default().replace(';', "&");
    let mut parameters = form_urlencoded::parse(query.as_bytes());
    !head.headers.contains_key(header::UPGRADE)
        && !parameters.any(|(name, _)| carriers::parameter_overrides_method(&name))
}

/// `field` with `value` in place of the placeholder, or `None` if it does not hold the placeholder.
fn with_real_value(field: &HeaderValue, bound: &Bound, value: &Value) -> Option<HeaderValue> {
    // A login may have the placeholder as both its user and its password.
    let swap = |text: &str| {
        text.contains(&bound.placeholder)
            .then(|| text.replacen(&bound.placeholder, value.secret().expose(), 2))
    };
    let text = field.to_str().ok()?;
    let real = match swap(text) {
        Some(real) => real,
        None => {
            let login = swap(&authorization::decode_basic(text)?)?;
            value.note_encoded();
            authorization::encode_basic(&login)
        }
    };
    Some(headers::sensitive(&real).expect("a secret is printable ASCII"))
}
