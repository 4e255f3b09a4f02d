//! Where each rule of a launch came from.

use std::fmt;

use acpack_format::{Profile, profile::Variable};
use serde::Serialize;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Source {
    Flag,
    Environment { variable: String },
    File { path: String, line: usize },
    Preset { name: String, named_by: Box<Source> },
    Profile,
}

/// One value of one option, or its like in the profile.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct SourcedRule {
    pub option: String,
    /// A switch has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    pub source: Source,
    /// Why this launch does without the rule, if it does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unused: Option<String>,
}

/// What the profile adds to a launch that binds `bound`.
pub fn profile_rules(profile: &Profile, bound: &[Variable]) -> Vec<SourcedRule> {
    let rule = |option: &str, value: String| SourcedRule {
        option: option.into(),
        value: Some(value),
        source: Source::Profile,
        unused: None,
    };
    let mut rules = Vec::new();
    for host in &profile.hosts {
        rules.push(rule("allow-host", host.to_string()));
    }
    for (name, credential) in &profile.credentials {
        if bound.contains(name) {
            let scopes: Vec<String> = credential.hosts.iter().map(ToString::to_string).collect();
            rules.push(rule("credential", format!("{name}={}", scopes.join(","))));
        }
    }
    for name in profile.env.keys() {
        rules.push(rule("env", name.to_string()));
    }
    rules
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Flag => formatter.write_str("the command line"),
            Self::Environment { variable } => write!(formatter, "the variable {variable}"),
            Self::File { path, line } => write!(formatter, "{path}:{line}"),
            Self::Preset { name, named_by } => write!(formatter, "preset {name} ({named_by})"),
            Self::Profile => formatter.write_str("the profile"),
        }
    }
}

impl fmt::Display for SourcedRule {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.option)?;
        if let Some(value) = &self.value {
            write!(formatter, " {value}")?;
        }
        write!(formatter, ", from {}", self.source)?;
        if let Some(reason) = &self.unused {
            write!(formatter, " (not used: {reason})")?;
        }
        Ok(())
    }
}
