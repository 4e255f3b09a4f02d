//! The folders that all of a host's programs share, and what the agent gets in their place.

use std::path::{Path, PathBuf};

use super::{
    grant::{Access, Grant},
    mode::Mode,
};

/// Those that a mount namespace can replace with empty ones.
const REPLACEABLE: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

/// All that can be replaced, unless the caller has granted the real one.
pub fn private_mounts(mode: Mode, grants: &[Grant]) -> Vec<PathBuf> {
    if !mode.has_namespaces() {
        return Vec::new();
    }
    let is_free = |folder: &PathBuf| grants.iter().all(|grant| !folder.starts_with(&grant.path));
    let folders = REPLACEABLE.map(PathBuf::from);
    folders.into_iter().filter(is_free).collect()
}

/// Landlock cannot subtract, so the right to write in `mount` would extend to every grant beneath it. That adds nothing
/// to a writable grant, unless it is one of the `guarded` folders.
pub fn needs_guard(mount: &Path, grants: &[Grant], guarded: &[PathBuf]) -> bool {
    let is_freely_writable =
        |grant: &Grant| grant.access == Access::Write && !guarded.contains(&grant.path);
    grants
        .iter()
        .any(|grant| grant.path.starts_with(mount) && !is_freely_writable(grant))
}
