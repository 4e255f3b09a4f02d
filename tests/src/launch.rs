//! Starting the launcher as different users, on different hosts, and reading its events.

use std::{
    fs,
    os::unix::{fs::lchown, process::CommandExt},
    path::Path,
    process::Command,
};

use rustix::process::geteuid;
use serde_json::Value;

use crate::{binaries, outcome::Run, world::World};

/// The Landlock ABIs that tests limit the launcher to. The last is above any kernel's, and so
/// means the newest.
pub const ABIS: [&str; 5] = ["2", "3", "4", "6", "99"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum User {
    Root,
    Ordinary,
}

const NOBODY: u32 = 65534;

/// Whether this process can become another user, rather than only appear as one in a user
/// namespace.
pub fn is_real_root() -> bool {
    // Only the initial user namespace maps every user id.
    let maps_every_id = || {
        let uid_map = fs::read_to_string("/proc/self/uid_map").unwrap();
        uid_map.contains(&u32::MAX.to_string())
    };
    geteuid().is_root() && maps_every_id()
}

impl User {
    pub const BOTH: [Self; 2] = [Self::Root, Self::Ordinary];

    /// Makes this user the owner of every file in the world.
    pub fn own(self, world: &World) {
        for entry in walkdir::WalkDir::new(world.root()) {
            self.own_file(entry.unwrap().path());
        }
    }

    pub fn own_file(self, path: &Path) {
        if is_real_root() {
            let id = if self == Self::Root { 0 } else { NOBODY };
            lchown(path, Some(id), Some(id)).unwrap();
        }
    }

    /// As [`World::command`], for this user.
    pub fn command(self, world: &World, program: impl AsRef<Path>) -> Command {
        if is_real_root() || (self == Self::Root && geteuid().is_root()) {
            let mut command = world.command(program);
            if self == Self::Ordinary {
                command.uid(NOBODY).gid(NOBODY);
            }
            return command;
        }
        // Without real root, a user namespace makes the process appear as this user.
        let id = if self == Self::Root { "0" } else { "1000" };
        let mut unshare = world.command("unshare");
        unshare
            .args(["--map-user", id, "--map-group", id])
            .arg(program.as_ref());
        unshare
    }

    /// The launcher, from a copy in the world, since the checkout may be closed to this user.
    pub fn launcher(self, world: &World) -> Command {
        let copy = world.path("launcher");
        if !copy.exists() {
            // Another process makes the copy. A descriptor that is open for writing here could leak
            // into another test's child, and running the copy would then fail with ETXTBSY.
            let original = binaries::folder().join("launcher");
            Command::new("cp").arg(original).arg(&copy).run().ok();
        }
        self.command(world, copy)
    }
}

impl World {
    /// The launcher with a shell's redirections, such as `3>../events`. Relative paths start at
    /// the workspace.
    pub fn launcher_with(&self, redirections: &str) -> Command {
        let mut shell = self.command("sh");
        shell
            .args(["-c", &format!("exec \"$0\" \"$@\" {redirections}")])
            .arg(binaries::folder().join("launcher"));
        shell
    }

    /// The events in the world's file `events`, without a last line that is still being written.
    pub fn events(&self) -> Vec<Value> {
        let text = fs::read_to_string(self.path("events")).unwrap_or_default();
        text.split_inclusive('\n')
            .filter(|line| line.ends_with('\n'))
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// The number of launch folders in the state folder.
    pub fn launch_folders(&self) -> usize {
        fs::read_dir(self.path("state/run")).map_or(0, Iterator::count)
    }

    /// The live processes whose environment or arguments name this world: launchers, their helpers
    /// and agents.
    pub fn processes(&self) -> Vec<i32> {
        let names_this_world = |file: &Path| {
            let bytes = fs::read(file).unwrap_or_default();
            String::from_utf8_lossy(&bytes).contains(self.root().to_str().unwrap())
        };
        let mut pids = Vec::new();
        for entry in fs::read_dir("/proc").unwrap().flatten() {
            let Ok(pid) = entry.file_name().to_string_lossy().parse() else {
                continue;
            };
            let folder = entry.path();
            if names_this_world(&folder.join("environ"))
                || names_this_world(&folder.join("cmdline"))
            {
                pids.push(pid);
            }
        }
        pids
    }
}
