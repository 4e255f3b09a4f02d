//! The settings that git takes from its environment, rather than from a file.

use std::{env, os::unix::ffi::OsStringExt};

use super::setting::Setting;

const IDENTITY_VARIABLES: [&str; 7] = [
    "GIT_AUTHOR_NAME",
    "GIT_AUTHOR_EMAIL",
    "GIT_AUTHOR_DATE",
    "GIT_COMMITTER_NAME",
    "GIT_COMMITTER_EMAIL",
    "GIT_COMMITTER_DATE",
    "EMAIL",
];

/// The caller's variables that say who commits, and when.
pub fn identity_variables() -> Vec<(&'static str, String)> {
    IDENTITY_VARIABLES
        .into_iter()
        .filter_map(|name| Some((name, env::var(name).ok()?)))
        .collect()
}

/// The settings that win over those of every file, in the order in which git reads them.
pub fn from_environment() -> Vec<Setting> {
    let count = env::var("GIT_CONFIG_COUNT").unwrap_or_default();
    let count = count.trim().parse().unwrap_or(0);
    (0..count).map_while(numbered).collect()
}

/// Nothing if the pair of variables is one that git stops at.
fn numbered(index: usize) -> Option<Setting> {
    let key = env::var(format!("GIT_CONFIG_KEY_{index}")).ok()?;
    let value = env::var_os(format!("GIT_CONFIG_VALUE_{index}"))?;
    if key.contains('\n') {
        return None;
    }
    let (start, name) = key.rsplit_once('.')?;
    let (section, subsection) = match start.split_once('.') {
        Some((section, subsection)) => (section, Some(subsection.into())),
        None => (start, None),
    };
    Some(Setting {
        section: section.to_ascii_lowercase(),
        subsection,
        name: name.to_ascii_lowercase(),
        value: Some(value.into_vec()),
    })
}
