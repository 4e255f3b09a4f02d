//! What `docker login` or `podman login` has stored for a repository.

use std::{
    collections::BTreeMap,
    env,
    fmt::Display,
    fs,
    io::{self, Write},
    path::Path,
    process::Stdio,
};

use anyhow::{Context, Result, anyhow, ensure};
use base64::prelude::*;
use serde::Deserialize;

use super::{
    login_files,
    reference::{DOCKER_HUB, canonical_host},
};
use crate::host_program;

/// This variable holds a configuration itself, as CI systems give it.
const INLINE_CONFIG: &str = "DOCKER_AUTH_CONFIG";

/// A login has no `Debug`, so that its secret cannot reach a message.
pub enum Login {
    Anonymous,
    /// The value of an `Authorization` header.
    Basic(String),
    /// An OAuth refresh token, for the registry's token service.
    Identity(String),
    /// A token for the registry itself.
    Bearer(String),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    auths: Option<BTreeMap<String, Stored>>,
    cred_helpers: Option<BTreeMap<String, String>>,
    creds_store: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Stored {
    auth: String,
    username: String,
    password: String,
    identitytoken: String,
    registrytoken: String,
}

impl Login {
    /// The login of the first place that has one for the repository.
    pub fn find(host: &str, repository: &str) -> Result<Self> {
        let look_in = |text: io::Result<String>, place: &dyn Display| {
            let login = match text {
                Ok(text) => Config::parse(&text).and_then(|config| config.login(host, repository)),
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(Self::Anonymous),
                Err(cause) => Err(cause.into()),
            };
            login.with_context(|| {
                format!("cannot get the credentials that {place} gives for {host}")
            })
        };
        let inline = env::var(INLINE_CONFIG).unwrap_or_default();
        let mut login = look_in(Ok(inline), &INLINE_CONFIG)?;
        for path in login_files::in_order() {
            if !matches!(login, Self::Anonymous) {
                break;
            }
            login = look_in(fs::read_to_string(&path), &path.display())?;
        }
        Ok(login)
    }

    /// The value of the `Authorization` header, if the login is a user and a password.
    pub fn basic(&self) -> Option<&str> {
        match self {
            Self::Basic(value) => Some(value),
            _ => None,
        }
    }

    fn password(user: &str, password: &str) -> Self {
        Self::Basic(format!(
            "Basic {}",
            BASE64_STANDARD.encode(format!("{user}:{password}"))
        ))
    }
}

impl Config {
    pub fn parse(text: &str) -> Result<Self> {
        match text.trim_start_matches('\u{feff}') {
            text if text.trim().is_empty() => Ok(Self::default()),
            // The parser's own message may quote a secret.
            text => serde_json::from_str(text).map_err(|error| {
                anyhow!(
                    "it is not Docker's JSON at line {}, column {}; mend it",
                    error.line(),
                    error.column()
                )
            }),
        }
    }

    pub fn login(self, host: &str, repository: &str) -> Result<Login> {
        let helper = entry(self.cred_helpers, host, repository).or(self.creds_store);
        if let Some(name) = helper
            && !name.is_empty()
            && let Some(login) = ask_helper(&name, host)?
        {
            return Ok(login);
        }
        entry(self.auths, host, repository)
            .unwrap_or_default()
            .login()
    }
}

impl Stored {
    fn login(self) -> Result<Login> {
        if !self.registrytoken.is_empty() {
            return Ok(Login::Bearer(self.registrytoken));
        }
        if !self.identitytoken.is_empty() {
            return Ok(Login::Identity(self.identitytoken));
        }
        if !self.auth.is_empty() {
            return decode_auth(&self.auth)
                .context("its auth is not USER:PASSWORD in base64; run `docker login` again");
        }
        if !self.username.is_empty() {
            return Ok(Login::password(&self.username, &self.password));
        }
        Ok(Login::Anonymous)
    }
}

/// Reads `USER:PASSWORD` in base64. `base64` wraps long lines, and `echo` ends the password with a line end.
fn decode_auth(auth: &str) -> Option<Login> {
    let unwrapped = auth.replace(char::is_whitespace, "");
    let decoded = BASE64_STANDARD_NO_PAD
        .decode(unwrapped.trim_end_matches('='))
        .ok()?;
    let text = str::from_utf8(&decoded).ok()?;
    let (user, password) = text.trim_end_matches(['\r', '\n']).split_once(':')?;
    Some(Login::password(user, password))
}

/// How well a key names a repository, from worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    /// A URL on the host with some other path, which Docker and Podman take for the host.
    OtherUrl,
    /// The URL of the host, or of its API.
    HostUrl,
    Host,
    /// The repository, or a namespace around it, whose path has this length.
    Path(usize),
}

/// The entry whose key names the repository most closely. One for another namespace of the host never counts.
fn entry<T>(entries: Option<BTreeMap<String, T>>, host: &str, repository: &str) -> Option<T> {
    let mut on_host = 0;
    let mut fitting = Vec::new();
    for (key, value) in entries? {
        let url = key.trim().split_once("://");
        let name = url.map_or(key.trim(), |(_, rest)| rest);
        let (named_host, path) = name.split_once('/').unwrap_or((name, ""));
        if canonical_host(named_host) != host {
            continue;
        }
        on_host += 1;
        let fit = match path.trim_end_matches('/') {
            "" if url.is_none() => Fit::Host,
            "" => Fit::HostUrl,
            "v1" | "v2" if url.is_some() || path.ends_with('/') => Fit::HostUrl,
            path if Path::new(repository).starts_with(path) => Fit::Path(path.len()),
            _ if url.is_some() => Fit::OtherUrl,
            _ => continue,
        };
        fitting.push((fit, key == host, value));
    }
    let (fit, _, value) = fitting
        .into_iter()
        .max_by_key(|(fit, is_exact, _)| (*fit, *is_exact))?;
    // Beside another key for the host, such a URL is meant for its own path.
    if fit == Fit::OtherUrl && on_host > 1 {
        return None;
    }
    Some(value)
}

fn ask_helper(name: &str, host: &str) -> Result<Option<Login>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Answer {
        username: String,
        secret: String,
    }
    let program = format!("docker-credential-{name}");
    let path = host_program::find(&program)
        .with_context(|| format!("cannot run {program}; put it on PATH"))?;
    let spawned = host_program::command(&path)
        .arg("get")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn();
    let mut helper = spawned.with_context(|| format!("cannot run {}", path.display()))?;
    let server = if host == DOCKER_HUB {
        "https://index.docker.io/v1/"
    } else {
        host
    };
    // A helper that reads no input is judged by its answer.
    if let Some(mut input) = helper.stdin.take() {
        let _ = input.write_all(server.as_bytes());
    }
    let output = helper.wait_with_output()?;
    let stdout_text = String::from_utf8_lossy(&output.stdout);
    if !output.status.success() {
        ensure!(
            stdout_text.contains("credentials not found"),
            "{program} failed: {:.200}",
            stdout_text.trim()
        );
        return Ok(None);
    }
    let answer = serde_json::from_str(&stdout_text).ok();
    let Answer { username, secret } =
        answer.with_context(|| format!("{program} gave no Username and Secret"))?;
    Ok(match username.as_str() {
        _ if secret.is_empty() => None,
        "<token>" => Some(Login::Identity(secret)),
        user => Some(Login::password(user, &secret)),
    })
}
