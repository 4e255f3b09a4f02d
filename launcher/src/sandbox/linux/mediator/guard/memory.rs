//! What the guard remembers of this launch: which of git's files and settings are the agent's own work.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard},
};

use super::entry::{Identity, Status};
use crate::git::{
    config::Setting,
    guard::{Kind, Role},
};

#[derive(Default)]
pub struct Memory(Mutex<Sets>);

#[derive(Default)]
struct Sets {
    made: HashSet<Identity>,
    /// Each with its git directory.
    settings: HashSet<(Identity, Setting)>,
    /// The folders that the agent's pointers name, and every folder above those.
    pinned: HashSet<PathBuf>,
}

/// Whether any rule asks who made an entry with this role. Only those entries are remembered.
pub fn maker_matters(role: Role, kind: Kind) -> bool {
    match role {
        Role::Ordinary => false,
        // Such a folder may be the git directory of a submodule or a worktree.
        Role::Internal => kind != Kind::File,
        Role::Head | Role::Reference => false,
        _ => true,
    }
}

impl Memory {
    fn sets(&self) -> MutexGuard<'_, Sets> {
        self.0.lock().expect("no holder panics")
    }

    pub fn note_made(&self, identity: Identity) {
        self.sets().made.insert(identity);
    }

    /// A name of this file has been removed.
    pub fn note_removed(&self, status: &Status) {
        if status.links == 1 || status.kind() == Kind::Folder {
            self.sets().made.remove(&status.identity);
        }
    }

    pub fn agent_made(&self, identity: Identity) -> bool {
        self.sets().made.contains(&identity)
    }

    pub fn agent_made_folder(&self, path: &Path) -> bool {
        Status::of_path(path).is_ok_and(|status| self.agent_made(status.identity))
    }

    pub fn note_added(&self, git_directory: Identity, setting: Setting) {
        self.sets().settings.insert((git_directory, setting));
    }

    pub fn agent_added(&self, git_directory: Identity, setting: &Setting) -> bool {
        self.sets()
            .settings
            .contains(&(git_directory, setting.clone()))
    }

    pub fn pin(&self, folder: &Path) {
        self.sets()
            .pinned
            .extend(folder.ancestors().map(Path::to_owned));
    }

    pub fn is_pinned(&self, path: &Path) -> bool {
        self.sets().pinned.contains(path)
    }
}
