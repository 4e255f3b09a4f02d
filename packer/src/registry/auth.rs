//! Answers a registry's challenge: with a password, or with a token from the service that it names.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use http_auth::ChallengeRef;
use serde::Deserialize;
use ureq::http::header;
use url::Url;

use super::login::Login;
use crate::fetch::{
    Http, failure,
    http::{self, is_loopback},
};

const MAX_TOKEN_BYTES: u64 = 1 << 20;

/// The `Authorization` for the registry at `api`, if there is one to try.
pub fn answer(
    http: &Http,
    api: &Url,
    challenges: &str,
    scope: &str,
    login: &Login,
) -> Result<Option<String>> {
    let challenges = http_auth::parse_challenges(challenges).unwrap_or_default();
    let bearer = challenges
        .iter()
        .find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"));
    if let Login::Bearer(token) = login {
        return Ok(Some(format!("Bearer {token}")));
    }
    if let Some(challenge) = bearer {
        let token = request_token(http, api, challenge, scope, login)?;
        return Ok(Some(format!("Bearer {token}")));
    }
    Ok(login.basic().map(str::to_owned))
}

fn request_token(
    http: &Http,
    api: &Url,
    challenge: &ChallengeRef,
    scope: &str,
    login: &Login,
) -> Result<String> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Granted {
        token: String,
        access_token: String,
    }
    let parameter = |name: &str| {
        challenge
            .params
            .iter()
            .find(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.to_unescaped())
    };
    let realm = parameter("realm").and_then(|realm| Url::parse(&realm).ok());
    let mut realm =
        realm.context("the registry asks for a token, and names no service that gives one")?;
    let shown = http::shown(&realm);
    ensure!(
        may_carry_login(api, &realm),
        "the registry's token service {shown} does not use HTTPS"
    );

    let service = parameter("service");
    let scopes = scopes(&parameter("scope").unwrap_or_default(), scope);
    let joined_scopes = scopes.join(" ");
    let mut fields = Vec::new();
    // OAuth's form takes one list of scopes, and a query takes each on its own.
    if let Login::Identity(_) = login {
        fields.push(("scope", joined_scopes.as_str()));
    } else {
        for scope in &scopes {
            fields.push(("scope", scope));
        }
    }
    if let Some(service) = &service {
        fields.push(("service", service));
    }
    let response = if let Login::Identity(token) = login {
        fields.extend([
            ("grant_type", "refresh_token"),
            ("refresh_token", token),
            ("client_id", "acpack"),
        ]);
        let request = http
            .agent
            .post(realm.as_str())
            .header(header::ACCEPT, "application/json");
        request
            .send_form(fields)
            .map_err(failure::transport)
            .and_then(failure::successful)
    } else {
        realm.query_pairs_mut().extend_pairs(fields);
        http.get(&realm, "application/json", login.basic())
    };
    let body = response
        .with_context(|| format!("the token service {shown}"))?
        .into_body();
    let json = http::read_whole(body, MAX_TOKEN_BYTES)
        .with_context(|| format!("the token service {shown}"))?;
    let granted: Granted = serde_json::from_slice(&json).unwrap_or_default();
    match [granted.token, granted.access_token]
        .into_iter()
        .find(|token| !token.is_empty())
    {
        Some(token) => Ok(token),
        None => bail!("the token service {shown} gave no token"),
    }
}

/// The scopes to ask for: those of the challenge, since a registry may know the repository by another name.
///
/// A challenge covers one request. So the actions of `own`, which cover the whole transfer, are added to a scope
/// for the same repository.
fn scopes(challenged: &str, own: &str) -> Vec<String> {
    let (own_resource, own_actions) = own.rsplit_once(':').unwrap_or_default();
    let mut scopes = Vec::new();
    for scope in challenged.split_whitespace() {
        match scope.rsplit_once(':') {
            Some((resource, actions)) if resource == own_resource => {
                let all: BTreeSet<_> = actions.split(',').chain(own_actions.split(',')).collect();
                scopes.push(format!("{resource}:{}", Vec::from_iter(all).join(",")));
            }
            _ => scopes.push(scope.to_owned()),
        }
    }
    if scopes.is_empty() {
        scopes.push(own.to_owned());
    }
    scopes
}

/// A login goes unencrypted only where the registry itself is reached so.
fn may_carry_login(api: &Url, realm: &Url) -> bool {
    let is_same_machine = realm.host() == api.host() || (is_loopback(api) && is_loopback(realm));
    realm.scheme() == "https" || (api.scheme() == "http" && is_same_machine)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_push_asks_at_once_for_all_that_it_needs() {
        let own = "repository:a:pull,push";
        assert_eq!(scopes("", own), [own]);
        assert_eq!(scopes("repository:a:pull", own), [own]);
        assert_eq!(
            scopes("repository:b:pull repository:a:push", own),
            ["repository:b:pull", own]
        );
    }

    #[test]
    fn a_login_is_not_sent_in_the_clear_to_another_host() {
        for (api, realm, allowed) in [
            ("https://a.example", "https://b.example", true),
            ("https://a.example", "http://a.example", false),
            ("https://a.example", "http://127.0.0.1", false),
            ("http://a.example", "http://a.example:81", true),
            ("http://localhost", "http://127.0.0.1:81", true),
            ("http://localhost", "http://b.example", false),
        ] {
            assert_eq!(
                may_carry_login(&api.parse().unwrap(), &realm.parse().unwrap()),
                allowed,
                "{api} {realm}"
            );
        }
    }
}
