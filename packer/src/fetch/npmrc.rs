//! npm's own settings: the user's `.npmrc`, then the working directory's, then the `npm_config_` variables.

use std::{
    env, io,
    path::{self, Path, PathBuf},
};

use acpack_format::catalog::read_file;
use anyhow::{Context, Result, anyhow, ensure};
use deno_npmrc::{NpmRc, NpmRegistryUrl, ResolvedNpmRc};
use sys_traits::impls::RealSys;
use ureq::Proxy;
use url::Url;

use super::http::Http;
use crate::text_file::Text;

pub const FILE: &str = ".npmrc";
pub const TRUST_ADVICE: &str =
    "if you trust it, move its lines to ~/.npmrc, or name it in npm_config_userconfig";
const LOGIN_KEYS: [&str; 4] = [":_authToken", ":_auth", ":username", ":_password"];

/// The lines of the two `.npmrc` files that take effect. They hold tokens, so no message quotes them.
pub struct Settings {
    user: String,
    /// Only registries and tokens, written out. An agent may have left this file: with a proxy or a variable of its
    /// choice, or a registry over plain HTTP, it could get at the user's secrets.
    pub project: String,
}

impl Settings {
    pub fn read() -> Result<Self> {
        let user = match user_file() {
            Some(path) => read_if_present(path)?,
            None => String::new(),
        };
        let project = read_if_present(FILE.into())?;
        // In the home folder the two are one file, which is trusted as the user's.
        Self::new(&user, if project == user { "" } else { &project })
    }

    pub fn new(user: &str, project: &str) -> Result<Self> {
        let mut kept = String::new();
        for (key, value) in entries(project) {
            // What is checked is what is passed on, with nothing left in it that a parser would take for syntax.
            let key = bare(key);
            let value = bare(value);
            let is_literal = !key.contains([';', '#'])
                && ![key, value].concat().contains(['$', '\\', '"', '\'']);
            let is_registry =
                key == "registry" || (key.starts_with('@') && key.ends_with(":registry"));
            let is_login =
                key.starts_with("//") && LOGIN_KEYS.iter().any(|ending| key.ends_with(ending));
            // Leaving out a registry would take its packages from another.
            ensure!(
                !is_registry || (is_literal && is_protected(value)),
                "./.npmrc names a registry by a variable or without HTTPS; {TRUST_ADVICE}"
            );
            if is_registry || (is_login && is_literal) {
                kept += &format!("{key}=\"{value}\"\n");
            }
        }
        Ok(Self {
            user: user.lines().flat_map(|line| [line.trim(), "\n"]).collect(),
            project: kept,
        })
    }

    pub fn registries(&self) -> Result<ResolvedNpmRc> {
        let lines = [&*self.user, &self.project].concat();
        let parsed = NpmRc::parse(&RealSys, &lines)
            .map_err(|_| anyhow!("an .npmrc has a line that is not KEY=VALUE"))?;
        let mut default = NpmRegistryUrl::for_npm(&RealSys);
        if let Some(url) = variable("registry") {
            default = NpmRegistryUrl {
                url: url.parse().context("npm_config_registry is not a URL")?,
                from_env: true,
            };
        }
        Ok(parsed.as_resolved(&default)?)
    }

    /// A client that reaches the registries as npm would.
    pub fn http(&self) -> Result<Http> {
        let authorities = self.authorities()?;
        let proxy = self
            .proxy()
            .context("npm's proxy setting is not http://HOST:PORT")?;
        Http::through(proxy, authorities)
    }

    /// The PEM text of the `cafile` setting.
    fn authorities(&self) -> Result<Vec<u8>> {
        let Some(path) = self.get("cafile").and_then(expanded) else {
            return Ok(Vec::new());
        };
        match read_file(&path) {
            // npm ignores a missing file too, since its settings are often shared between machines.
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            read => read.with_context(|| format!("cannot read npm's cafile {}", path.display())),
        }
    }

    pub fn proxy(&self) -> Result<Option<Proxy>> {
        let proxy = match self.get("https-proxy").or_else(|| self.get("proxy")) {
            Some(url) => Some(Proxy::new(&url)?),
            None => Proxy::try_from_env(),
        };
        let Some(proxy) = proxy else {
            return Ok(None);
        };
        // The proxy is built anew, because only a builder takes the hosts that bypass it.
        let mut builder = Proxy::builder(proxy.protocol())
            .host(proxy.host())
            .port(proxy.port());
        if let Some(user) = proxy.username() {
            builder = builder
                .username(user)
                .password(proxy.password().unwrap_or_default());
        }
        for host in self.no_proxy_lists().join(",").split(',') {
            let host = host.trim();
            if !host.is_empty() {
                builder = builder.no_proxy(host).no_proxy(&format!(".{host}"));
            }
        }
        Ok(Some(builder.build()?))
    }

    /// The comma-separated lists of hosts that bypass the proxy, from the environment and from npm's settings.
    fn no_proxy_lists(&self) -> Vec<String> {
        let mut lists = Vec::new();
        for name in ["NO_PROXY", "no_proxy"] {
            if let Ok(list) = env::var(name) {
                lists.push(list);
            }
        }
        if let Some(list) = self.get("noproxy") {
            lists.push(list);
        }
        lists.extend(self.written("noproxy[]").flatten());
        lists
    }

    fn get(&self, key: &str) -> Option<String> {
        let value = variable(key).or_else(|| self.written(key).last()?);
        value.filter(|value| !["", "false", "null"].contains(&value.as_str()))
    }

    /// Each value of `key` in the user's file. The parser reads quotes, comments and `${VARIABLES}`, but gives only
    /// the keys that it knows. So a value is shown to it under one of those.
    fn written(&self, key: &str) -> impl Iterator<Item = Option<String>> {
        let values = entries(&self.user).filter(move |(name, _)| *name == key);
        values.map(|(_, value)| {
            NpmRc::parse(&RealSys, &format!("registry={value}"))
                .ok()?
                .registry
        })
    }
}

pub fn user_file() -> Option<PathBuf> {
    expanded(variable("userconfig").unwrap_or_else(|| format!("~/{FILE}")))
}

/// A path as npm reads it. The result is absolute, since npm runs in another folder.
fn expanded(written: String) -> Option<PathBuf> {
    match Path::new(&written).strip_prefix("~") {
        Ok(rest) => Some(env::home_dir()?.join(rest)),
        Err(_) => path::absolute(written).ok(),
    }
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

fn read_if_present(path: PathBuf) -> Result<String> {
    match read_file(&path) {
        Ok(bytes) => Ok(Text::new(path, &bytes)?.content),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        Err(cause) => Err(cause).with_context(|| format!("cannot read {}", path.display())),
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

/// npm ends a line at a lone carriage return too.
fn entries(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split(['\r', '\n'])
        .filter_map(|line| line.split_once('='))
        .map(|(key, value)| (key.trim(), value.trim()))
}

fn variable(key: &str) -> Option<String> {
    let name = format!("npm_config_{}", key.replace('-', "_"));
    [name.clone(), name.to_uppercase()]
        .into_iter()
        .flat_map(env::var)
        .find(|value| !value.is_empty())
}
