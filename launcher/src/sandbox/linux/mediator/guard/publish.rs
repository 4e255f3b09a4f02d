//! Checking new content, and giving a checked file a copy of what was checked.
//!
//! The agent's own file never takes a checked name, since the agent may still hold it open or have a link to it.

use std::{
    fs::{self, File},
    io,
    os::{
        fd::{AsFd, BorrowedFd},
        unix::fs::FileExt,
    },
    path::{Path, PathBuf},
};

use rustix::{fs::OFlags, io::Errno};

use super::{
    entry::{Identity, RealDisk, Status, reopen},
    turn::{Stop, Turn},
};
use crate::{
    git::{
        config::Setting,
        guard::{Approved, Format, Position, Surroundings, check, is_git_directory},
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
    /// Says what to write, or denies the change.
    pub fn approve(&self, old: &[u8], new: &[u8]) -> Result<Approved, Stop> {
        // An index is large, and is judged by its own bytes alone.
        if self.format != Format::Index {
            self.turn.require_exclusive()?;
        }
        let around = Around {
            file: self,
            owner: self.owner(),
        };
        check(self.format, old, new, &around)
            .or_else(|reason| self.turn.deny(Area::Git, self.path, &reason))
    }

    /// Denies an index that would claim a file which its writer could not put in place.
    fn require_whole_checkout(&self) -> Result<(), Stop> {
        let checkouts = &self.turn.shared.memory.checkouts;
        let Some(file) = checkouts.end(self.turn.caller.thread) else {
            return Ok(());
        };
        let reason = format!(
            "git could not change {file:?}, so the next commit would undo that change; \
             restore any other files that it has already changed, and run the command outside the sandbox"
        );
        self.turn.deny(Area::Git, self.path, &reason)
    }

    /// The file's git directory, or a `.git` file itself.
    fn owner(&self) -> Option<Identity> {
        let owner = match (self.format, &self.position.git_directory) {
            (Format::GitFile, _) | (_, None) => self.path,
            (_, Some(git_directory)) => git_directory,
        };
        Some(Status::of_path(owner).ok()?.identity)
    }

    /// Makes `file` hold what was approved, and nothing else.
    pub fn fill(&self, file: &File, approved: Approved) -> io::Result<()> {
        let memory = &self.turn.shared.memory;
        if let Some(repository) = approved.depends_on
            && memory.agent_made_folder(&repository)
        {
            memory
                .pointers
                .add(file.as_fd(), &approved.bytes, repository)?;
        }
        file.write_all_at(&approved.bytes, 0)?;
        file.set_len(approved.bytes.len() as u64)?;
        if self.format == Format::Config
            && let Some(git_directory) = self.owner()
        {
            memory.note_settings(git_directory, approved.settings);
        }
        Ok(())
    }

    /// Checks the file behind `source`, and puts a copy at the path in one step. After an error, such as a full disk,
    /// the file behind `replaced` stands.
    pub fn publish(&self, source: BorrowedFd, replaced: Option<BorrowedFd>) -> Result<(), Stop> {
        if self.format == Format::Index {
            self.require_whole_checkout()?;
        }
        let old = match replaced {
            Some(replaced) if self.format != Format::Index => read_content(replaced, self.format)?,
            _ => Vec::new(),
        };
        let approved = self.approve(&old, &read_content(source, self.format)?)?;
        let original = fs::metadata(handle_path(source))?;
        // Another launch's guard takes this name for someone else's lock, and keeps its agent away.
        let copy = tempfile::Builder::new()
            .suffix(".lock")
            .tempfile_in(self.path.with_file_name(""))?;
        self.fill(copy.as_file(), approved)?;
        copy.as_file().set_permissions(original.permissions())?;
        // Git compares the time of an index with those of the files that it lists.
        copy.as_file().set_modified(original.modified()?)?;
        let file = copy.persist(self.path)?;
        self.turn
            .shared
            .memory
            .note_made(Status::of(file.as_fd())?.identity);
        Ok(())
    }
}

/// The content of the regular file behind a handle.
pub fn read_content(handle: BorrowedFd, format: Format) -> io::Result<Vec<u8>> {
    read_whole(&reopen(handle, OFlags::RDONLY)?, format)
}

pub fn read_whole(file: &File, format: Format) -> io::Result<Vec<u8>> {
    let length = file.metadata()?.len();
    if length > format.max_bytes() {
        return Err(Errno::FBIG.into());
    }
    let mut bytes = vec![0; length.try_into().map_err(io::Error::other)?];
    file.read_exact_at(&mut bytes, 0)?;
    Ok(bytes)
}

struct Around<'a> {
    file: &'a CheckedFile<'a>,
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

    fn is_included_remote(&self, name: &[u8]) -> bool {
        let remotes = &self.file.turn.shared.context.policy.protection.git_remotes;
        !self.is_agents() && remotes.contains(&*String::from_utf8_lossy(name))
    }

    fn holding_repository(&self, path: &Path) -> Option<PathBuf> {
        let is_repository =
            |folder: &Path| is_git_directory(folder, &RealDisk).unwrap_or(false) && folder.exists();
        let holds = |folder: &Path| {
            let is_nested = ["modules", "worktrees"]
                .iter()
                .any(|name| path.starts_with(folder.join(name)));
            (folder == path || is_nested) && is_repository(folder)
        };
        // The outermost is the one on whose way a link could appear.
        path.ancestors()
            .filter(|folder| holds(folder))
            .last()
            .map(Path::to_owned)
    }

    fn agent_added(&self, setting: &Setting) -> bool {
        self.owner
            .is_some_and(|owner| self.file.turn.shared.memory.agent_added(owner, setting))
    }
}
