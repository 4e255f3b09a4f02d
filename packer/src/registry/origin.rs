//! What the one who pushes says about where a pack came from. Only a signature makes it more than a claim.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use url::Url;

const MAX_BYTES: usize = 1024;

/// OCI's standard annotations for the source and the revision, where they are given.
pub struct Origin {
    pub annotations: BTreeMap<&'static str, String>,
}

impl Origin {
    pub fn new(source: Option<String>, revision: Option<String>) -> Result<Self> {
        let mut annotations = BTreeMap::new();
        if let Some(source) = source {
            check_word(&source, "--source")?;
            check_url(&source)?;
            annotations.insert("org.opencontainers.image.source", source);
        }
        if let Some(revision) = revision {
            check_word(&revision, "--revision")?;
            annotations.insert("org.opencontainers.image.revision", revision);
        }
        Ok(Self { annotations })
    }
}

fn check_word(text: &str, option: &str) -> Result<()> {
    let is_gap = |character: char| character.is_whitespace() || character.is_control();
    ensure!(
        (1..=MAX_BYTES).contains(&text.len()) && !text.contains(is_gap),
        "{option} must have 1 to {MAX_BYTES} bytes, and no space or control character"
    );
    Ok(())
}

/// The remote of a checkout in CI often holds a token, so no message quotes the URL.
fn check_url(source: &str) -> Result<()> {
    const ADVICE: &str = "--source must be a URL, such as https://example.com/team/catalog";
    let url = Url::parse(source).context(ADVICE)?;
    ensure!(url.has_host(), ADVICE);
    let has_login = url.password().is_some() || (url.scheme() != "ssh" && url.username() != "");
    ensure!(
        !has_login,
        "--source holds a login, which everyone who pulls the image could read; take it out"
    );
    ensure!(
        url.query().is_none(),
        "--source has a query, which may hold a token that everyone who pulls the image could read; take it out"
    );
    Ok(())
}
