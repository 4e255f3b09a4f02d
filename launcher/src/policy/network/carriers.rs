//! Which headers and query parameters authenticate, judged by their names.
//!
//! A vendor takes a key in more places than its agent uses, and no profile lists them all. So the lists are here,
//! where they hold for every pack. Names are compared by their letters alone, in lower case.

#[rustfmt::skip]
const AUTHENTICATING_ENDINGS: &[&str] = &[
    "auth", "authentication", "authorization", "bearer", "credential", "credentials", "hmac", "jwt", "passwd",
    "password", "secret", "signature", "token",
    "accesskey", "apikey", "appkey", "authkey", "privatekey", "secretkey", "sessionkey", "subscriptionkey",
    "jfrogartapi",
];

/// Google takes whole headers in `$httpHeaders`, and an `upload_id` stands for the key that began the upload.
const AUTHENTICATING_PARAMETERS: &[&str] = &["httpheaders", "key", "sig", "uploadid"];

/// These names only look as if they authenticated. Cursor sends the last three beside its token.
#[rustfmt::skip]
const HARMLESS_ENDINGS: &[&str] = &[
    "continuationtoken", "idempotencytoken", "nexttoken", "pagetoken", "paginationtoken", "synctoken",
    "cachekey", "idempotencykey", "secwebsocketkey", "encryptionkey", "fsclientkey", "xclientkey",
];

/// A header or a parameter with one of these in its name may hold a credential.
const CREDENTIAL_WORDS: [&str; 10] = [
    "auth", "bearer", "cookie", "cred", "jwt", "key", "pass", "secret", "sig", "token",
];
/// Whether the value of a header or a parameter of this name is worth masking.
///
/// Masking too much breaks no request, so this takes more names than those for which a request is refused.
pub fn may_hold_a_credential(name: &str) -> bool {
    let lower_case = name.to_ascii_lowercase();
    CREDENTIAL_WORDS
        .iter()
        .any(|word| lower_case.contains(word))
        || header_authenticates(name)
        || parameter_authenticates(name)
}

pub fn header_authenticates(name: &str) -> bool {
    let name = letters(name);
    let is_suspect = name.ends_with("key") || ends_with_any(&name, AUTHENTICATING_ENDINGS);
    is_suspect && !ends_with_any(&name, HARMLESS_ENDINGS)
}

pub fn parameter_authenticates(name: &str) -> bool {
    let name = letters(name);
    let is_suspect = AUTHENTICATING_PARAMETERS.contains(&name.as_str())
        || ends_with_any(&name, AUTHENTICATING_ENDINGS);
    is_suspect && !ends_with_any(&name, HARMLESS_ENDINGS)
}

/// Whether some servers let this parameter overrule the request's method.
pub fn parameter_overrides_method(name: &str) -> bool {
    let name = letters(name);
    ["method", "httpmethod"].contains(&name.as_str()) || name.ends_with("methodoverride")
}

/// Browsers cannot set a WebSocket's headers, so vendors take a key in the list of its subprotocols.
pub fn subprotocols_authenticate(list: &str) -> bool {
    let list = letters(list);
    ["auth", "bearer", "key", "token"]
        .iter()
        .any(|word| list.contains(word))
}

fn letters(name: &str) -> String {
    name.chars()
        .filter(char::is_ascii_alphabetic)
        .map(|letter| letter.to_ascii_lowercase())
        .collect()
}

fn ends_with_any(name: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| name.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vendors_keys_are_told_from_what_else_agents_send() {
        let keys = "authorization x-api-key X_API_KEY api-key x-goog-api-key private-token x-amz-security-token \
            dd-application-key copilot-session-token x-registry-auth";
        for name in keys.split_whitespace() {
            assert!(header_authenticates(name), "{name}");
        }
        let others = "anthropic-beta x-claude-code-session-id session_id x-codex-turn-state x-goog-api-client \
            idempotency-key sec-websocket-key npm-auth-type x-blob-encryption-key x-stainless-retry-count";
        for name in others.split_whitespace() {
            assert!(!header_authenticates(name), "{name}");
        }
        for name in "key $key access_token access_token[0] apiKey X-Amz-Signature".split(' ') {
            assert!(parameter_authenticates(name), "{name}");
        }
        for name in "alt beta service pageToken max_tokens projectKey author".split(' ') {
            assert!(!parameter_authenticates(name), "{name}");
        }
    }

    #[test]
    fn whatever_authenticates_is_masked_and_so_is_what_only_might() {
        for name in "X-Hmac X-JFrog-Art-Api upload_id Cookie npm-auth-type pageToken".split(' ') {
            assert!(may_hold_a_credential(name), "{name}");
        }
        for name in ["X-Project", "run_id", "Accept"] {
            assert!(!may_hold_a_credential(name), "{name}");
        }
    }
}
