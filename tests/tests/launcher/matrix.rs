//! Every way in which users run the launcher on Linux: each mode, each kind of user, and old and new kernels.

use std::process::Command;

use acpack_tests::{MODES, World, guest::clamps, launch::User};

pub struct Case {
    pub world: World,
    pub user: User,
    pub mode: &'static str,
    abi: &'static str,
    pack: String,
}

pub fn in_every_case(test: impl Fn(&Case)) {
    for user in User::BOTH {
        for mode in MODES {
            for abi in clamps(&["2", "6", "99"]) {
                eprintln!("as {user:?}, in {mode} mode, at ABI {abi}");
                let world = World::new();
                let pack = world.install_tiny();
                test(&Case {
                    world,
                    user,
                    mode,
                    abi,
                    pack,
                });
            }
        }
    }
}

impl Case {
    /// The launcher that runs `command`, in a world that by now belongs to the user.
    pub fn exec(&self, options: &[&str], command: &[&str]) -> Command {
        self.user.own(&self.world);
        let mut launcher = self.user.launcher(&self.world);
        launcher
            .args(["exec", &self.pack, "--isolation", self.mode])
            .args(options)
            .arg("--")
            .args(command)
            .env("ACPACK_LANDLOCK_ABI", self.abi);
        launcher
    }

    /// As [`Self::exec`], for a function of `scripts/sockets.py` and its arguments.
    pub fn python(&self, options: &[&str], call: &[&str]) -> Command {
        let python = ["python3", "-c", include_str!("scripts/sockets.py")];
        self.exec(options, &[&python, call].concat())
    }
}
