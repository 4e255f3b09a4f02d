//! Tells the user the integrity of each download that a manifest has no pin for.

use anyhow::{Result, ensure};

use crate::{
    fetch::{Fetcher, Remote, http::is_web},
    manifest::written_sources,
    npm::releases,
    text_file::Text,
};

/// Fails if a download lacks its `integrity`, with the line to add for each one.
pub fn check(manifest: &Text, fetcher: &Fetcher) -> Result<()> {
    let mut mistakes = Vec::new();
    for spanned in written_sources(manifest)? {
        let source = spanned.get_ref();

        let remote = match &source.npm {
            _ if source.integrity.is_some() => continue,
            Some(id) => Remote::Npm(id.clone()),
            None if source.urls.iter().any(is_web) => Remote::Urls(source.urls.clone()),
            None => continue,
        };
        let advice = match releases::integrity(&remote, "", fetcher) {
            Ok(integrity) => {
                format!("if you trust what it gives today, add integrity = \"{integrity}\"")
            }
            Err(error) => format!("add integrity = \"sha256:<hex>\", or mend this: {error:#}"),
        };
        let message = format!("the source {:?} needs a pin: {advice}", source.name);
        mistakes.push(
            manifest
                .mistake_at(spanned.span().start, message)
                .to_string(),
        );
    }
    ensure!(mistakes.is_empty(), mistakes.join("\n"));
    Ok(())
}
