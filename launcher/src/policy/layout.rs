//! The names of one launch's folders.

use std::path::{Path, PathBuf};

use acpack_format::template::Folders;
use serde::{Deserialize, Serialize};

use super::snapshot::Snapshot;

/// These stand for the folders whose names are random, so that equal policies have equal digests.
pub const LAUNCH_FOLDER: &str = "$LAUNCH";
const TEMPORARY_FOLDER: &str = "$LAUNCH_TMP";

/// Each variable's folder in the private home.
pub const XDG_FOLDERS: [(&str, &str); 4] = [
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_CACHE_HOME", ".cache"),
    ("XDG_DATA_HOME", ".local/share"),
    ("XDG_STATE_HOME", ".local/state"),
];

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Layout {
    /// The launch's folder. It holds all the others but a session's home, the cache and `temporary`, and is removed at the end.
    pub scratch: PathBuf,
    /// A second folder with a short path, which then holds `tmp` and `runtime`. It too is removed at the end.
    pub temporary: Option<PathBuf>,
    /// The folder of `--cache`.
    pub cache: Option<PathBuf>,
    /// The pack's files. A shared snapshot lies outside the launch's folder, and outlasts it.
    pub snapshot: PathBuf,
    /// The public certificates of the proxy.
    pub trust: PathBuf,
    /// What the supervisor hands in by descriptor. The agent cannot open this folder.
    pub handed_in: PathBuf,
    /// What stands for `/dev/shm` in `landlock` mode. It is in `handed_in`, and the agent can read it.
    pub shared_memory: PathBuf,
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
            shared_memory: scratch.join("lent/shm"),
            home: private.join("home"),
            tmp: private.join("tmp"),
            runtime: private.join("run"),
            sentinels: private.join("ready"),
            private,
            temporary: None,
            cache: None,
            scratch,
        }
    }

    /// The same layout with a session's home, which outlasts the launch.
    pub fn with_home(self, home: PathBuf) -> Self {
        Self { home, ..self }
    }

    /// The same layout with the folders for sockets and temporary files in `temporary`.
    pub fn with_temporary(self, temporary: PathBuf) -> Self {
        Self {
            tmp: temporary.join("t"),
            runtime: temporary.join("r"),
            temporary: Some(temporary),
            ..self
        }
    }

    pub fn state(&self) -> &Path {
        self.scratch.ancestors().nth(2).unwrap_or(&self.scratch)
    }

    /// Each folder whose name is random, with the name that stands for it.
    pub fn random_folders(&self) -> Vec<(&Path, &'static str)> {
        let mut folders = vec![(self.scratch.as_path(), LAUNCH_FOLDER)];
        if let Some(temporary) = &self.temporary {
            folders.push((temporary, TEMPORARY_FOLDER));
        }
        folders
    }

    /// pnpm refuses a `node_modules` that was made from another store, so its store must outlast the launch. A relative
    /// path starts at the project.
    pub fn pnpm_store(&self) -> PathBuf {
        match &self.cache {
            Some(cache) => cache.join("pnpm-store"),
            None => "node_modules/.pnpm-store".into(),
        }
    }

    /// The folder that stands for Maven's `conf`, where that is closed.
    pub fn maven_settings(&self) -> PathBuf {
        self.private.join("maven")
    }

    pub fn snapshot_kind(&self) -> Snapshot {
        if self.snapshot.starts_with(&self.scratch) {
            Snapshot::Private
        } else {
            Snapshot::Shared
        }
    }

    /// The folder by which the snapshot is granted. For a shared one it is the folder above, which stays when the
    /// copy is replaced.
    pub fn snapshot_grant(&self) -> &Path {
        match self.snapshot_kind() {
            Snapshot::Private => &self.snapshot,
            Snapshot::Shared => self.snapshot.parent().unwrap_or(&self.snapshot),
        }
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
