//! The names of one launch's folders.

use std::path::{Path, PathBuf};

use acpack_format::template::Folders;
use serde::{Deserialize, Serialize};

/// Each variable's folder in the private home.
pub const XDG_FOLDERS: [(&str, &str); 4] = [
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_CACHE_HOME", ".cache"),
    ("XDG_DATA_HOME", ".local/share"),
    ("XDG_STATE_HOME", ".local/state"),
];

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Layout {
    /// The launch's folder. It holds all the others but a session's home, and is removed at the end.
    pub scratch: PathBuf,
    pub snapshot: PathBuf,
    /// The public certificates of the proxy.
    pub trust: PathBuf,
    /// What the supervisor hands in by descriptor. The agent cannot open this folder.
    pub handed_in: PathBuf,
    /// The agent's own folder, which holds those that follow.
    pub private: PathBuf,
    pub home: PathBuf,
    pub tmp: PathBuf,
    /// `XDG_RUNTIME_DIR`.
    pub runtime: PathBuf,
    pub sentinels: PathBuf,
}

impl Layout {
    pub fn new(scratch: PathBuf) -> Self {
        // The names are short because a UNIX socket's whole path must fit in 108 bytes.
        let private = scratch.join("rw");
        Self {
            snapshot: scratch.join("pack"),
            trust: scratch.join("trust"),
            handed_in: scratch.join("lent"),
            home: private.join("home"),
            tmp: private.join("tmp"),
            runtime: private.join("run"),
            sentinels: private.join("ready"),
            private,
            scratch,
        }
    }

    /// The same layout with a session's home, which outlasts the launch.
    pub fn with_home(self, home: PathBuf) -> Self {
        Self { home, ..self }
    }

    pub fn has_kept_home(&self) -> bool {
        !self.home.starts_with(&self.scratch)
    }

    /// The values of the names that a profile's templates use.
    pub fn folders<'a>(&'a self, workspace: &'a Path) -> Folders<'a> {
        Folders {
            root: &self.snapshot,
            home: &self.home,
            tmp: &self.tmp,
            workspace,
        }
    }
}
