//! The git commands that hold the lock of an index, and whether each could change the files that it meant to.
//!
//! `git switch` succeeds even if it could not replace a file, and the next `git commit -a` then commits the old content.
//! So such a command may not write its index. It then fails before it moves `HEAD`, as a merge does by itself.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard},
};

use rustix::process::Pid;

/// Far more than run at once. A command that ends without writing its index leaves its entry behind.
const MAX_COMMANDS: usize = 10_000;

/// By thread, a file that it was refused.
#[derive(Default)]
pub struct Checkouts(Mutex<HashMap<Pid, Option<PathBuf>>>);

impl Checkouts {
    fn commands(&self) -> MutexGuard<'_, HashMap<Pid, Option<PathBuf>>> {
        self.0.lock().expect("no holder panics")
    }

    pub fn begin(&self, thread: Pid) {
        let mut commands = self.commands();
        if commands.len() == MAX_COMMANDS {
            commands.clear();
        }
        commands.insert(thread, None);
    }

    pub fn has_begun(&self, thread: Pid) -> bool {
        self.commands().contains_key(&thread)
    }

    pub fn note_refused(&self, thread: Pid, file: &Path) {
        if let Some(refused) = self.commands().get_mut(&thread) {
            *refused = Some(file.to_owned());
        }
    }

    /// Gives a file that the command was refused.
    pub fn end(&self, thread: Pid) -> Option<PathBuf> {
        self.commands().remove(&thread)?
    }
}
