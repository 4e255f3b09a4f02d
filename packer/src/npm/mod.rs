//! npm packages, installed as `npm ci --ignore-scripts` would install them, but without npm.

pub mod layout;
pub mod lockfile;
mod registry;
pub mod resolve;
pub mod settings;

use std::{fmt, str::FromStr};

use acpack_format::Invalid;
use serde::{Deserialize, Serialize};

pub use self::registry::Registries;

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
        let plain = |part: &str| {
            !matches!(part, "" | "." | "..")
                && part
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"-_.+~!*'()".contains(&byte))
        };
        let scoped = name.strip_prefix('@').and_then(|rest| rest.split_once('/'));
        let named = scoped.map_or(plain(name), |(scope, rest)| plain(scope) && plain(rest));
        if named && plain(version) && version.starts_with(|first: char| first.is_ascii_digit()) {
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

/// Splits `NAME[@WANTED]`, where the name may have a scope.
pub fn split_spec(spec: &str) -> (&str, Option<&str>) {
    match spec.trim().match_indices('@').find(|(at, _)| *at > 0) {
        Some((at, _)) => (&spec.trim()[..at], Some(&spec.trim()[at + 1..])),
        None => (spec.trim(), None),
    }
}

/// The folder of the installed package that holds `path`, such as `node_modules/@scope/name`.
pub fn package_folder(path: &str) -> Option<&str> {
    path.rmatch_indices("node_modules/")
        .find_map(|(at, marker)| {
            let inner = &path[at + marker.len()..];
            let (length, _) = inner
                .match_indices('/')
                .nth(usize::from(inner.starts_with('@')))?;
            (at == 0 || path[..at].ends_with('/')).then(|| &path[..at + marker.len() + length])
        })
}
