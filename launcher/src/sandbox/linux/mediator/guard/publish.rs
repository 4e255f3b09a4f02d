//! Checking new content, and giving a checked file a copy of what was checked.
//!
//! The agent's own file never takes a checked name, since the agent may still hold it open or have a link to it.

use std::{
    fs::{File, Permissions},
    io::{self, Read, Write},
    os::{
        fd::{AsFd, BorrowedFd},
        unix::fs::PermissionsExt,
    },
    path::Path,
};

use rustix::fs::{Mode, OFlags, open};

use super::{
    entry::{Identity, Status},
    turn::{Stop, Turn},
};
use crate::{
    git::{
        config::Setting,
        files::MAX_FILE_BYTES,
        guard::{Approved, Format, Position, Surroundings, check},
    },
    notice::Area,
    sandbox::linux::mediator::lookup::handle_path,
};

/// A checked file, existing or not.
pub struct CheckedFile<'a> {
    pub turn: &'a Turn<'a>,
    pub path: &'a Path,
    pub position: &'a Position,
    pub format: Format,
}

impl CheckedFile<'_> {
    /// Gives the bytes to write, or denies the change.
    pub fn approve(&self, old: &[u8], new: &[u8]) -> Result<Vec<u8>, Stop> {
        self.turn.require_exclusive()?;
        let owner = self
            .position
            .git_directory
            .as_deref()
            .filter(|_| self.format != Format::GitFile);
        let owner = Status::of_path(owner.unwrap_or(self.path))
            .ok()
            .map(|status| status.identity);
        let around = Around { file: self, owner };
        let Approved {
            bytes,
            pinned,
            settings,
        } = match check(self.format, old, new, &around) {
            Ok(approved) => approved,
            Err(reason) => return self.turn.deny(Area::Git, self.path, &reason),
        };
        let memory = &self.turn.shared.memory;
        if let Some(folder) = pinned {
            memory.pin(&folder);
        }
        if let Some(git_directory) = owner {
            for setting in settings {
                memory.note_added(git_directory, setting);
            }
        }
        Ok(bytes)
    }

    /// Puts a new file with these bytes at the path, in one step. After an error, such as a full disk, the old one stands.
    pub fn replace_with(&self, bytes: &[u8], mode: Mode) -> Result<(), Stop> {
        // Another launch's guard takes this name for someone else's lock, and keeps its agent away.
        let mut copy = tempfile::Builder::new()
            .prefix("config.")
            .suffix(".lock")
            .tempfile_in(self.path.with_file_name(""))?;
        copy.write_all(bytes)?;
        copy.as_file()
            .set_permissions(Permissions::from_mode(mode.as_raw_mode()))?;
        let file = copy.persist(self.path)?;
        self.turn
            .shared
            .memory
            .note_made(Status::of(file.as_fd())?.identity);
        Ok(())
    }
}

/// The content of the regular file behind a handle.
pub fn read_content(handle: BorrowedFd) -> io::Result<Vec<u8>> {
    // Without this flag, a lease that the agent holds on the file would hold up every turn.
    let file = open(
        handle_path(handle),
        OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC,
        Mode::empty(),
    )?;
    read_to_limit(&File::from(file))
}

pub fn read_to_limit(file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        Err(rustix::io::Errno::FBIG.into())
    } else {
        Ok(bytes)
    }
}

struct Around<'a> {
    file: &'a CheckedFile<'a>,
    /// The file's git directory, or a `.git` file itself.
    owner: Option<Identity>,
}

impl Surroundings for Around<'_> {
    fn path(&self) -> &Path {
        self.file.path
    }

    fn workspace(&self) -> &Path {
        &self.file.turn.shared.context.policy.workspace
    }

    fn is_guarded(&self, path: &Path) -> bool {
        self.file.turn.shared.context.policy.has_git_rules(path)
    }

    fn is_unguarded_and_writable(&self, path: &Path) -> bool {
        self.file.turn.shared.context.policy.can_change(path) && !self.is_guarded(path)
    }

    fn is_agents(&self) -> bool {
        self.owner
            .is_some_and(|owner| self.file.turn.shared.memory.agent_made(owner))
    }

    fn agent_added(&self, setting: &Setting) -> bool {
        self.owner
            .is_some_and(|owner| self.file.turn.shared.memory.agent_added(owner, setting))
    }
}
