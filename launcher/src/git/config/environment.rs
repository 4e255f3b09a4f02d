//! The settings that git takes from its environment, rather than from a file.

use std::{env, os::unix::ffi::OsStringExt};

use super::setting::Setting;

/// Each variable, with the section and the name of the setting that it replaces.
const IDENTITY: [(&str, &str, &str); 4] = [
    ("GIT_AUTHOR_NAME", "author", "name"),
    ("GIT_AUTHOR_EMAIL", "author", "email"),
    ("GIT_COMMITTER_NAME", "committer", "name"),
    ("GIT_COMMITTER_EMAIL", "committer", "email"),
];

/// The address that git takes if no setting gives one.
pub fn default_email() -> Option<Setting> {
    let address = env::var_os("EMAIL").filter(|address| !address.is_empty())?;
    Some(Setting::new("user", "email", &address.into_vec()))
}

/// The settings that win over those of every file, in the order in which git reads them.
pub fn from_environment() -> Vec<Setting> {
    let count = env::var("GIT_CONFIG_COUNT").unwrap_or_default();
    let count = count.trim().parse().unwrap_or(0);
    let mut settings: Vec<Setting> = (0..count).map_while(numbered).collect();
    for (variable, section, name) in IDENTITY {
        if let Some(value) = env::var_os(variable) {
            settings.push(Setting::new(section, name, &value.into_vec()));
        }
    }
    settings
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
