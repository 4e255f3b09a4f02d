//! The profile: how a pack's agent starts, and what it may reach.
//!
//! It is written as compact JSON, with fields in the order declared here, maps sorted by key and empty fields left
//! out, so that a field added later changes no earlier digest. The profile digest is the SHA-256 of that text.
//! An unknown field is refused: it could be a restriction that this release would not enforce.

use std::{collections::BTreeMap, fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    digest::Digest,
    host::{HostPattern, Scope},
    path::PackPath,
    preference_domain::PreferenceDomain,
    template::Template,
    text::Invalid,
};

/// How the agent starts, and what it may reach.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    /// The revision of this profile. Raise it to give the same files a new address.
    #[serde(default = "first_version")]
    pub version: u32,
    /// The executable to start: a path inside the pack. It may be a `#!` script.
    pub command: PackPath,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<Template>,
    /// Folders of the pack that go first on `PATH`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub path: Vec<PackPath>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<Variable, Template>,
    /// Files written into the private home at each launch, by path.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub home: BTreeMap<PackPath, String>,
    /// The credentials that a caller may bind, by variable. `launcher run` needs any one of them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub credentials: BTreeMap<Variable, Credential>,
    /// Hosts that the agent may reach, beside those of its credentials.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<HostPattern>,
    /// Configuration that the agent would load from outside its pack, and that stops the launch and each prompt.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub refuse: Vec<RefusedConfig>,
    /// ACP extension methods that the agent may call on the client. A final `*` matches any ending.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extensions: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sentinel: Option<Sentinel>,
    /// The variable that lists the `--skill` folders, separated by `:`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skills: Option<Variable>,
    /// Whether a probe passes when `session/new` asks for authentication, as an agent may without a network.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub probe_may_need_auth: bool,
    /// The agent's own terminal interface, which `launcher term` starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub terminal: Option<Terminal>,
    /// The file in the private home from which the agent takes standing instructions. The launcher writes what the
    /// sandbox allows there, and the text of `--instructions`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instructions: Option<PackPath>,
    /// The folder in the private home in which each `--skill` folder appears, as a link.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skills_folder: Option<PackPath>,
    /// Whether the ACP agent needs a TCP server of its own on loopback. macOS's sandbox cannot allow one, so
    /// `launcher run` is refused there.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub listens: bool,
    /// The agent's own domains of macOS's preferences, such as `com.example.agent`. It may read these, and no others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub macos_preferences: Vec<PreferenceDomain>,
    /// Whether the agent uses only one of `credentials`. A launch of it that binds several is then refused.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub one_credential: bool,
}

fn first_version() -> u32 {
    1
}

impl Profile {
    pub fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a profile is plain data")
    }

    pub fn digest(&self) -> Digest {
        Digest::of(&self.to_json())
    }

    pub fn takes_skills(&self) -> bool {
        self.skills.is_some() || self.skills_folder.is_some()
    }

    /// Each program of the pack that the launcher may start.
    pub fn commands(&self) -> Vec<&PackPath> {
        let mut commands = vec![&self.command];
        if let Some(terminal) = &self.terminal {
            commands.push(&terminal.command);
        }
        commands
    }
}

/// How the agent's terminal interface starts. It gets the rest of the profile too.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Terminal {
    /// The executable to start: a path inside the pack. It may be a `#!` script.
    pub command: PackPath,
    /// The caller's arguments follow these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<Template>,
}

/// A secret that the agent holds only a placeholder for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Credential {
    /// The request header in which the placeholder becomes the real value.
    pub header: String,
    /// Where the real value may go: `[METHOD ]HOST[:PORT][/PATH]`. A path that ends in `/` covers all beneath it.
    pub hosts: Vec<Scope>,
    /// Public beginnings of the value, such as `sk-`. The placeholder keeps the longest that the value has.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub prefixes: Vec<String>,
    /// Further request headers in which the placeholder becomes the real value.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_headers: Vec<String>,
    /// Where the vendor gives tokens in exchange for this credential, in the form of `hosts`. The agent may send those.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exchanges: Vec<Scope>,
    /// For a vendor that gives each customer a host: the variable in which the caller's `--env` names theirs. The `*`
    /// in `hosts` then stands for that one label.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subdomain: Option<Variable>,
}

impl Credential {
    pub fn headers(&self) -> impl Iterator<Item = &str> {
        let headers = [&self.header].into_iter().chain(&self.other_headers);
        headers.map(String::as_str)
    }
}

/// A file that the agent must not find.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RefusedConfig {
    /// Absolute, or relative to each folder from the workspace up to the nearest `.git`. A dangling link counts.
    pub path: String,
    /// If given, the file is refused only when it is JSON with one of these top-level keys, or cannot be read as JSON.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub keys: Vec<String>,
}

/// Proof that a session has started up. No prompt reaches the agent before it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sentinel {
    /// The variable that names a private folder. The agent creates a file there, named by the session's id.
    pub variable: Variable,
    /// How long a prompt waits for that file.
    pub timeout_seconds: u32,
}

/// The name of an environment variable.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Variable(String);

impl Variable {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Variable {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        // The text is not repeated: a mistyped name is often a secret's value.
        require!(
            text.starts_with(|first: char| !first.is_ascii_digit())
                && text
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'),
            "a variable's name has only letters, digits and '_', and does not start with a digit"
        );
        Ok(Self(text.to_owned()))
    }
}

impl fmt::Display for Variable {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

serde_as_text!(Variable);
