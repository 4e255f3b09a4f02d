//! What the guard remembers of this launch: which of git's files and settings are the agent's own work.

use std::{
    collections::{HashMap, HashSet},
    fs,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard},
};

use super::{
    checkouts::Checkouts,
    entry::{Identity, Status},
    pointers::Pointers,
};
use crate::git::{
    config::Setting,
    guard::{Kind, Role},
};

/// Forgetting that a git directory has passed only repeats its check.
const MAX_PASSED: usize = 1000;

#[derive(Default)]
pub struct Memory {
    sets: Mutex<Sets>,
    pub pointers: Pointers,
    pub checkouts: Checkouts,
}

#[derive(Default)]
struct Sets {
    made: HashSet<Identity>,
    /// By git directory.
    settings: HashMap<Identity, HashSet<Setting>>,
    /// The folders that are about to be moved, and have just been searched for repositories of the user's.
    searched: HashSet<Identity>,
    /// Where the agent has made lock files.
    locks: HashSet<PathBuf>,
    /// The git directories whose own settings git inside could follow, when they were last checked.
    passed: HashSet<PathBuf>,
}

/// Whether any rule asks who made an entry with this role. Only those entries are remembered.
pub fn maker_matters(role: Role, kind: Kind) -> bool {
    match role {
        Role::Ordinary => false,
        // Such a folder may be the git directory of a submodule or a worktree.
        Role::Internal => kind != Kind::File,
        Role::Head | Role::Ref | Role::Shallow | Role::Record => false,
        _ => true,
    }
}

impl Memory {
    fn sets(&self) -> MutexGuard<'_, Sets> {
        self.sets.lock().expect("no holder panics")
    }

    pub fn note_made(&self, identity: Identity) {
        self.sets().made.insert(identity);
    }

    pub fn note_lock(&self, path: &Path) {
        self.sets().locks.insert(path.to_owned());
    }

    /// A later launch would take a lock that a killed git has left for the user's, and could not remove it.
    pub fn remove_locks(&self) {
        let sets = self.sets();
        for path in &sets.locks {
            if Status::of_path(path).is_ok_and(|status| sets.made.contains(&status.identity)) {
                let _ = fs::remove_file(path);
            }
        }
    }

    /// A name of this file has been removed.
    pub fn note_removed(&self, status: &Status) {
        if status.links == 1 || status.kind() == Kind::Folder {
            let mut sets = self.sets();
            sets.made.remove(&status.identity);
            sets.settings.remove(&status.identity);
        }
    }

    pub fn agent_made(&self, identity: Identity) -> bool {
        self.sets().made.contains(&identity)
    }

    pub fn agent_made_folder(&self, path: &Path) -> bool {
        Status::of_path(path).is_ok_and(|status| self.agent_made(status.identity))
    }

    /// These replace the settings that were noted for this git directory.
    pub fn note_settings(&self, git_directory: Identity, settings: Vec<Setting>) {
        self.sets()
            .settings
            .insert(git_directory, settings.into_iter().collect());
    }

    pub fn agent_added(&self, git_directory: Identity, setting: &Setting) -> bool {
        let sets = self.sets();
        sets.settings
            .get(&git_directory)
            .is_some_and(|settings| settings.contains(setting))
    }

    pub fn note_check(&self, git_directory: &Path, has_passed: bool) {
        let passed = &mut self.sets().passed;
        if !has_passed {
            passed.remove(git_directory);
            return;
        }
        if passed.len() == MAX_PASSED {
            passed.clear();
        }
        passed.insert(git_directory.to_owned());
    }

    pub fn has_passed(&self, git_directory: &Path) -> bool {
        self.sets().passed.contains(git_directory)
    }

    pub fn note_searched(&self, folder: Identity) {
        self.sets().searched.insert(folder);
    }

    /// Tells whether `folder` has just been searched, and forgets that.
    pub fn take_searched(&self, folder: Identity) -> bool {
        self.sets().searched.remove(&folder)
    }
}
