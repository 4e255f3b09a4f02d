//! A credential's real value.

use crate::refusal::{Code, Refusal};

const MAX_SECRET_BYTES: usize = 16 << 10;

/// A secret has no `Debug`, `Display` or `Serialize`, so it cannot reach a log, an event or an error.
pub struct Secret(Box<str>);

impl Secret {
    /// Takes the value of the credential `name`, without the white space that a file or a paste leaves around it.
    pub fn new(name: &str, value: &str) -> Result<Self, Refusal> {
        let value = value.trim();
        if value.is_empty() {
            return Err(
                Code::CredentialMissing.because(format_args!("{name} is empty; give it a value"))
            );
        }
        let is_printable = value.bytes().all(|byte| (b' '..=b'~').contains(&byte));
        if value.len() > MAX_SECRET_BYTES || !is_printable {
            let rule = format!(
                "it must be one line of at most {MAX_SECRET_BYTES} printable ASCII characters"
            );
            return Err(Code::CredentialInvalid
                .because(format_args!("{name} cannot go into a header: {rule}")));
        }
        Ok(Self(value.into()))
    }

    /// Every use of the real value goes through here.
    pub fn expose(&self) -> &str {
        &self.0
    }
}
