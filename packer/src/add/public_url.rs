//! Whether a URL may be written into a manifest, which people commit and share.

use acpack_format::is_words;
use anyhow::{Result, ensure};
use url::Url;

/// Parts of the names that services give to tokens and signatures.
const SECRET_NAMES: [&str; 10] = [
    "auth", "code", "cred", "jwt", "key", "pass", "secret", "session", "sig", "token",
];
/// The parameters in which forges take a commit, whose id looks as random as a token.
const REVISION_NAMES: [&str; 3] = ["at", "ref", "sha"];

/// The URL as a manifest keeps it. A message never quotes what it refuses.
pub fn public(url: &Url) -> Result<Url> {
    ensure!(
        url.username().is_empty() && url.password().is_none(),
        "the URL has a login, which the manifest would keep; download the archive, and name the file"
    );
    ensure!(
        url.query_pairs()
            .all(|(name, value)| is_harmless(&name, &value)),
        "the URL's query seems to hold a token, which the manifest would keep; download the archive, and name the \
         file. If the URL is public, then replace the manifest's `path` with urls = [\"URL\"]"
    );
    let mut url = url.clone();
    url.set_fragment(None);
    Ok(url)
}

fn is_harmless(name: &str, value: &str) -> bool {
    let is_commit =
        REVISION_NAMES.contains(&name) && value.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_time =
        value.len() <= "20260926013000".len() && value.bytes().all(|byte| byte.is_ascii_digit());
    let lower_case = name.to_ascii_lowercase();
    let is_secret_name = SECRET_NAMES.iter().any(|part| lower_case.contains(part));
    !is_secret_name && is_words(name) && (is_commit || is_time || is_words(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_query(query: &str) -> Result<Url> {
        public(&format!("https://a.example/agent?{query}").parse().unwrap())
    }

    #[test]
    fn a_query_that_chooses_a_file_is_kept() {
        for query in [
            "raw=true",
            "download",
            "build=2026092601",
            "os=linux&architecture=x86_64&versionNumber=2026.09.26-dd393fe",
            "path=releases%2Fagent-aarch64-apple-darwin.tar.gz",
            "ref=0123456789abcdef0123456789abcdef01234567",
        ] {
            assert_eq!(with_query(query).unwrap().query(), Some(query));
        }
    }

    #[test]
    fn a_token_is_known_by_its_name_or_by_its_look() {
        for query in [
            "token=a",
            "raw=1&private_token=a",
            "X-Amz-Signature=a",
            "sv=2024&sig=a",
            "api%4Bey=a",
            "t=Zm9vYmFyYmF6cXV4",
            "id=123e4567-e89b-12d3-a456-426614174000",
            "0123456789abcdef0123456789abcdef",
        ] {
            assert!(with_query(query).is_err(), "{query}");
        }
    }
}
