//! A user who has a pack and a settings file.

use std::process::Command;

use acpack_tests::{Run, World};
use serde_json::{Value, json};

pub const SETTINGS: &str = "home/.config/acpack/settings.toml";

pub struct User {
    pub world: World,
    /// The address of a pack of the provider `test`, which takes the credential `KEY`.
    pub pack: String,
}

impl User {
    pub fn new() -> Self {
        let world = World::new();
        let key = json!({ "header": "authorization", "hosts": ["model.test"] });
        let profile = json!({ "hosts": ["docs.test"], "credentials": { "KEY": key } });
        let pack = world.install_script("#!/bin/sh\n", profile);
        Self { world, pack }
    }

    /// `$ROOT` in the text stands for the world's folder.
    pub fn save(&self, settings: &str) {
        let root = self.world.root().to_str().unwrap();
        self.world.write(SETTINGS, settings.replace("$ROOT", root));
    }

    /// `launcher COMMAND PACK OPTIONS`, with the options split at spaces.
    pub fn launcher(&self, command: &str, options: &str) -> Command {
        let mut launcher = self.world.launcher();
        launcher
            .args([command, &self.pack])
            .args(options.split_whitespace());
        launcher
    }

    pub fn explain(&self, options: &str) -> Value {
        self.launcher("explain", options).arg("--json").run().json()
    }

    pub fn shell(&self, options: &str, script: &str) -> Command {
        let mut launcher = self.launcher("exec", options);
        launcher.args(["--", "sh", "-c", script]);
        launcher
    }
}
