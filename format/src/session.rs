//! The record of a kept home: `sessions/ID/session.json` in the state folder.

use std::{
    fmt, fs, io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::{description::Name, digest::Digest, text::printable};

pub const SESSIONS: &str = "sessions";
pub const RECORD: &str = "session.json";
pub const FORMAT: u32 = 1;

/// What a session is bound to.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    pub provider: Name,
    pub address: Digest,
    pub workspace: PathBuf,
    pub read_only: bool,
}

impl Record {
    pub fn read(folder: &Path) -> io::Result<Self> {
        Ok(serde_json::from_slice(&fs::read(folder.join(RECORD))?)?)
    }
}

impl fmt::Display for Record {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let access = if self.read_only {
            "read-only"
        } else {
            "writable"
        };
        let workspace = printable(&self.workspace.to_string_lossy());
        write!(
            formatter,
            "{} {} in the {access} workspace {workspace}",
            self.provider, self.address
        )
    }
}

/// The folder of each session. An absent state folder has none.
pub fn folders(state: &Path) -> io::Result<Vec<PathBuf>> {
    match fs::read_dir(state.join(SESSIONS)) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries?.map(|entry| Ok(entry?.path())).collect(),
    }
}
