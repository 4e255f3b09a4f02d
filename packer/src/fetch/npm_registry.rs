//! Asks the registry that serves a package, with that registry's credentials.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow};
use base64::prelude::*;
use deno_npmrc::{RegistryConfig, ResolvedNpmRc};
use serde::{Deserialize, de::DeserializeOwned};
use url::Url;

use super::{
    client_certificate,
    failure::{self, status},
    http::{self, Http},
    npmrc::{OwnRegistries, Settings, TRUST_ADVICE},
};
use crate::package_id::{PackageId, unscoped};

const MAX_METADATA_BYTES: u64 = 256 << 20;

pub struct Registries {
    npmrc: ResolvedNpmRc,
    own: OwnRegistries,
    http: Http,
    /// A client for each certificate's file and key's file. One that is broken fails only its own registry.
    certified: BTreeMap<(String, String), Result<Http>>,
}

/// What a registry says of one version's tarball.
#[derive(Deserialize)]
pub struct Dist {
    pub tarball: Url,
    pub integrity: Option<String>,
    /// A SHA-1 in hex, which is all that an old package has.
    pub shasum: Option<String>,
}

impl Registries {
    pub fn configured() -> Result<Self> {
        let settings = Settings::read()?;
        let npmrc = settings.registries()?;
        let mut certified = BTreeMap::new();
        for config in npmrc.registry_configs.values() {
            if let Some((chain, key)) = certificate_files(config) {
                let client = client_certificate::read(chain.as_ref(), key.as_ref())
                    .and_then(|certificate| settings.http(Some(certificate)));
                certified.insert((chain, key), client);
            }
        }
        Ok(Self {
            npmrc,
            own: settings.own_registries()?,
            http: settings.http(None)?,
            certified,
        })
    }

    /// Calls `fetch` with the client, the tarball's URL and its `Authorization`.
    pub fn fetch_tarball<T>(
        &self,
        id: &PackageId,
        fetch: impl Fn(&Http, &Url, Option<&str>) -> Result<T>,
    ) -> Result<T> {
        let fetch_from = |url: &Url| {
            fetch(
                self.client(url, id)?,
                url,
                self.authorization(url, id).as_deref(),
            )
        };
        let unscoped = unscoped(&id.name);
        let usual = self.url(id, &format!("{}/-/{unscoped}-{}.tgz", id.name, id.version))?;
        let fetched = match fetch_from(&usual) {
            // Some registries keep tarballs elsewhere, and say where.
            Err(error) if status(&error) == Some(404) => {
                self.listed_tarball(id).and_then(|url| fetch_from(&url))
            }
            fetched => fetched,
        };
        fetched.map_err(|error| match status(&error) {
            Some(401 | 403) => anyhow!(
                "{}: {error:#}; check this registry's token in .npmrc. A project's .npmrc may use no variable; {TRUST_ADVICE}",
                http::shown(&usual)
            ),
            _ => error.context(http::shown(&usual)),
        })
    }

    pub fn dist(&self, id: &PackageId) -> Result<Dist> {
        #[derive(Deserialize)]
        struct Packument {
            versions: BTreeMap<String, Version>,
        }
        #[derive(Deserialize)]
        struct Version {
            dist: Dist,
        }
        let mut packument: Packument = self.packument(id)?;
        let version = packument
            .versions
            .remove(&id.version)
            .with_context(|| format!("the registry does not list {id}"))?;
        Ok(version.dist)
    }

    /// What the registry says of every version of the package.
    pub fn packument<T: DeserializeOwned>(&self, id: &PackageId) -> Result<T> {
        let url = self.url(id, &id.name.replace('/', "%2f"))?;
        let json = failure::retry(|| {
            let accept = "application/vnd.npm.install-v1+json, application/json";
            let response = self.client(&url, id)?.get(
                &url,
                accept,
                self.authorization(&url, id).as_deref(),
            )?;
            http::read_whole(response.into_body(), MAX_METADATA_BYTES)
        })?;
        serde_json::from_slice(&json).context("the registry's answer is not npm's")
    }

    /// Where the registry says that the tarball is.
    fn listed_tarball(&self, id: &PackageId) -> Result<Url> {
        let listed = self.dist(id)?.tarball;
        Ok(self.npmrc.replace_tarball_url(listed, &id.name))
    }

    fn url(&self, id: &PackageId, path: &str) -> Result<Url> {
        self.own.check(&self.npmrc, &id.name)?;
        Ok(self.npmrc.get_registry_url(&id.name).join(path)?)
    }

    fn client(&self, url: &Url, id: &PackageId) -> Result<&Http> {
        let config = self.npmrc.tarball_config_for_package(url, &id.name);
        let Some(files) = config.and_then(|config| certificate_files(config)) else {
            return Ok(&self.http);
        };
        self.certified[&files]
            .as_ref()
            .map_err(|error| anyhow!("npm's certfile and keyfile: {error:#}"))
    }

    fn authorization(&self, url: &Url, id: &PackageId) -> Option<String> {
        // Logins are kept by host, so a registry could have one sent in the clear by naming a tarball.
        let is_safe = url.scheme() == "https"
            || url.origin() == self.npmrc.get_registry_url(&id.name).origin();
        if !is_safe {
            return None;
        }
        let config = self.npmrc.tarball_config_for_package(url, &id.name)?;
        if let Some(token) = &config.auth_token {
            return Some(format!("Bearer {token}"));
        }
        if let Some(pair) = &config.auth {
            return Some(format!("Basic {pair}"));
        }
        let username = config.username.as_ref()?;
        let password = BASE64_STANDARD.decode(config.password.as_ref()?).ok()?;
        let pair = BASE64_STANDARD.encode([username.as_bytes(), b":", &password].concat());
        Some(format!("Basic {pair}"))
    }
}

fn certificate_files(config: &RegistryConfig) -> Option<(String, String)> {
    config.certfile.clone().zip(config.keyfile.clone())
}
