//! Whether git inside would silently do without something that a repository's own configuration asks for.
//!
//! A launch reads only the workspace's repository, and only once. So any other repository, and any later change, is
//! looked at when git is about to write there.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use super::named_files::MAX_FILES;
use crate::git::{
    OVERRIDES_FILE,
    condition::Condition,
    config::{self, MAX_INCLUDE_DEPTH, Setting},
    files::{as_path, step},
    layout::{common_directory, git_directory, linked_work_tree},
};

/// An included file may be the agent's, and of any size.
const MAX_SETTINGS: usize = 100_000;
/// The kernel's own limit.
const MAX_LINKS: usize = 40;

pub struct Sandbox<'a> {
    pub at_launch: &'a NeededAtLaunch,
    pub private_home: &'a Path,
    /// Whether the agent can read a path that passes through no link.
    pub is_granted: &'a dyn Fn(&Path) -> bool,
}

/// The paths that the workspace's repository named when the launch began. The launch has dealt with those.
#[derive(Default)]
pub struct NeededAtLaunch {
    common_directory: PathBuf,
    paths: BTreeSet<PathBuf>,
}

impl NeededAtLaunch {
    pub fn read(workspace: &Path) -> Self {
        let Some(own) = workspace.ancestors().find_map(git_directory) else {
            return Self::default();
        };
        Self {
            common_directory: common_directory(&own).to_owned(),
            paths: Found::read(&own).map(Found::needed).unwrap_or_default(),
        }
    }
}

/// The error is the reason, for the user.
pub fn check_own_settings(own: &Path, sandbox: &Sandbox) -> Result<(), String> {
    let found = Found::read(own)?;
    if let Some(filter) = unrequired_filter(&found.settings, sandbox.private_home) {
        let filter = String::from_utf8_lossy(filter);
        return Err(format!(
            "git would store files unfiltered if the filter {filter} failed; in that repository, set \
             filter.{filter}.required to true, and its clean or smudge to cat if it lacks one"
        ));
    }
    let mut needed = found.needed();
    if common_directory(own) == sandbox.at_launch.common_directory {
        needed.retain(|path| !sandbox.at_launch.paths.contains(path));
    }
    let is_closed = |path: &&PathBuf| !is_reachable(path, sandbox, MAX_LINKS);
    match needed.iter().find(is_closed) {
        Some(path) => Err(format!(
            "git would do without {path:?}, which that repository needs from outside; \
             name it there by its full path and grant it with --allow-read, or unset it"
        )),
        None => Ok(()),
    }
}

/// A repository's own configuration, with what it includes.
struct Found<'a> {
    git_directory: &'a Path,
    settings: Vec<Setting>,
    included: BTreeSet<PathBuf>,
    /// How many settings have been read, includes among them.
    count: usize,
}

impl<'a> Found<'a> {
    fn read(git_directory: &'a Path) -> Result<Self, String> {
        let mut found = Self {
            git_directory,
            settings: Vec::new(),
            included: BTreeSet::new(),
            count: 0,
        };
        found.read_file(&common_directory(git_directory).join("config"), 0)?;
        found.read_file(&git_directory.join("config.worktree"), 0)?;
        Ok(found)
    }

    fn read_file(&mut self, file: &Path, depth: usize) -> Result<(), String> {
        let settings = config::read(file);
        self.count += settings.len();
        if self.count > MAX_SETTINGS {
            return Err(format!(
                "its configuration has over {MAX_SETTINGS} settings, with those that it includes; trim it"
            ));
        }
        for setting in settings {
            let Some(value) = setting.included() else {
                self.settings.push(setting);
                continue;
            };
            if let Some(condition) = &setting.subsection
                && Condition::rules_out(condition, self.git_directory)
            {
                continue;
            }
            let included = full_path(&file.with_file_name(""), value);
            let is_new = self.included.insert(included.clone());
            if self.included.len() > MAX_FILES {
                return Err(format!(
                    "its configuration includes over {MAX_FILES} files; trim it"
                ));
            }
            if is_new && included.is_absolute() && depth < MAX_INCLUDE_DEPTH {
                self.read_file(&included, depth + 1)?;
            }
        }
        Ok(())
    }

    /// The paths that git does without if it cannot read them.
    fn needed(self) -> BTreeSet<PathBuf> {
        let mut paths = self.included;
        paths.extend(named_paths(self.git_directory, &self.settings));
        paths
    }
}

/// A filter that neither the repository nor the launch has made `required`.
fn unrequired_filter<'a>(settings: &'a [Setting], private_home: &Path) -> Option<&'a [u8]> {
    let mut filters: BTreeSet<&[u8]> = settings.iter().filter_map(Setting::filter).collect();
    if filters.is_empty() {
        return None;
    }
    let overrides = config::read(&private_home.join(OVERRIDES_FILE));
    let mut required = BTreeSet::new();
    for setting in settings.iter().chain(&overrides) {
        if let ("filter", Some(name), "required") =
            (&*setting.section, &setting.subsection, &*setting.name)
        {
            if setting.is_true() {
                required.insert(name.as_slice());
            } else {
                required.remove(name.as_slice());
            }
        }
    }
    filters.retain(|filter| !required.contains(filter));
    filters.pop_first()
}

/// The ignores, the attributes and the hooks.
fn named_paths(own: &Path, settings: &[Setting]) -> Vec<PathBuf> {
    let work_tree = match (linked_work_tree(own), config::work_tree(settings)) {
        (Some(linked), _) => linked,
        (None, Some(named)) => own.join(named),
        (None, None) if own.ends_with(".git") => own.with_file_name(""),
        (None, None) => own.to_owned(),
    };
    let named = |name| {
        let value = config::last_value(settings, "core", name)?;
        Some(full_path(&work_tree, value))
    };
    let hooks = named("hookspath").unwrap_or_else(|| common_directory(own).join("hooks"));
    let mut paths = Vec::new();
    for entry in fs::read_dir(&hooks).into_iter().flatten().flatten() {
        let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
        if is_link && entry.path().extension().is_none() {
            paths.push(entry.path());
        }
    }
    paths.push(hooks);
    paths.extend(named("excludesfile"));
    paths.extend(named("attributesfile"));
    paths
}

/// A path that begins with `~` stays as it is, since it means another file inside.
fn full_path(base: &Path, value: &[u8]) -> PathBuf {
    if value.starts_with(b"~") {
        as_path(value).to_owned()
    } else {
        base.join(as_path(value))
    }
}

/// Whether `path` leads to a granted place. Nothing need exist there, since git outside does without it then too.
fn is_reachable(path: &Path, sandbox: &Sandbox, links_left: usize) -> bool {
    if path.is_relative() {
        return false;
    }
    let mut real = PathBuf::new();
    let mut rest = path.components();
    while let Some(component) = rest.next() {
        step(&mut real, component);
        if let Ok(target) = fs::read_link(&real) {
            let followed = real.with_file_name(target).join(rest);
            return links_left > 0 && is_reachable(&followed, sandbox, links_left - 1);
        }
    }
    (sandbox.is_granted)(&real)
}
