//! Finding a cgroup (v2) that has been delegated to this user, in which the agent can have one of its own.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use rustix::{
    fs::getxattr,
    process::{Pid, geteuid, getpid},
};

const MOUNT: &str = "/sys/fs/cgroup";
const CONTROLLERS: [&str; 2] = ["memory", "pids"];
/// Each of these is empty or starts with `max`, unless it sets a limit.
const LIMIT_FILES: [&str; 7] = [
    "cpu.max",
    "cpuset.cpus",
    "io.max",
    "memory.high",
    "memory.max",
    "memory.swap.max",
    "pids.max",
];

/// A cgroup can hold processes or give controllers to its children, but not both. So there are two ways to have room.
pub enum Delegation {
    /// The launch is alone in this cgroup, and can move out of the way.
    Own(PathBuf),
    /// The launch is in a child of this cgroup, whose owner has already turned the controllers on.
    Parent(PathBuf),
}

/// The folder of this process's cgroup. It does not exist on a host that has only cgroup v1 there.
pub fn own_cgroup() -> Option<PathBuf> {
    let listing = fs::read_to_string("/proc/self/cgroup").ok()?;
    let path = listing.lines().find_map(|line| line.strip_prefix("0::/"))?;
    Some(Path::new(MOUNT).join(path))
}

/// `launch` is all the processes of this launch.
pub fn find(launch: &[Pid]) -> Option<Delegation> {
    let own = own_cgroup()?;
    let members = members(&own);
    // A container's mount can show another part of the tree than the one that the path starts from.
    if !members.contains(&getpid().as_raw_pid()) {
        return None;
    }
    let is_launchs = |member: &i32| launch.iter().any(|pid| pid.as_raw_pid() == *member);
    let is_alone = members.iter().all(is_launchs);
    if is_alone && is_delegated(&own) && can_be_split(&own) {
        return Some(Delegation::Own(own));
    }
    let parent = own.parent()?;
    // Beside the launch's own cgroup, the agent would escape any limit that is set on it.
    let is_usable = is_delegated(parent)
        && lists_controllers(parent, "cgroup.subtree_control")
        && !sets_a_limit(&own);
    is_usable.then(|| Delegation::Parent(parent.to_owned()))
}

/// A process of another PID namespace is listed as 0.
pub fn members(cgroup: &Path) -> Vec<i32> {
    let list = read(cgroup, "cgroup.procs");
    list.lines().filter_map(|line| line.parse().ok()).collect()
}

/// Being able to write is not enough: root can write everywhere, and so can a user in all that their systemd manages.
fn is_delegated(cgroup: &Path) -> bool {
    let is_managed_by_systemd = cgroup.join("init.scope").exists();
    let mut value = [0];
    let is_marked = getxattr(cgroup, "user.delegate", &mut value).is_ok() && value == *b"1";
    let was_handed_over = is_own_folder(cgroup) && !is_own_folder(&cgroup.join(".."));
    // The machine's real root has no such file.
    let is_containers_root = cgroup == Path::new(MOUNT) && cgroup.join("cgroup.type").exists();
    !is_managed_by_systemd && (is_marked || was_handed_over || is_containers_root)
}

fn is_own_folder(folder: &Path) -> bool {
    let status = folder.metadata();
    status.is_ok_and(|status| status.uid() == geteuid().as_raw())
}

/// Turning the controllers on and off again must affect nobody else.
fn can_be_split(cgroup: &Path) -> bool {
    let statistics = read(cgroup, "cgroup.stat");
    let has_no_children = statistics.lines().any(|line| line == "nr_descendants 0");
    has_no_children
        && lists_controllers(cgroup, "cgroup.controllers")
        && read(cgroup, "cgroup.subtree_control").trim().is_empty()
}

fn lists_controllers(cgroup: &Path, file: &str) -> bool {
    let text = read(cgroup, file);
    let listed: Vec<&str> = text.split_whitespace().collect();
    CONTROLLERS.iter().all(|name| listed.contains(name))
}

fn sets_a_limit(cgroup: &Path) -> bool {
    LIMIT_FILES.iter().any(|file| {
        let text = read(cgroup, file);
        !matches!(text.split_whitespace().next(), None | Some("max"))
    })
}

/// It is empty if the file is missing, as those of a controller that is off are.
fn read(cgroup: &Path, file: &str) -> String {
    fs::read_to_string(cgroup.join(file)).unwrap_or_default()
}
