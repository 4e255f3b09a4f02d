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

use crate::{fetch::Http, manifest::Text};

pub const FILE: &str = ".npmrc";
pub const TRUST: &str =
    "if you trust it, move its lines to ~/.npmrc, or name it in npm_config_userconfig";
const LOGIN_KEYS: [&str; 4] = [":_authToken", ":_auth", ":username", ":_password"];

/// The lines that count. They hold tokens, so no message quotes them.
pub struct Settings {
    user: String,
    /// Only registries and tokens, written out. An agent may have left this file: with a proxy or a variable of its
    /// choice, or a registry over plain HTTP, it could get at the user's secrets.
    pub project: String,
}

impl Settings {
    pub fn read() -> Result<Self> {
        let read = |path: PathBuf| match read_file(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(String::new()),
            Err(cause) => Err(cause).with_context(|| format!("cannot read {}", path.display())),
            Ok(bytes) => Ok(Text::new(path, &bytes)?.content),
        };
        let (user, project) = (
            user_file().map(read).transpose()?.unwrap_or_default(),
            read(FILE.into())?,
        );
        Self::new(&user, if project == user { "" } else { &project })
    }

    pub fn new(user: &str, project: &str) -> Result<Self> {
        let mut kept = String::new();
        for (key, value) in entries(project) {
            // What is checked is what is passed on, with nothing left in it that a parser would take for syntax.
            let (key, value) = (bare(key), bare(value));
            let is_literal = !key.contains([';', '#'])
                && ![key, value].concat().contains(['$', '\\', '"', '\'']);
            let is_registry =
                key == "registry" || (key.starts_with('@') && key.ends_with(":registry"));
            let is_login =
                key.starts_with("//") && LOGIN_KEYS.iter().any(|ending| key.ends_with(ending));
            // Leaving out a registry would take its packages from another.
            ensure!(
                !is_registry || (is_literal && is_protected(value)),
                "./.npmrc names a registry by a variable or without HTTPS; {TRUST}"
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
        let file = self.get("cafile").and_then(expanded);
        let read = |path: PathBuf| match read_file(&path) {
            // As for npm, whose settings are often shared between machines.
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            read => read.with_context(|| format!("cannot read npm's cafile {}", path.display())),
        };
        let authorities = file.map(read).transpose()?.unwrap_or_default();
        Http::through(
            self.proxy()
                .context("npm's proxy setting is not http://HOST:PORT")?,
            authorities,
        )
    }

    pub fn proxy(&self) -> Result<Option<Proxy>> {
        let named = self
            .get("https-proxy")
            .or_else(|| self.get("proxy"))
            .map(|url| Proxy::new(&url))
            .transpose()?;
        let Some(proxy) = named.or_else(Proxy::try_from_env) else {
            return Ok(None);
        };
        // Only a builder takes exceptions.
        let mut builder = Proxy::builder(proxy.protocol())
            .host(proxy.host())
            .port(proxy.port());
        if let Some(user) = proxy.username() {
            builder = builder
                .username(user)
                .password(proxy.password().unwrap_or_default());
        }
        let own = self
            .get("noproxy")
            .into_iter()
            .chain(self.written("noproxy[]").flatten());
        let lists = ["NO_PROXY", "no_proxy"]
            .into_iter()
            .flat_map(env::var)
            .chain(own);
        for host in lists
            .collect::<Vec<_>>()
            .join(",")
            .split(',')
            .map(str::trim)
            .filter(|host| !host.is_empty())
        {
            builder = builder.no_proxy(host).no_proxy(&format!(".{host}"));
        }
        Ok(Some(builder.build()?))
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

/// A path as npm reads it. Absolute, since npm runs in another folder.
fn expanded(written: String) -> Option<PathBuf> {
    match Path::new(&written).strip_prefix("~") {
        Ok(rest) => Some(env::home_dir()?.join(rest)),
        Err(_) => path::absolute(written).ok(),
    }
}

/// Without its comment and its quotes.
fn bare(text: &str) -> &str {
    let quoted = ['"', '\'']
        .into_iter()
        .find_map(|quote| text.strip_prefix(quote)?.split_once(quote));
    quoted
        .or_else(|| text.split_once([';', '#']))
        .map_or(text, |(inside, _)| inside)
        .trim()
}

/// Whether nobody on the network can read what goes to this URL.
///
/// Plain HTTP is allowed for fewer hosts than [`acpack_format::host::is_loopback`] accepts. npm's requests go through the user's proxy unless
/// `NO_PROXY` names the host, and that variable seldom names a loopback address other than `127.0.0.1` and `::1`.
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
