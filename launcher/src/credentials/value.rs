//! One real value of a credential, and the forms in which a host could repeat it.

use std::sync::OnceLock;

use base64::{Engine, prelude::BASE64_STANDARD};

use crate::secret::Secret;

pub struct Value {
    secret: Secret,
    /// How many of the first bytes are the public prefix.
    public_bytes: usize,
    /// The secret in base64, once it has been sent so. Until then, answers need not be searched for that.
    encoded: OnceLock<[Vec<u8>; 3]>,
}

/// A text that gives a secret away.
#[derive(Clone, Copy)]
pub struct Form<'a> {
    pub text: &'a [u8],
    /// How many of the first bytes anybody could know.
    pub public_bytes: usize,
}

impl Value {
    /// The public prefix is the longest of `prefixes` that the secret starts with and is longer than.
    pub(super) fn new(secret: Secret, prefixes: &[String]) -> Self {
        let text = secret.expose();
        let public_bytes = prefixes
            .iter()
            .filter(|prefix| text.starts_with(prefix.as_str()) && text.len() > prefix.len())
            .map(String::len)
            .max()
            .unwrap_or_default();
        Self {
            secret,
            public_bytes,
            encoded: OnceLock::new(),
        }
    }

    pub fn secret(&self) -> &Secret {
        &self.secret
    }

    pub(super) fn public_prefix(&self) -> &str {
        &self.secret.expose()[..self.public_bytes]
    }

    /// Must be called before the secret is sent within base64, as HTTP Basic sends it.
    pub fn note_encoded(&self) {
        let secret = self.secret.expose().as_bytes();
        self.encoded
            .get_or_init(|| [0, 1, 2].map(|offset| base64_within(secret, offset)));
    }

    pub fn forms(&self) -> Vec<Form<'_>> {
        let mut forms = vec![Form {
            text: self.secret.expose().as_bytes(),
            public_bytes: self.public_bytes,
        }];
        if let Some(encoded) = self.encoded.get() {
            for text in encoded {
                forms.push(Form {
                    text,
                    public_bytes: (self.public_bytes * 8).div_ceil(6),
                });
            }
        }
        forms
    }
}

/// The characters of base64 that depend on `secret` alone, when it starts `offset` bytes into a group of three.
fn base64_within(secret: &[u8], offset: usize) -> Vec<u8> {
    let shifted = [&[0; 2][..offset], secret].concat();
    let encoded = BASE64_STANDARD.encode(&shifted);
    let start = (offset * 8).div_ceil(6);
    let end = shifted.len() * 8 / 6;
    encoded.as_bytes()[start..end].to_vec()
}

#[cfg(test)]
mod tests {
    use memchr::memmem;

    use super::*;

    #[test]
    fn one_form_is_in_the_base64_of_any_login() {
        for length in 1..30 {
            let secret = &"0123456789abcdefghijklmnopqrstuvwxyz"[..length];
            let value = Value::new(Secret::new("KEY", secret).unwrap(), &[]);
            value.note_encoded();
            for (before, after) in [("", ":"), ("a:", ""), ("ab:", ""), ("abc:", ""), ("", ":x")] {
                let login = BASE64_STANDARD.encode(format!("{before}{secret}{after}"));
                let is_found = |form: &Form| {
                    form.text.len() + 2 >= length * 4 / 3
                        && memmem::find(login.as_bytes(), form.text).is_some()
                };
                assert!(value.forms()[1..].iter().any(is_found), "{login}");
            }
        }
    }
}
