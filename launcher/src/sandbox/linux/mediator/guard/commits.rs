//! Stopping git where a commit would have other content than outside.

use std::path::Path;

use super::turn::{Stop, Turn};
use crate::{
    git::guard::{Position, Role, Sandbox, check_own_settings},
    notice::Area,
};

/// Denies the new entry at `path` if git is about to change the index or store an object, and cannot follow the
/// repository's own settings.
pub fn require_own_settings(turn: &Turn, path: &Path, position: &Position) -> Result<(), Stop> {
    let Some((directory, name)) = position.git_directory.as_ref().zip(path.file_name()) else {
        return Ok(());
    };
    let memory = &turn.shared.memory;
    let is_due = match position.role {
        Role::Lock => name == "index.lock",
        // Git takes no such lock for `hash-object`, or for an index of another name.
        Role::ObjectSupport => {
            name.as_encoded_bytes().starts_with(b"tmp_obj_") && !memory.has_passed(directory)
        }
        _ => false,
    };
    if !is_due {
        return Ok(());
    }
    let policy = turn.shared.context.policy;
    let is_granted = |path: &Path| policy.grants.iter().any(|grant| grant.covers(path));
    let sandbox = Sandbox {
        at_launch: &turn.shared.needed_at_launch,
        private_home: &policy.layout.home,
        is_granted: &is_granted,
    };
    let outcome = check_own_settings(directory, &sandbox);
    memory.note_check(directory, outcome.is_ok());
    outcome.or_else(|reason| turn.deny(Area::Git, directory, &reason))
}
