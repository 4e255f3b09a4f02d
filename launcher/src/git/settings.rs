//! The configuration that git gets inside, so that a commit has the content that it would have outside, or fails.
//!
//! The system's and the user's settings become the private home's `.gitconfig`. Git inside reads the repository's
//! own configuration itself, so what must win over that goes into a file that the environment includes.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use super::{
    carried,
    carrier::{Carrier, Surroundings},
    config::{self, Setting},
    copies::Content,
    lfs,
};

/// The file of the private home whose settings win over a repository's.
pub const OVERRIDES_FILE: &str = ".config/git/overrides";

pub struct Settings {
    /// By their paths in the private home.
    pub files: Vec<(PathBuf, Content)>,
    /// What the user should hear at launch.
    pub warnings: Vec<String>,
}

pub fn settings(around: &Surroundings) -> Settings {
    let mut carrier = Carrier::new(around);
    let mut warnings = Vec::new();
    let mut global = Vec::new();
    let mut overrides = Vec::new();
    if let Err(problem) = carrier.carry(&mut global, &mut overrides) {
        let warning =
            format!("the agent's commits will fail: git needs a file from outside, but {problem}");
        let hooks = carrier.copies.add_refusing_hooks(&warning);
        overrides.push(Setting::with_path("core", "hookspath", &hooks));
        warnings.push(warning);
    }
    for key in carrier.signing.keys() {
        let (section, name) = key.split_once('.').expect("each key has a section");
        overrides.push(Setting::new(section, name, b"false"));
    }
    if carrier.signing.get("commit.gpgsign") == Some(&true) {
        warnings.push("you sign your commits, but the agent's will be unsigned".into());
    }
    let mut defaults = require_filters(&carrier.filters, &mut overrides);
    if carrier.filters.contains(lfs::FILTER) {
        lfs::provide_hooks(around, &mut carrier.copies, &mut defaults);
        if let Some(hooks) = carrier.configured_hooks()
            && let Some(refusal) = lfs::refusal_without_hook(around, &hooks)
        {
            carrier.override_where_hooks_apply(refusal, &mut overrides);
        }
    }

    let mut copies = carrier.copies;
    let user_file = config::to_text(&[defaults, global].concat());
    copies.put(".gitconfig".into(), user_file, false);
    if !overrides.is_empty() {
        copies.put(OVERRIDES_FILE.into(), config::to_text(&overrides), false);
    }
    Settings {
        files: copies.files,
        warnings,
    }
}

/// All that the caller's environment contributes to [`settings`]. It holds no secret that stays outside.
pub fn describe_environment(user_home: &Path) -> String {
    let mut settings = config::from_environment();
    settings.retain(|setting| carried::kind(setting).is_some() || setting.included().is_some());
    let user_files = config::global_files(user_home);
    format!("{:?}", (settings, user_files))
}

/// Git stores a file unfiltered if a filter that is not required fails, so every filter is required inside.
/// A required filter needs both directions: this returns defaults that pass a file through.
fn require_filters(filters: &BTreeSet<Vec<u8>>, overrides: &mut Vec<Setting>) -> Vec<Setting> {
    let mut defaults = Vec::new();
    for filter in filters {
        let setting = |name, value: &[u8]| Setting {
            subsection: Some(filter.clone()),
            ..Setting::new("filter", name, value)
        };
        overrides.push(setting("required", b"true"));
        defaults.push(setting("clean", b"cat"));
        defaults.push(setting("smudge", b"cat"));
    }
    defaults
}
