//! What `docker login` has stored for a registry.

use std::{
    collections::BTreeMap,
    env, fs,
    io::{self, Write},
    path::PathBuf,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, anyhow, ensure};
use base64::prelude::*;
use serde::Deserialize;

use super::reference::{DOCKER_HUB, canonical_host};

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
    pub fn find(host: &str) -> Result<Self> {
        let Some(folder) = config_folder() else {
            return Ok(Self::Anonymous);
        };
        let path = folder.join("config.json");
        let login = match fs::read_to_string(&path) {
            Ok(text) => Config::parse(&text).and_then(|config| config.login(host)),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(Self::Anonymous),
            Err(cause) => Err(cause.into()),
        };
        login.with_context(|| {
            format!(
                "cannot get the credentials that {} gives for {host}",
                path.display()
            )
        })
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

    pub fn login(self, host: &str) -> Result<Login> {
        let helper = entry(self.cred_helpers, host).or(self.creds_store);
        if let Some(name) = helper
            && !name.is_empty()
            && let Some(login) = ask_helper(&name, host)?
        {
            return Ok(login);
        }
        entry(self.auths, host).unwrap_or_default().login()
    }
}

impl Stored {
    fn login(self) -> Result<Login> {
        Ok(if !self.registrytoken.is_empty() {
            Login::Bearer(self.registrytoken)
        } else if !self.identitytoken.is_empty() {
            Login::Identity(self.identitytoken)
        } else if !self.auth.is_empty() {
            // `base64` wraps long lines, and `echo` ends the password with a line end.
            let decoded = BASE64_STANDARD
                .decode(self.auth.replace(char::is_whitespace, ""))
                .unwrap_or_default();
            let pair = str::from_utf8(&decoded)
                .ok()
                .and_then(|text| text.trim_end_matches(['\r', '\n']).split_once(':'));
            let (user, password) =
                pair.context("its auth is not USER:PASSWORD in base64; run `docker login` again")?;
            Login::password(user, password)
        } else if !self.username.is_empty() {
            Login::password(&self.username, &self.password)
        } else {
            Login::Anonymous
        })
    }
}

fn config_folder() -> Option<PathBuf> {
    match env::var_os("DOCKER_CONFIG") {
        Some(folder) if !folder.is_empty() => Some(folder.into()),
        _ => Some(env::home_dir()?.join(".docker")),
    }
}

/// A key is a host, or a URL on it. The bare host comes first.
fn entry<T>(entries: Option<BTreeMap<String, T>>, host: &str) -> Option<T> {
    let is_on_host = |key: &str| {
        let rest = key.split_once("://").map_or(key, |(_, rest)| rest);
        rest.split('/')
            .next()
            .is_some_and(|named| canonical_host(named.trim()) == host)
    };
    let mut entries = entries?;
    if let Some(value) = entries.remove(host) {
        return Some(value);
    }
    let (_, value) = entries.into_iter().find(|(key, _)| is_on_host(key))?;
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
    let spawned = Command::new(&program)
        .arg("get")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn();
    let mut helper = spawned.with_context(|| format!("cannot run {program}; put it on PATH"))?;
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
