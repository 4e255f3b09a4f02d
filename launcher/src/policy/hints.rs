//! The option that would lift a denial of a file, where the launcher would accept one.

use std::path::Path;

use super::{
    grant::Access,
    grant_checks::{KERNEL_FOLDERS, overlap},
    sandbox::SandboxPolicy,
};

/// Ends the reason for denying `access` to `path`, which is absolute and through no link.
pub fn file_hint(policy: &SandboxPolicy, path: &Path, access: Access) -> &'static str {
    let layout = &policy.layout;
    let is_never_granted = !path.is_absolute()
        || path.to_str().is_none()
        || overlap(path, layout.state())
        || layout
            .temporary
            .as_ref()
            .is_some_and(|own| overlap(path, own));
    if is_never_granted {
        return "no option grants it";
    }
    if access == Access::Read {
        return "--allow-read would add it";
    }
    let is_kernels = KERNEL_FOLDERS.iter().any(|kernel| path.starts_with(kernel));
    if is_kernels || policy.trusted.iter().any(|folder| overlap(path, folder)) {
        "no option makes it writable"
    } else if policy.read_only && path.starts_with(&policy.workspace) {
        "a launch without --read-only, or with --unset read-only, can change it"
    } else if policy.read_only && policy.workspace.starts_with(path) {
        "--allow-write in place of --read-only would add it"
    } else {
        "--allow-write would add it"
    }
}
