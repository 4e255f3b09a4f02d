//! The folders of one launch: `run/acpack.tmp.XXXXXX/` in the state folder.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use acpack_format::{Locations, scratch::Scratch, template::Folders};

use super::place::Place;
use crate::refusal::{Code, OrRefuse, Refusal};

pub const LAUNCHES: &str = "run";

/// Each variable's folder in the private home.
pub const XDG_FOLDERS: [(&str, &str); 4] = [
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_CACHE_HOME", ".cache"),
    ("XDG_DATA_HOME", ".local/share"),
    ("XDG_STATE_HOME", ".local/state"),
];

#[derive(Debug, Clone)]
pub struct Layout {
    /// Holds all of the following but a session's home, and is removed at the end.
    pub scratch: PathBuf,
    pub snapshot: PathBuf,
    /// The public certificates of the proxy.
    pub trust: PathBuf,
    /// What the supervisor hands in by descriptor. The agent cannot open it.
    pub handed_in: PathBuf,
    /// The agent's own, with the following inside.
    pub private: PathBuf,
    pub home: PathBuf,
    pub tmp: PathBuf,
    /// `XDG_RUNTIME_DIR`.
    pub runtime: PathBuf,
    pub sentinels: PathBuf,
}

pub fn state_folder(locations: &Locations) -> Result<PathBuf, Refusal> {
    locations.state().or_refuse(
        Code::ScratchUnusable,
        "find a state folder (name one with --state)",
    )
}

impl Layout {
    pub fn create(locations: &Locations) -> Result<(Self, Scratch), Refusal> {
        let state = state_folder(locations)?;
        Self::create_in(&state).map_err(|cause| {
            let remedy = "name a writable folder that has room and allows execution, with --state or ACPACK_STATE";
            Code::ScratchUnusable.because(format_args!("cannot use {}: {cause}; {remedy}", state.display()))
        })
    }

    fn create_in(state: &Path) -> io::Result<(Self, Scratch)> {
        let lock = Scratch::create(&state.join(LAUNCHES))?;
        let scratch = Place::find(lock.path())?.path;
        if !crate::host::allows_execution(&scratch)? {
            return Err(io::Error::other(
                "it is mounted noexec (Docker's --tmpfs is, unless given exec)",
            ));
        }
        // The names are short because a UNIX socket's whole path must fit in 108 bytes.
        let private = scratch.join("rw");
        let layout = Self {
            snapshot: scratch.join("pack"),
            trust: scratch.join("trust"),
            handed_in: scratch.join("lent"),
            home: private.join("home"),
            tmp: private.join("tmp"),
            runtime: private.join("run"),
            sentinels: private.join("ready"),
            private,
            scratch,
        };
        let Self {
            snapshot,
            trust,
            handed_in,
            private,
            tmp,
            runtime,
            sentinels,
            ..
        } = &layout;
        let mut builder = fs::DirBuilder::new();
        let builder = std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        [snapshot, trust, handed_in, private, tmp, runtime, sentinels]
            .iter()
            .try_for_each(|path| builder.create(path))?;
        Ok((layout, lock))
    }

    pub fn folders<'a>(&'a self, workspace: &'a Path) -> Folders<'a> {
        Folders {
            root: &self.snapshot,
            home: &self.home,
            tmp: &self.tmp,
            workspace,
        }
    }
}
