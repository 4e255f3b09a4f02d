//! Adding a name to a guarded folder other than by `open` or `rename`, and removing one.

use std::os::fd::AsFd;

use rustix::{
    fs::{Access, AtFlags, CWD, accessat, linkat, mkdirat, mknodat, symlinkat, unlinkat},
    io::Errno,
};

use super::{
    birth::judge_new_entry,
    entry::{Entry, Object, RealDisk, kind_of},
    judge::{Change, Permit, consider, judge, note_arrival, note_if_read_only},
    publish::{CheckedFile, read_content},
    request::{CallersPath, LinkSource, Node},
    turn::{Stop, Turn, or_kernel},
};
use crate::{
    git::guard::{Action, Kind},
    sandbox::linux::mediator::{
        call::Reply,
        lookup::{self, LastLink, handle_path, location},
    },
};

pub fn create(turn: &Turn, path: &CallersPath, node: &Node) -> Result<Reply, Stop> {
    let Some(entry) = turn.find_guarded(path, LastLink::NoFollow)? else {
        if matches!(node, Node::Link { .. }) {
            note_if_read_only(turn, path);
        }
        return Ok(Reply::Continue);
    };
    if entry.object.is_some() {
        return Err(Errno::EXIST.into());
    }
    let kind = match node {
        Node::Folder { .. } => Kind::Folder,
        Node::Link { target } => Kind::of_link(&entry.name, target),
        Node::Other { file_type, .. } => kind_of(*file_type),
    };
    if !kind.is_link() {
        turn.adopt_umask()?;
    }
    // The one kind of checked file that these calls can make is an empty one, which is harmless in every format.
    let ruling = judge_new_entry(turn, &entry.path, kind)?;
    match node {
        Node::Folder { mode } => mkdirat(&entry.folder, &entry.name, *mode)?,
        Node::Link { target } => symlinkat(target, &entry.folder, &entry.name)?,
        // Landlock refuses the supervisor too if the node is a device.
        Node::Other { file_type, mode } => {
            mknodat(&entry.folder, &entry.name, *file_type, *mode, 0)?
        }
    }
    note_arrival(turn, &ruling, kind, &entry.path);
    Ok(Reply::Done)
}

/// Gives the entry back, if it is guarded. Closing its handle is what frees a large file, and needs no turn.
pub fn remove(turn: &Turn, path: &CallersPath, is_folder: bool) -> Result<Option<Entry>, Stop> {
    let Some(entry) = turn.find_guarded(path, LastLink::NoFollow)? else {
        if !is_folder {
            note_if_read_only(turn, path);
        }
        return Ok(None);
    };
    let object = entry.object.as_ref().ok_or(Errno::NOENT)?;
    // Programs try one of the two calls and then the other, and the first must fail as it does outside.
    if is_folder != (object.status.kind() == Kind::Folder) {
        // The kernel asks for the right to change the folder first, unless `unlink` is given a final slash.
        if is_folder || !entry.has_final_slash {
            let change = Access::WRITE_OK | Access::EXEC_OK;
            accessat(&entry.folder, ".", change, AtFlags::empty())?;
        }
        let error = if is_folder {
            Errno::NOTDIR
        } else {
            Errno::ISDIR
        };
        return Err(error.into());
    }
    // Git tries to remove each folder above one that it has emptied. That is no attempt on anything.
    let removal = Change::to_existing(&entry.path, &object.status, Action::Remove);
    if is_folder
        && consider(turn, removal, &RealDisk)?.is_err()
        && entry.path.read_dir()?.next().is_some()
    {
        return Err(Errno::NOTEMPTY.into());
    }
    if judge_removal(turn, &entry, object)? != Permit::Pretend {
        let flags = if is_folder {
            AtFlags::REMOVEDIR
        } else {
            AtFlags::empty()
        };
        unlinkat(&entry.folder, &entry.name, flags)?;
        turn.shared.memory.note_removed(&object.status);
    }
    Ok(Some(entry))
}

pub fn judge_removal(turn: &Turn, entry: &Entry, object: &Object) -> Result<Permit, Stop> {
    let ruling = judge(
        turn,
        Change::to_existing(&entry.path, &object.status, Action::Remove),
    )?;
    if let Permit::Checked(format) = ruling.permit {
        let file = CheckedFile {
            turn,
            path: &entry.path,
            position: &ruling.position,
            format,
        };
        file.approve(&read_content(object.handle.as_fd(), format)?, b"")?;
    }
    if ruling.permit != Permit::Pretend {
        turn.shared.memory.pointers.release(&entry.path)?;
    }
    Ok(ruling.permit)
}

/// Where a hard link may not be made, the error is EXDEV, on which programs copy the file instead.
pub fn link(turn: &Turn, source: &LinkSource, to: &CallersPath) -> Result<Reply, Stop> {
    let looked_up = match source {
        LinkSource::Descriptor(number) => lookup::open_descriptor(turn.caller, *number),
        LinkSource::Path(path, last_link) => {
            lookup::resolve(turn.caller, path.start, &path.path, *last_link)
        }
    };
    let Some(handle) = or_kernel(looked_up)? else {
        return Ok(Reply::Continue);
    };
    let Some(to) = turn.find(to, LastLink::NoFollow)? else {
        return Ok(Reply::Continue);
    };
    let from = location(handle.as_fd())?;
    let from_folder = turn.shared.context.policy.guarded_folder(&from);
    let to_folder = turn.guarded_folder(&to.path);
    if from_folder.is_none() && to_folder.is_none() {
        return Ok(Reply::Continue);
    }
    if to.object.is_some() {
        return Err(Errno::EXIST.into());
    }
    let object = Object::new(handle)?;
    let kind = object.status.kind();
    let alias = Change::to_existing(&from, &object.status, Action::Alias);
    // A file that has no name yet is the agent's, wherever it was made.
    let may_alias = object.status.links == 0
        || consider(turn, alias, &RealDisk)?.is_ok_and(|ruling| ruling.permit == Permit::Plain);
    if from_folder != to_folder || !may_alias {
        return Err(Errno::XDEV.into());
    }
    let ruling = judge_new_entry(turn, &to.path, kind)?;
    if ruling.permit != Permit::Plain {
        return Err(Errno::XDEV.into());
    }
    linkat(
        CWD,
        handle_path(object.handle.as_fd()),
        &to.folder,
        &to.name,
        AtFlags::SYMLINK_FOLLOW,
    )?;
    note_arrival(turn, &ruling, kind, &to.path);
    Ok(Reply::Done)
}
