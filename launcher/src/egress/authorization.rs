//! Reading a header that authenticates.

use base64::{Engine, prelude::BASE64_STANDARD};

/// The most letters that a scheme or a label has. Vendors' keys are longer.
const MAX_WORD_BYTES: usize = 16;
/// No vendor's key is shorter than this.
const MIN_KEY_BYTES: usize = 20;

/// The token in `Bearer TOKEN`, `Token token="TOKEN"` and the like. Text of any other shape comes back whole, so that
/// nothing can be hidden beside a token.
pub fn token(field: &str) -> &str {
    let credentials = without_scheme(field);
    match credentials.split_once('=') {
        Some((label, token)) if is_word(label) && !token.is_empty() => token.trim_matches('"'),
        _ => credentials,
    }
}

/// What follows a scheme such as `Bearer`.
pub fn without_scheme(field: &str) -> &str {
    let field = field.trim();
    if field.eq_ignore_ascii_case("bearer") {
        return "";
    }
    match field.split_once(' ') {
        Some((scheme, rest)) if is_word(scheme) => rest.trim_start(),
        _ => field,
    }
}

fn is_word(text: &str) -> bool {
    (1..=MAX_WORD_BYTES).contains(&text.len())
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphabetic() || byte == b'-')
}

/// The `USER:PASSWORD` of HTTP Basic.
pub fn decode_basic(field: &str) -> Option<String> {
    let (scheme, encoded) = field.trim().split_once(' ')?;
    if !scheme.eq_ignore_ascii_case("basic") {
        return None;
    }
    let login = BASE64_STANDARD.decode(encoded.trim_start()).ok()?;
    String::from_utf8(login).ok()
}

pub fn encode_basic(login: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(login))
}

/// Whether one half of a login is a name, and cannot be a key. Some vendors read the key from one half, and some from
/// the other.
pub fn is_a_name(half: &str) -> bool {
    let is_word_or_number = |part: &str| {
        let is_word = part.bytes().all(|byte| byte.is_ascii_lowercase());
        let is_number = part.bytes().all(|byte| byte.is_ascii_digit());
        part.len() <= MAX_WORD_BYTES && (is_word || is_number)
    };
    let is_mail_address = half.contains('@') && !half.contains([':', ' ']);
    half.len() < MIN_KEY_BYTES
        || is_mail_address
        || half
            .split(|character: char| character.is_ascii_punctuation())
            .all(is_word_or_number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_hides_beside_a_token() {
        for field in ["t0", "Bearer  t0", "key=t0", "Token token=\"t0\""] {
            assert_eq!(token(field), "t0", "{field}");
        }
        for field in [
            "Bearer x t0",
            "Bearer x,t0",
            "sk-1 t0",
            "Bearer t0 x",
            "a=x,b=t0",
        ] {
            assert_ne!(token(field), "t0", "{field}");
        }
    }

    #[test]
    fn names_are_told_from_keys() {
        for name in [
            "",
            "x-access-token",
            "gitlab+deploy-token-12345",
            "Ada.Lovelace@example.com",
        ] {
            assert!(is_a_name(name), "{name}");
        }
        for key in [
            "ghp_a1B2c3D4e5F6g7H8i9J0",
            "3f2b8c1e-9d4a-4e7b-a1c5-0b6d2f8e7a93",
        ] {
            assert!(!is_a_name(key), "{key}");
        }
    }
}
