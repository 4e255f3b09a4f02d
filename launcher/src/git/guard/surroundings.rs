//! What judging a file's content needs to know beyond its bytes.

use std::path::{Path, PathBuf};

use crate::git::config::Setting;

pub trait Surroundings {
    /// The checked file.
    fn path(&self) -> &Path;
    fn workspace(&self) -> &Path;
    /// Whether the guard judges every change at `path`.
    fn is_guarded(&self, path: &Path) -> bool;
    /// Whether the agent can change `path` with no guard, as in its home.
    fn is_unguarded_and_writable(&self, path: &Path) -> bool;
    /// Whether the agent made the file's git directory, or for a `.git` file that file itself.
    fn is_agents(&self) -> bool;
    /// Whether a file that the user's configuration includes defines a remote of this name.
    fn is_included_remote(&self, name: &[u8]) -> bool;
    /// The git directory that `path` is, or in whose `modules` or `worktrees` it lies.
    fn holding_repository(&self, path: &Path) -> Option<PathBuf>;
    /// Whether the agent added this setting to the file, in this launch.
    fn agent_added(&self, setting: &Setting) -> bool;
}
