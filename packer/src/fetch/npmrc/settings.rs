//! The settings that take effect, and what they mean for a download.

use std::{
    collections::{BTreeMap, HashMap},
    env, io,
    path::{self, Path, PathBuf},
    process::Command,
    sync::Arc,
};

use acpack_format::catalog::read_file;
use anyhow::{Context, Result};
use deno_npmrc::{
    NPM_DEFAULT_REGISTRY, NpmRc, NpmRegistryUrl, RegistryConfig, ReplaceRegistryHost, ResolvedNpmRc,
};
use ureq::{Proxy, tls::ClientCert};

use super::{
    installation,
    layer::{self, Layer},
    own_registries::OwnRegistries,
    project,
};
use crate::fetch::http::Http;

const EXTRA_AUTHORITIES: &str = "NODE_EXTRA_CA_CERTS";

/// Settings hold tokens, so they have no `Debug` and no message quotes them.
#[derive(Clone, Default)]
pub struct Settings {
    layers: BTreeMap<Place, Layer>,
    user_file: Option<PathBuf>,
    global_file: Option<PathBuf>,
    /// The lines of the project's file that count.
    pub project: String,
    /// Whether the project's file has a login that does not count.
    pub has_ignored_login: bool,
}

/// Where a setting is written. Each place overrides those above it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    BuiltIn,
    Global,
    User,
    Project,
    Environment,
}

impl Settings {
    /// The places are read in npm's order, since one can say where the next is.
    pub fn read() -> Result<Self> {
        let mut settings = Self::default();
        settings
            .layers
            .insert(Place::Environment, layer::from_environment()?);
        let built_in = read(installation::built_in_file().as_deref())?;
        settings
            .layers
            .insert(Place::BuiltIn, layer::parse(&built_in));

        settings.user_file = absolute(settings.get("userconfig").unwrap_or("~/.npmrc"));
        let user = read(settings.user_file.as_deref())?;
        let project = layer::read_if_present(&project::file()?)?;
        // In the home folder the two are one file, which is trusted as the user's.
        settings.add(&user, if project == user { "" } else { &project })?;

        settings.global_file = settings.find_global_file()?;
        let global = read(settings.global_file.as_deref())?;
        settings.layers.insert(Place::Global, layer::parse(&global));
        Ok(settings)
    }

    /// The settings of these two files alone.
    pub fn new(user: &str, project: &str) -> Result<Self> {
        let mut settings = Self::default();
        settings.add(user, project)?;
        Ok(settings)
    }

    fn add(&mut self, user: &str, project: &str) -> Result<()> {
        self.project = project::harmless_lines(project)?;
        self.has_ignored_login = project::has_login_with_variable(project);
        self.layers.insert(Place::User, layer::parse(user));
        self.layers
            .insert(Place::Project, layer::parse(&self.project));
        Ok(())
    }

    fn find_global_file(&self) -> Result<Option<PathBuf>> {
        if self.get("globalconfig").is_some() {
            return Ok(self.path("globalconfig"));
        }
        let prefix = match self.path("prefix") {
            Some(prefix) => Some(prefix),
            None => installation::default_prefix()?,
        };
        Ok(prefix.and_then(|prefix| absolute(prefix.join("etc/npmrc"))))
    }

    /// Has `npm` read the same files, although it runs in another folder and with a `--prefix` of its own.
    pub fn pass_to(&self, npm: &mut Command) {
        if let Some(file) = &self.user_file {
            npm.arg("--userconfig").arg(file);
        }
        if let Some(file) = &self.global_file {
            // npm takes the first value that it meets for this setting as a mere default, so it is given twice.
            npm.arg("--globalconfig").arg(file);
            npm.env("npm_config_globalconfig", file);
        }
        // As an option `cafile` overrides every `ca`, so it is given only where npm would not find the file.
        if let Some(written) = self.get("cafile")
            && !written.starts_with(['/', '~'])
            && let Some(file) = absolute(written)
        {
            npm.arg("--cafile").arg(file);
        }
        if let Some(file) = extra_authorities() {
            npm.env(EXTRA_AUTHORITIES, file);
        }
    }

    pub fn registries(&self) -> Result<ResolvedNpmRc> {
        let mut scope_registries = HashMap::new();
        let mut registry_configs = HashMap::new();
        for key in self.layers.values().flat_map(Layer::keys) {
            let Some((subject, name)) = key.rsplit_once(':') else {
                continue;
            };
            if let Some(scope) = subject.strip_prefix('@')
                && name == "registry"
                && let Some(url) = self.get(key)
            {
                scope_registries.insert(scope.to_owned(), url.to_owned());
            }
            if let Some(location) = subject.strip_prefix("//") {
                let login = self.login(subject);
                let has_certificate = login.certfile.is_some() && login.keyfile.is_some();
                if login.has_auth() || has_certificate {
                    registry_configs.insert(location.to_owned(), Arc::new(login));
                }
            }
        }
        // The registry of the setting `scope` serves every package that has none of its own.
        let scope = self.get("scope").unwrap_or_default();
        let registry = match scope_registries.get(scope.trim_start_matches('@')) {
            Some(url) => Some(url.clone()),
            None => self.get("registry").map(str::to_owned),
        };
        let npmrc = NpmRc {
            registry,
            scope_registries,
            registry_configs,
            replace_registry_host: Some(self.replaced_host()),
            ..NpmRc::default()
        };
        let default = NpmRegistryUrl {
            url: NPM_DEFAULT_REGISTRY.parse()?,
            from_env: false,
        };
        npmrc
            .as_resolved(&default)
            .context("a registry in npm's settings is not a URL")
    }

    pub fn own_registries(&self) -> Result<OwnRegistries> {
        let mut own = self.clone();
        own.layers.remove(&Place::Project);
        Ok(OwnRegistries(own.registries()?))
    }

    /// `location` is such as `//host/path/`.
    fn login(&self, location: &str) -> RegistryConfig {
        let part = |name: &str| self.get(&format!("{location}:{name}")).map(str::to_owned);
        RegistryConfig {
            auth_token: part("_authToken"),
            auth: part("_auth"),
            username: part("username"),
            password: part("_password"),
            certfile: part("certfile"),
            keyfile: part("keyfile"),
            ..RegistryConfig::default()
        }
    }

    /// The tarballs that are taken from the package's registry, although it lists them elsewhere.
    fn replaced_host(&self) -> ReplaceRegistryHost {
        match self.get("replace-registry-host") {
            None | Some("npmjs") => ReplaceRegistryHost::NpmJs,
            Some("never") => ReplaceRegistryHost::Never,
            Some("always") => ReplaceRegistryHost::Always,
            Some(other) => match other.parse() {
                Ok(url) => ReplaceRegistryHost::Url(url),
                Err(_) => ReplaceRegistryHost::Hostname(other.into()),
            },
        }
    }

    /// A client that reaches the registries as npm would.
    pub fn http(&self, certificate: Option<ClientCert>) -> Result<Http> {
        let authorities = self.authorities()?;
        let proxy = self
            .proxy()
            .context("npm's proxy setting is not http://HOST:PORT")?;
        Http::through(proxy, authorities, certificate)
    }

    /// The PEM text of the certificates that npm is told to trust.
    fn authorities(&self) -> Result<Vec<u8>> {
        let mut pem = self.list("ca").join("\n").into_bytes();
        for (name, path) in [
            ("npm's cafile", self.path("cafile")),
            (EXTRA_AUTHORITIES, extra_authorities()),
        ] {
            let Some(path) = path else {
                continue;
            };
            pem.push(b'\n');
            match read_file(&path) {
                // npm ignores a missing file too, since its settings are often shared between machines.
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
                read => pem.extend(
                    read.with_context(|| format!("cannot read {name} {}", path.display()))?,
                ),
            }
        }
        Ok(pem)
    }

    pub fn proxy(&self) -> Result<Option<Proxy>> {
        let proxy = match self.get("https-proxy").or_else(|| self.get("proxy")) {
            Some(url) => Some(Proxy::new(url)?),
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
        let mut lists = self.list("noproxy").to_vec();
        for name in ["NO_PROXY", "no_proxy"] {
            if let Ok(list) = env::var(name) {
                lists.push(list);
            }
        }
        lists
    }

    fn list(&self, key: &str) -> &[String] {
        let values = self.layers.values().rev().find_map(|layer| layer.get(key));
        values.map_or(&[], Vec::as_slice)
    }

    /// The value, unless it is one by which npm's settings say that there is none.
    fn get(&self, key: &str) -> Option<&str> {
        match self.list(key).last()?.as_str() {
            "" | "false" | "null" => None,
            value => Some(value),
        }
    }

    fn path(&self, key: &str) -> Option<PathBuf> {
        absolute(self.get(key)?)
    }
}

fn read(file: Option<&Path>) -> Result<String> {
    match file {
        Some(path) => layer::read_if_present(path),
        None => Ok(String::new()),
    }
}

fn extra_authorities() -> Option<PathBuf> {
    path::absolute(env::var_os(EXTRA_AUTHORITIES)?).ok()
}

/// A path as npm reads it. The result is absolute, since npm runs in another folder.
fn absolute(written: impl AsRef<Path>) -> Option<PathBuf> {
    match written.as_ref().strip_prefix("~") {
        Ok(rest) => Some(env::home_dir()?.join(rest)),
        Err(_) => path::absolute(written).ok(),
    }
}
