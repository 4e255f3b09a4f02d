//! A user's folders, made for one test.

use std::{
    env, fs,
    io::Write,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use acpack_format::{
    Closure, Description, Entry, FileEntry, PackPath, Profile, Store, Target, hash::FileHasher,
    scratch::remove_tree, stored,
};
use serde_json::{Value, json};

use crate::{binaries, outcome::Run};

/// The isolation modes that confine.
#[cfg(target_os = "linux")]
pub const MODES: [&str; 2] = ["namespaces", "landlock"];
#[cfg(target_os = "macos")]
pub const MODES: [&str; 1] = ["seatbelt"];

/// A temporary folder with `home`, `workspace`, `store`, `state` and `cache`.
pub struct World {
    root: PathBuf,
}

impl Default for World {
    fn default() -> Self {
        Self::new()
    }
}

impl World {
    pub fn new() -> Self {
        let temporary = tempfile::TempDir::with_prefix("world-").unwrap();
        let root = temporary.keep().canonicalize().unwrap();
        for folder in ["home", "workspace"] {
            fs::create_dir(root.join(folder)).unwrap();
        }
        Self { root }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.join(relative)
    }

    pub fn workspace(&self) -> PathBuf {
        self.path("workspace")
    }

    /// Writes a file and the folders above it. A file that starts with `#!` is made executable.
    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, &content).unwrap();
        if content.as_ref().starts_with(b"#!") {
            fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        }
        path
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative))
            .unwrap_or_else(|cause| panic!("{relative}: {cause}"))
    }

    /// Any program, started in the workspace with this world's environment and nothing else.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .current_dir(self.workspace())
            .env_clear()
            .env("PATH", "/usr/local/bin:/usr/bin:/bin")
            .env("HOME", self.path("home"))
            .env("XDG_CACHE_HOME", self.path("cache"))
            .env("ACPACK_STORE", self.path("store"))
            .env("ACPACK_STATE", self.path("state"));
        command
    }

    pub fn pack(&self) -> Command {
        self.command(binaries::folder().join("pack"))
    }

    pub fn launcher(&self) -> Command {
        self.command(binaries::folder().join("launcher"))
    }

    /// `launcher exec PACK --isolation MODE OPTIONS -- sh -c SCRIPT`.
    pub fn shell(&self, pack: &str, mode: &str, options: &[&str], script: &str) -> Command {
        let mut launcher = self.launcher();
        launcher
            .args(["exec", pack, "--isolation", mode])
            .args(options)
            .args(["--", "sh", "-c", script]);
        launcher
    }

    /// Stores a pack of these files with this profile, and returns its address.
    ///
    /// A file that starts with `#!` is executable.
    pub fn install(&self, profile: Value, files: &[(&str, &[u8])]) -> String {
        let profile: Profile = serde_json::from_value(profile).unwrap();
        let mut files = files.to_vec();
        files.sort_by_key(|(path, _)| path.parse::<PackPath>().unwrap());
        let mut entries = Vec::new();
        let mut hints = Vec::new();
        for (path, bytes) in &files {
            let mut hasher = FileHasher::default();
            hasher.update(bytes);
            let hashed = hasher.finish();
            hints.extend(hashed.hints);
            entries.push(Entry::File(FileEntry {
                path: path.parse().unwrap(),
                sha256: hashed.sha256,
                size: hashed.size,
                executable: bytes.starts_with(b"#!"),
            }));
        }
        let closure = Closure::new(entries).unwrap();
        let description = Description {
            provider: "test".parse().unwrap(),
            version: "1".into(),
            target: Target::host().unwrap(),
            closure: closure.digest(),
            profile: profile.digest(),
        };
        let store = Store::new(self.path("store"));
        let staged = store.stage().unwrap();
        staged
            .write_metadata(&description, &profile, &closure, &hints)
            .unwrap();
        staged
            .write_part(stored::CONTENTS, |contents| {
                for (_, bytes) in &files {
                    contents.write_all(bytes)?;
                }
                Ok(())
            })
            .unwrap();
        let published = staged.publish(description.address()).unwrap();
        published.address.to_string()
    }

    /// Stores a pack whose agent is `script`. `profile` holds the profile's keys other than
    /// `command`.
    pub fn install_script(&self, script: &str, mut profile: Value) -> String {
        profile["command"] = json!("agent");
        self.install(profile, &[("agent", script.as_bytes())])
    }

    /// Stores a pack with no credential and no host, for `launcher exec`.
    pub fn install_tiny(&self) -> String {
        self.install_script("#!/bin/sh\necho tiny\n", json!({}))
    }
}

impl Drop for World {
    fn drop(&mut self) {
        remove_tree(&self.root).unwrap();
    }
}

/// Builds a provider of the built-in catalog from its real sources, and returns the store.
///
/// All tests share that store. The first call needs the network and the user's npm settings, so
/// make it before [`crate::own_network`].
pub fn real_store(provider: &str) -> PathBuf {
    let store = binaries::folder().join("test-store");
    let lock = fs::File::create(binaries::folder().join("test-store.lock")).unwrap();
    lock.lock().unwrap();
    let mut pack = Command::new(binaries::folder().join("pack"));
    pack.args(["build", &format!("--candidate-providers={provider}")])
        .env("ACPACK_STORE", &store)
        .env_remove("ACPACK_CATALOG")
        .current_dir(env::temp_dir());
    pack.run().ok();
    store
}
