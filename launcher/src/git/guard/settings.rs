//! Whether the agent may change a configuration file from one text to another.

use std::{collections::HashSet, path::Path};

use super::{
    harmless::{Class, classify},
    surroundings::Surroundings,
};
use crate::git::{
    config::{Setting, parse},
    files::{after_climb, as_path, without_links},
    layout::git_directory,
};

#[derive(Default)]
struct Additions {
    settings: Vec<Setting>,
    has_work_tree: bool,
}

/// Gives the settings of the agent's own remotes and branches, which it may change again.
///
/// The error names the first setting that may not be added or removed. Only the main file may define remotes.
pub fn check_change(
    old: &[u8],
    new: &[u8],
    is_main: bool,
    around: &impl Surroundings,
) -> Result<Vec<Setting>, String> {
    let old = parse(old)
        .ok_or("the present configuration cannot be read, so no change to it can be checked")?;
    let new = parse(new).ok_or("the new configuration cannot be read, so it cannot be checked")?;
    let judge = Judge::new(&old, is_main, around);
    let (fixed, changeable): (Vec<&Setting>, Vec<&Setting>) =
        old.iter().partition(|setting| judge.must_stay(setting));
    let changeable: HashSet<&Setting> = changeable.into_iter().collect();

    // The last of two settings wins, so the fixed ones must also keep their order.
    let mut fixed = fixed.into_iter().peekable();
    let mut additions = Additions::default();
    for setting in &new {
        if fixed.next_if_eq(&setting).is_some() || changeable.contains(setting) {
            continue;
        }
        if let Err(problem) = judge.add(setting, &mut additions) {
            return Err(match fixed.peek() {
                // A setting that merely follows a removed one is not the fault.
                Some(removed) if old.contains(setting) => removal(removed),
                _ => problem,
            });
        }
    }
    if let Some(removed) = fixed.next() {
        return Err(removal(removed));
    }
    let mut agents_settings = additions.settings;
    for setting in new {
        if around.agent_added(&setting) {
            agents_settings.push(setting);
        }
    }
    Ok(agents_settings)
}

fn removal(setting: &Setting) -> String {
    format!(
        "the agent may not remove your setting {}; do that yourself",
        setting.key()
    )
}

struct Judge<'a, S> {
    around: &'a S,
    is_main: bool,
    users_remotes: HashSet<&'a [u8]>,
    /// The branches that the user has given a remote.
    users_branches: HashSet<&'a [u8]>,
}

impl<'a, S: Surroundings> Judge<'a, S> {
    fn new(old: &'a [Setting], is_main: bool, around: &'a S) -> Self {
        let users = |section: &str, names: &[&str]| {
            let is_wanted = |setting: &&Setting| {
                setting.section == section
                    && names.contains(&setting.name.as_str())
                    && !around.agent_added(setting)
            };
            old.iter()
                .filter(is_wanted)
                .filter_map(|setting| setting.subsection.as_deref())
                .collect()
        };
        Self {
            around,
            is_main,
            users_remotes: users("remote", &["url", "pushurl", "vcs"]),
            users_branches: users("branch", &["remote", "pushremote"]),
        }
    }

    fn must_stay(&self, setting: &Setting) -> bool {
        match classify(setting) {
            // Git itself drops `core.worktree` when a submodule is moved or deinitialised.
            Class::Harmless | Class::Upstream | Class::WorkTree => false,
            Class::HarmlessInOwnRepository => !self.around.is_agents(),
            Class::Remote => !self.around.agent_added(setting),
            Class::ObjectFormat => self.has_an_index(),
            Class::Forbidden => true,
        }
    }

    fn add(&self, setting: &Setting, additions: &mut Additions) -> Result<(), String> {
        let name = setting.subsection.as_deref().unwrap_or_default();
        let value = setting.value.as_deref().unwrap_or_default();
        let refuse = |problem: &str| {
            let key = setting.key();
            Err(format!(
                "the agent may not set {key}, which {problem}; if you want that, set it yourself"
            ))
        };
        match classify(setting) {
            Class::Harmless => {}
            Class::HarmlessInOwnRepository if self.around.is_agents() => {}
            Class::HarmlessInOwnRepository | Class::Forbidden => {
                return refuse("is not known to be harmless");
            }
            Class::ObjectFormat if self.has_an_index() => {
                return refuse("would change how the index is read");
            }
            Class::ObjectFormat => {}
            Class::Remote if self.could_redirect_remote(name) => {
                return refuse("would redirect a remote of yours");
            }
            Class::Upstream if self.could_redirect_branch(name, value) => {
                return refuse("would redirect the pushes of a branch of yours");
            }
            Class::Remote | Class::Upstream if self.leads_to_unguarded_folder(value) => {
                return refuse("leads to a folder where the agent can plant hooks");
            }
            Class::Remote | Class::Upstream => additions.settings.push(setting.clone()),
            // Judging a work tree reads the disk, so a change may name only one.
            Class::WorkTree if additions.has_work_tree => return refuse("is given twice"),
            Class::WorkTree if self.is_safe_work_tree(as_path(value)) => {
                additions.has_work_tree = true
            }
            Class::WorkTree => return refuse("would have your next checkout write somewhere else"),
        }
        Ok(())
    }

    /// Whether the repository may have an index, which was checked for the present object format.
    fn has_an_index(&self) -> bool {
        let Ok(entries) = self.around.path().with_file_name("").read_dir() else {
            return true;
        };
        entries.flatten().any(|entry| {
            let name = entry.file_name().to_string_lossy().to_lowercase();
            name.contains("index") || name == "worktrees"
        })
    }

    fn could_redirect_remote(&self, name: &[u8]) -> bool {
        // A remote that is named like a URL or a path takes over the pushes to it.
        let is_like_a_location =
            name.contains(&b':') || name.starts_with(b"/") || name.starts_with(b".");
        !self.is_main || is_like_a_location || self.is_users_remote(name)
    }

    fn is_users_remote(&self, name: &[u8]) -> bool {
        self.users_remotes.contains(name) || self.around.is_included_remote(name)
    }

    fn could_redirect_branch(&self, branch: &[u8], remote: &[u8]) -> bool {
        let is_known = remote == b"." || self.is_users_remote(remote);
        !is_known && (!self.is_main || self.users_branches.contains(branch))
    }

    /// A push to a local repository runs its hooks. The agent's own repositories are often clones of such a one.
    fn leads_to_unguarded_folder(&self, url: &[u8]) -> bool {
        if self.around.is_agents() {
            return false;
        }
        let path = as_path(url.strip_prefix(b"file://").unwrap_or(url));
        let path = self.around.workspace().join(path);
        let path = path.canonicalize().unwrap_or(path);
        self.around.is_unguarded_and_writable(&path)
    }

    /// The work tree must be the workspace, or a submodule's folder that points back.
    fn is_safe_work_tree(&self, value: &Path) -> bool {
        if value == self.around.workspace() && self.around.is_agents() {
            return true;
        }
        let own_directory = self.around.path().with_file_name("");
        let is_submodule = own_directory.iter().any(|name| name == "modules");
        if !is_submodule || after_climb(value).is_none() {
            return false;
        }
        without_links(&own_directory, value).is_some_and(|work_tree| {
            self.around.is_guarded(&work_tree)
                && git_directory(&work_tree).is_some_and(|back| back == own_directory)
        })
    }
}
