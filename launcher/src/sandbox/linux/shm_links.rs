//! The links in the host's `/dev/shm` by which unsupervised calls reach the agent's private files.
//!
//! A link leads through a descriptor that the agent's processes hold. So it leads each launch to its own file of that
//! name, and any other process nowhere. Each launch that needs a link also makes a second name for it, and the link goes
//! with the last of those.

use std::{
    ffi::OsStr,
    fs::{self, Permissions},
    os::unix::fs::{MetadataExt, PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use acpack_format::Digest;
use libc::c_int;

use crate::policy::Layout;

pub const SHARED: &str = "/dev/shm";
/// The descriptor of the private folder. It is above those that scripts choose, and within a new process's table.
pub const DESCRIPTOR: c_int = 60;
/// Links use up the host's inodes. Files past this many have none, but `shm_open` still finds them.
const MAX_LINKS: usize = 1024;

/// Without its link a file still opens for writing, so a failure here, such as a name that the host has, is no error.
pub fn add(layout: &Layout, name: &OsStr) {
    let files = fs::read_dir(&layout.shared_memory);
    if !files.is_ok_and(|mut files| files.nth(MAX_LINKS).is_none()) {
        return;
    }
    let link = Path::new(SHARED).join(name);
    let _ = symlink(target(name), &link);
    if is_launchers(name) {
        let _ = fs::hard_link(link, second_name(layout, name));
    }
}

pub fn remove(layout: &Layout, name: &OsStr) {
    let _ = fs::remove_file(second_name(layout, name));
    let link = Path::new(SHARED).join(name);
    let is_unused = fs::symlink_metadata(&link).is_ok_and(|status| status.nlink() == 1);
    if is_unused && is_launchers(name) {
        let _ = fs::remove_file(link);
    }
}

/// Removes the links of a launch that has ended.
pub fn remove_all(layout: &Layout) {
    // The agent may have closed these folders to their owner.
    for folder in [&layout.handed_in, &layout.shared_memory] {
        let _ = fs::set_permissions(folder, Permissions::from_mode(0o700));
    }
    let files = fs::read_dir(&layout.shared_memory).into_iter().flatten();
    for file in files.flatten() {
        remove(layout, &file.file_name());
    }
}

fn target(name: &OsStr) -> PathBuf {
    PathBuf::from(format!("/proc/self/fd/{DESCRIPTOR}")).join(name)
}

fn is_launchers(name: &OsStr) -> bool {
    fs::read_link(Path::new(SHARED).join(name)).is_ok_and(|found| found == target(name))
}

fn second_name(layout: &Layout, name: &OsStr) -> PathBuf {
    let file = layout.shared_memory.join(name);
    let digest = Digest::of(file.as_os_str().as_encoded_bytes());
    Path::new(SHARED).join(format!(".acpack.{}", digest.hex()))
}
