//! The names of npm packages, and of the folders that they are installed in.

use std::{fmt, str::FromStr};

use acpack_format::Invalid;
use serde::{Deserialize, Serialize};

/// One version of a package: `NAME@VERSION`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct PackageId {
    pub name: String,
    pub version: String,
}

impl PackageId {
    /// Both parts go into a URL, so they hold nothing that could change its meaning.
    pub fn new(name: &str, version: &str) -> Result<Self, Invalid> {
        let is_plain = |part: &str| {
            !matches!(part, "" | "." | "..")
                && part
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"-_.+~!*'()".contains(&byte))
        };
        let scoped = name.strip_prefix('@').and_then(|rest| rest.split_once('/'));
        let is_valid_name = match scoped {
            Some((scope, rest)) => is_plain(scope) && is_plain(rest),
            None => is_plain(name),
        };
        if is_valid_name
            && is_plain(version)
            && version.starts_with(|first: char| first.is_ascii_digit())
        {
            return Ok(Self {
                name: name.to_owned(),
                version: version.to_owned(),
            });
        }
        Err(Invalid(format!(
            "{name:?} at {version:?} is not an exact npm package: write NAME@1.2.3"
        )))
    }
}

impl FromStr for PackageId {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let (name, version) = split_spec(text);
        Self::new(name, version.unwrap_or_default())
    }
}

impl TryFrom<String> for PackageId {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        text.parse()
    }
}

impl fmt::Display for PackageId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}@{}", self.name, self.version)
    }
}

/// A package's name without its `@scope/`.
pub fn unscoped(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or_default()
}

/// Splits `NAME[@WANTED]`, where the name may have a scope.
pub fn split_spec(spec: &str) -> (&str, Option<&str>) {
    let spec = spec.trim();
    match spec.match_indices('@').find(|(at, _)| *at > 0) {
        Some((at, _)) => (&spec[..at], Some(&spec[at + 1..])),
        None => (spec, None),
    }
}

/// The real name and the wanted version of the dependency `name = spec`, which may be an alias: `npm:NAME@WANTED`.
pub fn split_alias<'a>(name: &'a str, spec: &'a str) -> (&'a str, &'a str) {
    let Some(alias) = spec.strip_prefix("npm:") else {
        return (name, spec);
    };
    let (real_name, wanted) = split_spec(alias);
    (real_name, wanted.unwrap_or("latest"))
}

/// The folder of the installed package that holds `path`, such as `node_modules/@scope/name`.
pub fn package_folder(path: &str) -> Option<&str> {
    for (at, marker) in path.rmatch_indices("node_modules/") {
        if at > 0 && !path[..at].ends_with('/') {
            continue;
        }
        let name_start = at + marker.len();
        let inner = &path[name_start..];
        let slashes_in_name = if inner.starts_with('@') { 1 } else { 0 };
        if let Some((name_length, _)) = inner.match_indices('/').nth(slashes_in_name) {
            return Some(&path[..name_start + name_length]);
        }
    }
    None
}
