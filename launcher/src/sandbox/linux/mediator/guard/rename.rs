//! Renaming within a guarded folder.
//!
//! A rename that cannot be judged as one step fails with EXDEV, as it would between two file systems. Programs such
//! as `mv` then copy and remove each file, and each of those steps is judged.

use std::{os::fd::AsFd, path::Path};

use rustix::{
    fs::{AtFlags, RenameFlags, renameat_with, unlinkat},
    io::Errno,
};
use walkdir::WalkDir;

use super::{
    birth::{judge_new_entry, would_give_birth},
    entry::{Entry, Identity, Object, RealDisk},
    judge::{Change, Permit, Ruling, judge, note_arrival, position_of, require_unprotected},
    names::judge_removal,
    publish::CheckedFile,
    request::CallersPath,
    turn::{Stop, Turn},
};
use crate::{
    git::guard::{Action, Disk, Kind, Role, as_marker, has_shape, is_git_directory, is_named},
    notice::Area,
    sandbox::linux::mediator::{call::Reply, lookup::LastLink},
};

const USERS_REPOSITORY: &str = "the agent may not move a git directory that it did not make in this launch, or a folder that holds one; do that yourself, or pass --unguarded";
const APART_FROM_REPOSITORY: &str =
    "moved without its repository, it would point git at another one";

pub fn rename(
    turn: &Turn,
    from: &CallersPath,
    to: &CallersPath,
    flags: RenameFlags,
) -> Result<Reply, Stop> {
    let Some(from) = turn.find(from, LastLink::NoFollow)? else {
        return Ok(Reply::Continue);
    };
    let Some(to) = turn.find(to, LastLink::NoFollow)? else {
        return Ok(Reply::Continue);
    };
    let from_folder = turn.guarded_folder(&from.path);
    let to_folder = turn.guarded_folder(&to.path);
    if from_folder.is_none() && to_folder.is_none() {
        return Ok(Reply::Continue);
    }
    let supported = [
        RenameFlags::empty(),
        RenameFlags::NOREPLACE,
        RenameFlags::EXCHANGE,
    ];
    if !supported.contains(&flags) {
        return Err(Errno::INVAL.into());
    }
    let moved = from.object.as_ref().ok_or(Errno::NOENT)?;
    if from_folder != to_folder {
        return Err(Errno::XDEV.into());
    }
    match &to.object {
        Some(_) if flags == RenameFlags::NOREPLACE => return Err(Errno::EXIST.into()),
        Some(other) if flags == RenameFlags::EXCHANGE => {
            judge_one_way_of_exchange(turn, &from, moved, &to)?;
            judge_one_way_of_exchange(turn, &to, other, &from)?;
            renameat_with(&from.folder, &from.name, &to.folder, &to.name, flags)?;
        }
        None if flags == RenameFlags::EXCHANGE => return Err(Errno::NOENT.into()),
        _ => move_one(turn, &from, moved, &to, flags)?,
    }
    Ok(Reply::Done)
}

fn move_one(
    turn: &Turn,
    from: &Entry,
    moved: &Object,
    to: &Entry,
    flags: RenameFlags,
) -> Result<(), Stop> {
    let kind = moved.status.kind();
    judge_departure(turn, from, moved, to)?;
    let ruling = judge_arrival(turn, to, kind)?;
    match ruling.permit {
        Permit::Plain => {
            renameat_with(&from.folder, &from.name, &to.folder, &to.name, flags)?;
            if let Some(replaced) = &to.object {
                turn.shared.memory.note_removed(&replaced.status);
            }
            if kind != Kind::Folder {
                note_arrival(turn, &ruling, kind, &to.path);
            }
            return Ok(());
        }
        _ if from.path == to.path => return Ok(()),
        Permit::Checked(format) => {
            let file = CheckedFile {
                turn,
                path: &to.path,
                position: &ruling.position,
                format,
            };
            let replaced = to.object.as_ref().map(|replaced| replaced.handle.as_fd());
            file.publish(moved.handle.as_fd(), replaced)?;
        }
        // An object's name is the hash of its content, so the one that is there already serves as well.
        Permit::Pretend => {}
    }
    unlinkat(&from.folder, &from.name, AtFlags::empty())?;
    turn.shared.memory.note_removed(&moved.status);
    Ok(())
}

fn judge_one_way_of_exchange(
    turn: &Turn,
    from: &Entry,
    moved: &Object,
    to: &Entry,
) -> Result<(), Stop> {
    judge_departure(turn, from, moved, to)?;
    let arrival = judge(turn, Change::creating(&to.path, moved.status.kind()))?;
    if arrival.position.role == Role::Ordinary {
        Ok(())
    } else {
        Err(Errno::XDEV.into())
    }
}

fn judge_departure(turn: &Turn, from: &Entry, moved: &Object, to: &Entry) -> Result<(), Stop> {
    if judge_removal(turn, from, moved)? == Permit::Pretend {
        return Err(Errno::XDEV.into());
    }
    if moved.status.kind() == Kind::Folder {
        judge_folder_move(turn, &from.path, moved.status.identity, &to.path)?;
    }
    Ok(())
}

fn judge_arrival(turn: &Turn, to: &Entry, kind: Kind) -> Result<Ruling, Stop> {
    let Some(replaced) = &to.object else {
        return judge_new_entry(turn, &to.path, kind);
    };
    if kind != Kind::File {
        judge(turn, Change::creating(&to.path, kind))?;
    }
    let ruling = judge(
        turn,
        Change::to_existing(&to.path, &replaced.status, Action::Replace),
    )?;
    // Only a file's content can be copied or done without.
    if kind != Kind::File && ruling.permit != Permit::Plain {
        Err(Errno::XDEV.into())
    } else {
        Ok(ruling)
    }
}

/// A folder takes all that is beneath it along, so each of those entries must keep its role and its protection.
fn judge_folder_move(turn: &Turn, from: &Path, identity: Identity, to: &Path) -> Result<(), Stop> {
    if !turn.shared.context.policy.has_git_rules(from) {
        return Ok(());
    }
    if has_shape(from, &RealDisk)? {
        // A whole repository has the same roles under any name, but not among another's own files.
        let arrival = position_of(turn, to, true, &RealDisk)?;
        let fits = matches!(arrival.role, Role::Ordinary | Role::DotGit)
            || arrival.is_place_of_submodule(to);
        let departure = position_of(turn, from, true, &RealDisk)?;
        let is_nested = !matches!(departure.role, Role::Ordinary | Role::DotGit);
        if !fits || is_nested {
            return Err(Errno::XDEV.into());
        }
    } else if !is_plain_folder(turn, from)? || !is_plain_folder(turn, to)? {
        return Err(Errno::XDEV.into());
    }
    if would_give_birth(turn, to)? {
        return Err(Errno::XDEV.into());
    }
    // The agent cannot bring a repository of the user's into the folder, so this long search keeps nobody waiting.
    let memory = &turn.shared.memory;
    if !memory.take_searched(identity) {
        require_no_repository_of_the_users(turn, from)?;
    }
    turn.require_exclusive()
        .inspect_err(|_| memory.note_searched(identity))?;
    require_no_lone_worktree(turn, from)?;
    require_same_protection(turn, from, to)
}

fn require_no_repository_of_the_users(turn: &Turn, moved: &Path) -> Result<(), Stop> {
    for found in WalkDir::new(moved) {
        let found = found?;
        let path = found.path();
        let folder = path.parent().unwrap_or(path);
        let is_marker = found.depth() > 0 && as_marker(found.file_name()).is_some();
        let git_directory = if found.file_type().is_dir() && is_named(found.file_name(), ".git") {
            path
        } else if is_marker && is_git_directory(folder, &RealDisk)? {
            folder
        } else {
            continue;
        };
        if !turn.shared.memory.agent_made_folder(git_directory) {
            return turn.deny(Area::Git, git_directory, USERS_REPOSITORY);
        }
    }
    Ok(())
}

/// A worktree's git directory finds its repository two levels up, so that must be moved with it.
fn require_no_lone_worktree(turn: &Turn, moved: &Path) -> Result<(), Stop> {
    for found in WalkDir::new(moved).max_depth(1) {
        let found = found?;
        let has = |name| RealDisk.has(&found.path().join(name));
        if found.file_type().is_dir() && has("commondir")? && has("HEAD")? {
            return turn.deny(Area::Git, found.path(), APART_FROM_REPOSITORY);
        }
    }
    Ok(())
}

fn require_same_protection(turn: &Turn, from: &Path, to: &Path) -> Result<(), Stop> {
    let protection = &turn.shared.context.policy.protection;
    if protection.patterns.is_empty() && protection.git_files.is_empty() {
        return Ok(());
    }
    for found in WalkDir::new(from) {
        let found = found?;
        let kind = if found.file_type().is_symlink() {
            Kind::Link
        } else {
            Kind::File
        };
        let relative = found
            .path()
            .strip_prefix(from)
            .expect("the walk stays beneath its start");
        require_unprotected(
            turn,
            Change {
                path: found.path(),
                action: Action::Remove,
                kind,
                identity: None,
            },
        )?;
        require_unprotected(turn, Change::creating(&to.join(relative), kind))?;
    }
    Ok(())
}

/// Whether neither the folder at `path` nor anything that lies directly in it would mean something to git.
fn is_plain_folder(turn: &Turn, path: &Path) -> Result<bool, Stop> {
    let role = position_of(turn, path, false, &RealDisk)?.role;
    Ok(role == Role::Ordinary)
}
