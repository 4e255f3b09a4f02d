//! Asks the registry that serves a package, with that registry's credentials.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow};
use base64::prelude::*;
use deno_npmrc::{RegistryConfig, ResolvedNpmRc};
use serde::{Deserialize, de::DeserializeOwned};
use url::{Position, Url};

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
    has_ignored_login: bool,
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
            has_ignored_login: settings.has_ignored_login,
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
            .map_err(|error| self.with_login_advice(error, url, id))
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
        fetched.with_context(|| http::shown(&usual))
    }

    /// A line on the login of each registry, for when npm is refused and does not say by which.
    pub fn describe_logins(&self) -> Vec<String> {
        let mut names = vec!["any".to_owned()];
        names.extend(
            self.npmrc
                .scopes
                .keys()
                .map(|scope| format!("@{scope}/any")),
        );
        let mut lines = Vec::new();
        for name in names {
            let url = self.npmrc.get_registry_url(&name);
            let id = PackageId {
                name,
                version: "0".into(),
            };
            lines.push(format!(
                "{}: {}",
                http::shown(url),
                self.describe_login(url, &id)
            ));
        }
        lines.sort();
        lines.dedup();
        lines
    }

    fn with_login_advice(&self, error: anyhow::Error, url: &Url, id: &PackageId) -> anyhow::Error {
        if !failure::is_unauthorized(&error) {
            return error;
        }
        anyhow!("{error:#}; {}", self.describe_login(url, id))
    }

    /// Says whether a request to `url` carries a login, and what to do about its refusal. It quotes no secret.
    fn describe_login(&self, url: &Url, id: &PackageId) -> String {
        let config = self.npmrc.tarball_config_for_package(url, &id.name);
        let advice = if let Some(name) = config.and_then(|config| unset_variable(config)) {
            format!("its token in .npmrc needs the variable {name}, which is not set")
        } else if self.authorization(url, id).is_some() {
            "a token was sent; check this registry's token in .npmrc".to_owned()
        } else {
            let registry = self.npmrc.get_registry_url(&id.name);
            let location = &registry[Position::BeforeHost..Position::AfterPath];
            format!("no token was sent; ~/.npmrc can give one as //{location}:_authToken=TOKEN")
        };
        if !self.has_ignored_login {
            return advice;
        }
        format!(
            "{advice}. A token in the project's .npmrc was left out, since it has a variable; {TRUST_ADVICE}"
        )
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
        })
        .map_err(|error| self.with_login_advice(error, &url, id))?;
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

/// The variable in a login that was not filled in. npm leaves `${NAME}` as it is where NAME is not set.
fn unset_variable(config: &RegistryConfig) -> Option<&str> {
    let parts = [
        &config.auth_token,
        &config.auth,
        &config.username,
        &config.password,
    ];
    for part in parts.into_iter().flatten() {
        if let Some((_, rest)) = part.split_once("${")
            && let Some((name, _)) = rest.split_once('}')
        {
            return Some(name);
        }
    }
    None
}

fn certificate_files(config: &RegistryConfig) -> Option<(String, String)> {
    config.certfile.clone().zip(config.keyfile.clone())
}
