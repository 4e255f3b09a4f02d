//! Which registry serves a package, and with which credentials: npm's own settings.

use std::{collections::BTreeMap, env, fs, io, path::PathBuf};

use anyhow::{Context, Result, anyhow};
use base64::prelude::*;
use deno_npmrc::{NpmRc, NpmRegistryUrl, ResolvedNpmRc};
use serde::Deserialize;
use sys_traits::impls::RealSys;
use url::Url;

use super::PackageId;
use crate::fetch::{
    Http,
    http::{self, Status},
};

const MAX_METADATA_BYTES: u64 = 256 << 20;

pub struct Registries(ResolvedNpmRc);

/// What a registry says of one version's tarball.
#[derive(Deserialize)]
pub struct Dist {
    pub tarball: Url,
    pub integrity: Option<String>,
}

/// The `.npmrc` of the working directory, whose settings go before the user's.
pub const PROJECT_SETTINGS: &str = ".npmrc";

impl Registries {
    pub fn configured() -> Result<Self> {
        let user = ["npm_config_userconfig", "NPM_CONFIG_USERCONFIG"].into_iter().find_map(env::var_os);
        let user = user.map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".npmrc")));
        let mut text = String::new();
        for path in user.into_iter().chain([PROJECT_SETTINGS.into()]) {
            match fs::read_to_string(&path) {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
                read => {
                    let read = read.with_context(|| format!("cannot read {}", path.display()))?;
                    text.extend(read.trim_start_matches('\u{feff}').lines().flat_map(|line| [line.trim(), "\n"]));
                }
            }
        }
        // The parser's own message quotes the file, which holds tokens.
        let parsed =
            NpmRc::parse(&RealSys, &text).map_err(|_| anyhow!("an .npmrc has a line that is not KEY=VALUE"))?;
        let mut default = NpmRegistryUrl::for_npm(&RealSys);
        if let Some(url) = env::var("npm_config_registry").ok().filter(|url| !url.is_empty()) {
            default = NpmRegistryUrl { url: url.parse().context("npm_config_registry is not a URL")?, from_env: true };
        }
        Ok(Self(parsed.as_resolved(&default)?))
    }

    /// Calls `fetch` with the tarball's URL and its `Authorization`.
    pub fn fetch_tarball<T>(
        &self,
        http: &Http,
        id: &PackageId,
        fetch: impl Fn(&Url, Option<&str>) -> Result<T>,
    ) -> Result<T> {
        let from = |url: &Url| fetch(url, self.authorization(url, id).as_deref());
        let unscoped = id.name.rsplit('/').next().unwrap_or_default();
        let usual = self.url(id, &format!("{}/-/{unscoped}-{}.tgz", id.name, id.version))?;
        let fetched = from(&usual).or_else(|error| match status(&error) {
            // Some registries keep tarballs elsewhere, and say where.
            Some(404) => from(&self.0.replace_tarball_url(self.dist(http, id)?.tarball, &id.name)),
            _ => Err(error),
        });
        fetched.map_err(|error| match status(&error) {
            Some(401 | 403) => anyhow!("{}: {error:#}; check this registry's token in .npmrc", http::shown(&usual)),
            _ => error.context(http::shown(&usual)),
        })
    }

    pub fn dist(&self, http: &Http, id: &PackageId) -> Result<Dist> {
        #[derive(Deserialize)]
        struct Packument {
            versions: BTreeMap<String, Version>,
        }
        #[derive(Deserialize)]
        struct Version {
            dist: Dist,
        }
        let url = self.url(id, &id.name.replace('/', "%2f"))?;
        let json = http::retry(|| {
            let accept = "application/vnd.npm.install-v1+json, application/json";
            let mut body = http.get(&url, accept, self.authorization(&url, id).as_deref())?.into_body();
            body.with_config().limit(MAX_METADATA_BYTES).read_to_vec().map_err(http::transport)
        })?;
        let mut packument: Packument = serde_json::from_slice(&json).context("the registry's answer is not npm's")?;
        Ok(packument.versions.remove(&id.version).with_context(|| format!("the registry does not list {id}"))?.dist)
    }

    fn url(&self, id: &PackageId, path: &str) -> Result<Url> {
        Ok(self.0.get_registry_url(&id.name).join(path)?)
    }

    fn authorization(&self, url: &Url, id: &PackageId) -> Option<String> {
        let config = self.0.tarball_config_for_package(url, &id.name)?;
        let from_password = || {
            let password = BASE64_STANDARD.decode(config.password.as_ref()?).ok()?;
            Some(BASE64_STANDARD.encode([config.username.as_ref()?.as_bytes(), b":", &password].concat()))
        };
        let bearer = config.auth_token.as_ref().map(|token| format!("Bearer {token}"));
        bearer.or_else(|| config.auth.clone().or_else(from_password).map(|pair| format!("Basic {pair}")))
    }
}

fn status(error: &anyhow::Error) -> Option<u16> {
    error.downcast_ref::<Status>().map(|status| status.code.as_u16())
}
