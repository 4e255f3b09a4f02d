//! Keeps a project's `.npmrc` to the registries that the user's own settings know.
//!
//! A registry learns the name of each package that it is asked for, and its answer chooses what a lock pins.

use anyhow::{Result, ensure};
use deno_npmrc::{NPM_DEFAULT_REGISTRY, ResolvedNpmRc};
use url::{Position, Url};

use super::project::TRUST_ADVICE;
use crate::fetch::http;

/// The registries and logins that there would be without the project's file.
pub struct OwnRegistries(pub(super) ResolvedNpmRc);

impl OwnRegistries {
    /// Fails unless the registry that `chosen` gives this package may be asked for it.
    pub fn check(&self, chosen: &ResolvedNpmRc, package: &str) -> Result<()> {
        let registry = chosen.get_registry_url(package);
        if registry == self.0.get_registry_url(package) {
            return Ok(());
        }
        let has_own_registry = match package.split_once('/') {
            Some((scope, _)) => self.0.scopes.contains_key(scope.trim_start_matches('@')),
            None => false,
        };
        // Anyone can publish a private package's name there.
        let is_public = registry.host() == Url::parse(NPM_DEFAULT_REGISTRY)?.host();
        ensure!(
            !has_own_registry && !is_public && self.knows(registry),
            "the project's .npmrc sends {package} to {}, and your own npm settings do not; {TRUST_ADVICE}",
            http::shown(registry)
        );
        Ok(())
    }

    /// As [`Self::check`], for every package that there could be.
    pub fn check_all(&self, chosen: &ResolvedNpmRc) -> Result<()> {
        self.check(chosen, "*")?;
        for scope in chosen.scopes.keys() {
            self.check(chosen, &format!("@{scope}/*"))?;
        }
        Ok(())
    }

    /// A login for a whole host vouches for no path on it, since one host may serve strangers' registries too.
    fn knows(&self, registry: &Url) -> bool {
        let location = registry[Position::BeforeHost..].trim_end_matches('/');
        let mut logins = self.0.registry_configs.keys();
        logins.any(|key| key.trim_end_matches('/') == location)
            || self.0.get_all_known_registries_urls().contains(registry)
    }
}
