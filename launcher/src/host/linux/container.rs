//! Whether the launch has a container to itself.

use std::fs;

use rustix::process::{Pid, getpid, getppid};

use super::proc_files::{parse_pid, status_field};

/// Programs that only start one child and wait for it.
const INITS: [&str; 5] = [
    "docker-init",
    "podman-init",
    "catatonit",
    "tini",
    "dumb-init",
];

/// Whether `/tmp` is empty, lies in a container's own layer, and has no other process to use it.
pub fn has_own_tmp() -> bool {
    is_main_process()
        && has_only_own_processes()
        && fs::read_to_string("/proc/self/mountinfo").is_ok_and(|mounts| is_container(&mounts))
        && fs::symlink_metadata("/tmp").is_ok_and(|tmp| tmp.is_dir())
        && fs::read_dir("/tmp").is_ok_and(|mut entries| entries.next().is_none())
}

fn is_main_process() -> bool {
    let is_init = |name: String| INITS.contains(&name.trim_end());
    getpid().is_init()
        || (getppid() == Some(Pid::INIT) && fs::read_to_string("/proc/1/comm").is_ok_and(is_init))
}

/// The launcher has one child by now, the guardian. Any process that is not counted here descends from one that is.
fn has_only_own_processes() -> bool {
    // A process that entered from outside the container has the parent 0.
    let parents = ["0".to_owned(), "1".to_owned(), getpid().to_string()];
    let mut count = 0;
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        if let Some(pid) = parse_pid(&entry.file_name().to_string_lossy())
            && status_field(pid, "PPid").is_some_and(|parent| parents.contains(&parent))
        {
            count += 1;
        }
    }
    count == if getpid().is_init() { 2 } else { 3 }
}

/// Whether the root is an overlay that shows through at `/tmp`. A second `/proc` would mean that these mounts were copied
/// from others, whose processes share the root.
fn is_container(mounts: &str) -> bool {
    let at = |point: &str| -> Vec<&str> {
        let is_at = |line: &&str| line.split(' ').nth(4) == Some(point);
        mounts.lines().filter(is_at).collect()
    };
    matches!(at("/")[..], [root] if root.contains(" - overlay "))
        && at("/proc").len() == 1
        && at("/tmp").is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_containers_own_layer_counts() {
        let root = "1 0 0:1 / / rw - overlay overlay rw\n";
        let disk = "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n";
        let proc = "2 1 0:2 / /proc rw - proc proc rw\n";
        let volume = "3 1 0:3 / /tmp rw - tmpfs tmpfs rw\n";
        assert!(is_container(&[root, proc].concat()));
        assert!(!is_container(&[disk, proc].concat()));
        assert!(!is_container(&[root, proc, volume].concat()));
        assert!(!is_container(&[root, proc, proc].concat()));
    }
}
