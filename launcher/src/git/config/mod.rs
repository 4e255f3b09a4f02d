//! Git's configuration files, read as git reads them.

mod environment;
mod locations;
mod parser;
mod setting;

use std::path::Path;

pub use self::{
    environment::{from_environment, identity_variables},
    locations::{expand_home, global_files, system_files, user_folder},
    parser::parse,
    setting::{Setting, to_text},
};
use super::files::{self, as_path};

/// Git's own limit.
pub const MAX_INCLUDE_DEPTH: usize = 10;

/// The settings of a file, not of those it includes. A file that git could not read has none.
pub fn read(path: &Path) -> Vec<Setting> {
    files::read(path)
        .and_then(|text| parse(&text))
        .unwrap_or_default()
}

/// The value of `section.name` that git would use, which is the last.
pub fn last_value<'a>(settings: &'a [Setting], section: &str, name: &str) -> Option<&'a [u8]> {
    settings
        .iter()
        .rev()
        .find_map(|setting| setting.value_of(section, name))
}

/// The value of `core.worktree` that git would use.
pub fn work_tree(settings: &[Setting]) -> Option<&Path> {
    last_value(settings, "core", "worktree").map(as_path)
}
