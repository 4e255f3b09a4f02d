//! Judging a new entry, and its folder at the moment when that entry would make it a git directory.
//!
//! Until then the folder's files were ordinary, so all that it holds is judged now as if it were created anew.

use std::{
    io,
    os::fd::AsFd,
    path::{Path, PathBuf},
};

use rustix::fs::{Mode, OFlags, open};
use walkdir::WalkDir;

use super::{
    commits,
    entry::{RealDisk, Status},
    judge::{Change, Permit, Ruling, judge_on, position_of},
    lfs_hook,
    memory::maker_matters,
    publish::CheckedFile,
    turn::{Stop, Turn},
};
use crate::{
    git::guard::{Disk, Kind, Role, as_marker, has_shape, is_git_directory},
    notice::Area,
};

const NESTED: &str =
    "it would make one git directory out of part of another, or around one of yours";

/// The file system with one more entry.
struct DiskWith(PathBuf);

impl Disk for DiskWith {
    fn has(&self, path: &Path) -> io::Result<bool> {
        if path == self.0 {
            Ok(true)
        } else {
            RealDisk.has(path)
        }
    }
}

/// Judges a new entry at `path`, and with it the folder that it would turn into a git directory.
pub fn judge_new_entry(turn: &Turn, path: &Path, kind: Kind) -> Result<Ruling, Stop> {
    let change = Change::creating(path, kind);
    let Some(disk) = disk_after_birth(turn, path)? else {
        let ruling = judge_on(turn, change, &RealDisk)?;
        commits::require_own_settings(turn, path, &ruling.position)?;
        lfs_hook::install_if_due(turn, path, &ruling.position)?;
        return Ok(ruling);
    };
    let folder = path.parent().expect("a new entry has a folder");
    let position = position_of(turn, folder, true, &RealDisk)?;
    let is_beside_gits_folders = position_of(turn, path, false, &RealDisk)?.role == Role::Ordinary;
    if !position.is_place_of_submodule(folder) && !is_beside_gits_folders {
        return turn.deny(Area::Git, path, NESTED);
    }
    let ruling = judge_on(turn, change, &disk)?;
    // A worktree's `commondir` is at home only in a folder that is a git directory by its place.
    if RealDisk.has(&folder.join("commondir"))? || ruling.permit != Permit::Plain {
        return turn.deny(Area::Git, path, NESTED);
    }
    adopt(turn, folder, &disk)?;
    Ok(ruling)
}

/// Whether a new entry at `path` would make its folder a git directory.
pub fn would_give_birth(turn: &Turn, path: &Path) -> Result<bool, Stop> {
    Ok(disk_after_birth(turn, path)?.is_some())
}

fn disk_after_birth(turn: &Turn, path: &Path) -> Result<Option<DiskWith>, Stop> {
    let Some((folder, name)) = path.parent().zip(path.file_name()) else {
        return Ok(None);
    };
    let Some(marker) = as_marker(name) else {
        return Ok(None);
    };
    if !turn.shared.context.policy.has_git_rules(path) || is_git_directory(folder, &RealDisk)? {
        return Ok(None);
    }
    // Two markers that arrived side by side would each seem not to be the last.
    turn.require_exclusive()?;
    let disk = DiskWith(folder.join(marker));
    Ok(has_shape(folder, &disk)?.then_some(disk))
}

/// Makes `folder` and all that git would use in it the agent's own, if the agent could have created each part.
fn adopt(turn: &Turn, folder: &Path, disk: &DiskWith) -> Result<(), Stop> {
    let memory = &turn.shared.memory;
    let mut entries = Vec::new();
    for found in WalkDir::new(folder).min_depth(1) {
        let path = found?.into_path();
        let status = Status::of_path(&path)?;
        let is_repository = status.kind() == Kind::Folder && is_git_directory(&path, &RealDisk)?;
        if is_repository && !memory.agent_made(status.identity) {
            return turn.deny(Area::Git, &path, NESTED);
        }
        entries.push((path, status));
    }

    let identity = Status::of_path(folder)?.identity;
    memory.note_made(identity);
    for (path, status) in entries {
        let ruling = judge_on(turn, Change::creating(&path, status.kind()), disk)?;
        if let Permit::Checked(format) = ruling.permit {
            let file = CheckedFile {
                turn,
                path: &path,
                position: &ruling.position,
                format,
            };
            let source = open(
                &path,
                OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC,
                Mode::empty(),
            )?;
            file.publish(source.as_fd(), None)?;
        } else if maker_matters(ruling.position.role, status.kind()) {
            memory.note_made(status.identity);
        }
    }
    Ok(())
}
