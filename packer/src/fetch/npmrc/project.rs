//! The project's `.npmrc`, of which only registries and tokens count, and only if they are written out.
//!
//! An agent may have left this file. With a proxy or a variable of its choice, or a registry over plain HTTP, it
//! could get at the user's secrets.

use std::{env, path::PathBuf};

use anyhow::{Result, ensure};
use url::Url;

use super::layer;

pub const FILE: &str = ".npmrc";
pub const TRUST_ADVICE: &str =
    "if you trust it, move its lines to ~/.npmrc, or name it in npm_config_userconfig";
const LOGIN_KEYS: [&str; 4] = [":_authToken", ":_auth", ":username", ":_password"];

/// The working directory's file, or else that of the nearest project around it that has one.
pub fn file() -> Result<PathBuf> {
    let own = PathBuf::from(FILE);
    if own.exists() {
        return Ok(own);
    }
    for folder in env::current_dir()?.ancestors() {
        let is_project =
            folder.join("package.json").is_file() || folder.join("node_modules").is_dir();
        if is_project && folder.join(FILE).exists() {
            return Ok(folder.join(FILE));
        }
    }
    Ok(own)
}

/// The lines that count, written so that npm and `pack` cannot read them differently.
pub fn harmless_lines(text: &str) -> Result<String> {
    let mut kept = String::new();
    for line in layer::lines(text) {
        let Some((key, value)) = line.split_once('=') else {
            continue;
        };
        // What is checked is what is passed on, with nothing left in it that a parser would take for syntax.
        let key = bare(key.trim());
        let value = bare(value.trim());
        let is_literal =
            !key.contains([';', '#']) && ![key, value].concat().contains(['$', '\\', '"', '\'']);
        let is_registry =
            key == "registry" || (key.starts_with(['@', '$']) && key.ends_with(":registry"));
        let is_scope = key == "scope";
        // Leaving out a registry, or the scope that chooses one, would take its packages from another.
        ensure!(
            (!is_registry || (is_literal && is_protected(value))) && (!is_scope || is_literal),
            "the project's .npmrc names a registry by a variable or without HTTPS; {TRUST_ADVICE}"
        );
        if is_registry || is_scope || (is_login(key) && is_literal) {
            kept += &format!("{key}=\"{value}\"\n");
        }
    }
    Ok(kept)
}

/// Whether [`harmless_lines`] leaves out a login because it has a variable.
pub fn has_login_with_variable(text: &str) -> bool {
    layer::lines(text)
        .filter_map(|line| line.split_once('='))
        .any(|(key, value)| is_login(bare(key.trim())) && bare(value.trim()).contains('$'))
}

fn is_login(key: &str) -> bool {
    key.starts_with("//") && LOGIN_KEYS.iter().any(|ending| key.ends_with(ending))
}

/// A key or a value without its comment and its quotes.
fn bare(text: &str) -> &str {
    for quote in ['"', '\''] {
        if let Some(rest) = text.strip_prefix(quote)
            && let Some((inside, _)) = rest.split_once(quote)
        {
            return inside.trim();
        }
    }
    match text.split_once([';', '#']) {
        Some((before_comment, _)) => before_comment.trim(),
        None => text.trim(),
    }
}

/// Whether nobody on the network can read what goes to this URL.
///
/// Plain HTTP is allowed for fewer hosts than [`acpack_format::host::is_loopback`] accepts. npm's requests go
/// through the user's proxy unless `NO_PROXY` names the host, and that variable seldom names a loopback address
/// other than `127.0.0.1` and `::1`.
fn is_protected(value: &str) -> bool {
    let Ok(url) = value.parse::<Url>() else {
        return false;
    };
    if url.scheme() == "https" {
        return true;
    }
    matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
}
