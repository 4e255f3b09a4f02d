//! Starting the launcher as different users, on different hosts, and reading its events.

use std::{
    fs,
    os::unix::{fs::lchown, process::CommandExt},
    path::Path,
    process::Command,
};

use serde_json::Value;

use crate::{World, binaries};

/// The Landlock ABIs that the launcher is held to. The last is above any kernel's, and so means the newest.
pub const ABIS: [&str; 4] = ["2", "4", "6", "99"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum User {
    Root,
    Ordinary,
}

const NOBODY: u32 = 65534;

/// Whether this process can become another user, rather than only appear as one in a user namespace.
pub fn is_real_root() -> bool {
    nix::unistd::geteuid().is_root()
        && fs::read_to_string("/proc/self/uid_map")
            .unwrap()
            .contains("4294967295")
}

impl User {
    pub const BOTH: [Self; 2] = [Self::Root, Self::Ordinary];

    /// Makes all that is in the world this user's.
    pub fn own(self, world: &World) {
        if is_real_root() {
            let id = if self == Self::Root { 0 } else { NOBODY };
            for entry in walkdir::WalkDir::new(world.root()) {
                lchown(entry.unwrap().path(), Some(id), Some(id)).unwrap();
            }
        }
    }

    /// As [`World::command`], for this user.
    pub fn command(self, world: &World, program: impl AsRef<Path>) -> Command {
        if is_real_root() || (self == Self::Root && nix::unistd::geteuid().is_root()) {
            let mut command = world.command(program);
            if self == Self::Ordinary {
                command.uid(NOBODY).gid(NOBODY);
            }
            return command;
        }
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
            // By another process: a descriptor open for writing here could leak into a sibling test's child.
            assert!(
                Command::new("cp")
                    .arg(binaries::folder().join("launcher"))
                    .arg(&copy)
                    .status()
                    .unwrap()
                    .success()
            );
        }
        self.command(world, copy)
    }
}

impl World {
    /// The launcher with a shell's redirections, such as `3>../events`. Paths start at the workspace.
    pub fn launcher_with(&self, redirections: &str) -> Command {
        let mut shell = self.command("sh");
        shell
            .args(["-c", &format!("exec \"$0\" \"$@\" {redirections}")])
            .arg(binaries::folder().join("launcher"));
        shell
    }

    /// The whole lines so far of the world's file `events`.
    pub fn events(&self) -> Vec<Value> {
        let text = fs::read_to_string(self.path("events")).unwrap_or_default();
        let lines = text
            .split_inclusive('\n')
            .filter(|line| line.ends_with('\n'));
        lines
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// What launches have left in the state folder.
    pub fn launch_folders(&self) -> usize {
        fs::read_dir(self.path("state/run")).map_or(0, Iterator::count)
    }

    /// The live processes whose home is in this world: launchers, their children and agents alike.
    pub fn processes(&self) -> Vec<i32> {
        let pids = fs::read_dir("/proc")
            .unwrap()
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        let mentions = |pid: &i32, file: &str| {
            let bytes = fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
            String::from_utf8_lossy(&bytes).contains(self.root().to_str().unwrap())
        };
        pids.filter(|pid| mentions(pid, "environ") || mentions(pid, "cmdline"))
            .collect()
    }
}
