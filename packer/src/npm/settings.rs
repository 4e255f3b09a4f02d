//! npm's own settings: the user's `.npmrc`, then the working directory's, then the `npm_config_` variables.

use std::{
    env, io,
    path::{Path, PathBuf},
};

use acpack_format::catalog::read_file;
use anyhow::{Context, Result, anyhow};
use deno_npmrc::{NpmRc, NpmRegistryUrl, ResolvedNpmRc};
use sys_traits::impls::RealSys;
use ureq::Proxy;

use crate::{fetch::Http, manifest::Text};

pub const PROJECT_SETTINGS: &str = ".npmrc";

/// The lines of both files. They hold tokens, so no message quotes them.
pub struct Settings(String);

impl Settings {
    pub fn read() -> Result<Self> {
        let user = variable("userconfig").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".npmrc")));
        let mut text = String::new();
        for path in user.into_iter().chain([PROJECT_SETTINGS.into()]) {
            let bytes = match read_file(&path) {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => continue,
                read => read.with_context(|| format!("cannot read {}", path.display()))?,
            };
            text.extend(Text::new(path, &bytes)?.content.lines().flat_map(|line| [line.trim(), "\n"]));
        }
        Ok(Self(text))
    }

    pub fn registries(&self) -> Result<ResolvedNpmRc> {
        let parsed =
            NpmRc::parse(&RealSys, &self.0).map_err(|_| anyhow!("an .npmrc has a line that is not KEY=VALUE"))?;
        let mut default = NpmRegistryUrl::for_npm(&RealSys);
        if let Some(url) = variable("registry") {
            default = NpmRegistryUrl { url: url.parse().context("npm_config_registry is not a URL")?, from_env: true };
        }
        Ok(parsed.as_resolved(&default)?)
    }

    /// A client that reaches the registries as npm would.
    pub fn http(&self) -> Result<Http> {
        let at_home = |path: &Path| Some(env::home_dir()?.join(path.strip_prefix("~").ok()?));
        let authorities = self.get("cafile").map(PathBuf::from).map(|path| at_home(&path).unwrap_or(path));
        Http::through(self.proxy().context("npm's proxy setting is not http://HOST:PORT")?, authorities)
    }

    fn proxy(&self) -> Result<Option<Proxy>> {
        let named = self.get("https-proxy").or_else(|| self.get("proxy")).map(|url| Proxy::new(&url)).transpose()?;
        let Some(proxy) = named.or_else(Proxy::try_from_env) else { return Ok(None) };
        // Only a builder takes exceptions.
        let mut builder = Proxy::builder(proxy.protocol()).host(proxy.host()).port(proxy.port());
        if let Some(user) = proxy.username() {
            builder = builder.username(user).password(proxy.password().unwrap_or_default());
        }
        let lists = ["NO_PROXY", "no_proxy"].into_iter().flat_map(env::var).chain(self.get("noproxy"));
        for host in lists.collect::<Vec<_>>().join(",").split(',').map(str::trim).filter(|host| !host.is_empty()) {
            builder = builder.no_proxy(host).no_proxy(&format!(".{host}"));
        }
        Ok(Some(builder.build()?))
    }

    /// The parser reads quotes, comments and `${VARIABLES}`, but gives only the keys that it knows. So the value is
    /// shown to it under one of those.
    fn get(&self, key: &str) -> Option<String> {
        variable(key).or_else(|| {
            let (_, value) =
                self.0.lines().filter_map(|line| line.split_once('=')).rfind(|(name, _)| name.trim() == key)?;
            NpmRc::parse(&RealSys, &format!("registry={}", value.trim()))
                .ok()?
                .registry
                .filter(|value| !value.is_empty())
        })
    }
}

fn variable(key: &str) -> Option<String> {
    let name = format!("npm_config_{}", key.replace('-', "_"));
    [name.clone(), name.to_uppercase()].into_iter().flat_map(env::var).find(|value| !value.is_empty())
}
