//! Opening a file in a guarded folder for writing, or creating it.

use std::{
    fs::File,
    io,
    os::fd::{AsFd, OwnedFd},
    sync::Arc,
    thread,
    time::Duration,
};

use rustix::{
    fs::{AtFlags, FileType, Mode, OFlags, fcntl_setfl, openat, unlinkat},
    io::Errno,
};

use super::{
    birth::judge_new_entry,
    drafts::{Draft, Drafts},
    entry::{Entry, Object},
    judge::{Change, Permit, judge, note_arrival, note_if_read_only, require_unprotected},
    request::CallersPath,
    turn::{Shared, Stop, Turn, or_kernel},
};
use crate::{
    git::guard::{Action, IN_PLACE, Kind, Role},
    notice::Area,
    sandbox::linux::{
        mediator::{
            call::{Call, Reply},
            lookup::{self, LastLink, handle_path, location},
            reply::ERESTARTSYS,
        },
        processes::has_signal_to_handle,
    },
    sys::linux::can_answer_with_descriptor,
};

const LONGEST_FIFO_PAUSE: Duration = Duration::from_millis(5);

/// What a turn has decided. Whatever may be slow is left until the turn is over.
enum Opening {
    NotGuarded,
    Created(OwnedFd),
    Existing(Object),
    Draft {
        draft: Arc<Draft>,
        agents: OwnedFd,
    },
    /// The entry appeared between the look-up and the creation.
    Overtaken,
}

pub fn open(
    shared: &Shared,
    drafts: &Drafts,
    call: &Call,
    path: &CallersPath,
    flags: OFlags,
    mode: Mode,
) -> io::Result<Reply> {
    let close_on_exec = flags.contains(OFlags::CLOEXEC);
    let decide = |turn: &Turn| decide(turn, drafts, path, flags, mode);
    loop {
        let descriptor = match shared.take_turn(&call.caller, decide)? {
            Opening::NotGuarded => return Ok(Reply::Continue),
            Opening::Overtaken => continue,
            Opening::Created(file)
                if can_answer_with_descriptor() && is_plain_output(flags, mode) =>
            {
                return shared.handovers.answer_with(call, file, close_on_exec);
            }
            Opening::Created(file) => file,
            Opening::Existing(object) => reopen(call, &object, flags)?,
            Opening::Draft { draft, agents } => {
                call.answer(Ok(Reply::Descriptor {
                    descriptor: agents,
                    close_on_exec,
                }));
                drafts.await_close(shared, draft);
                return Ok(Reply::Elsewhere);
            }
        };
        return Ok(Reply::Descriptor {
            descriptor,
            close_on_exec,
        });
    }
}

/// Whether a new file is only for writing, and no program. Databases and most lock files are opened for reading too.
fn is_plain_output(flags: OFlags, mode: Mode) -> bool {
    flags & OFlags::ACCMODE == OFlags::WRONLY
        && !mode.intersects(Mode::XUSR | Mode::XGRP | Mode::XOTH)
}

fn decide(
    turn: &Turn,
    drafts: &Drafts,
    path: &CallersPath,
    flags: OFlags,
    mode: Mode,
) -> Result<Opening, Stop> {
    let writes = flags.intersects(OFlags::ACCMODE | OFlags::TRUNC);
    let creates = flags.contains(OFlags::CREATE);
    if flags.contains(OFlags::PATH) || !(writes || creates) {
        return Ok(Opening::NotGuarded);
    }
    if flags.contains(OFlags::TMPFILE) {
        return create_unnamed(turn, path, flags, mode);
    }
    // A folder cannot be opened for writing, and the kernel knows best which error that is.
    if flags.contains(OFlags::DIRECTORY) {
        return Ok(Opening::NotGuarded);
    }
    let must_be_new = creates && flags.contains(OFlags::EXCL);
    let last_link = if must_be_new || flags.contains(OFlags::NOFOLLOW) {
        LastLink::NoFollow
    } else {
        LastLink::Follow
    };
    let Some(entry) = turn.find_guarded(path, last_link)? else {
        if must_be_new {
            note_if_read_only(turn, path);
        }
        return Ok(Opening::NotGuarded);
    };
    if entry.has_final_slash {
        return Ok(Opening::NotGuarded);
    }
    match entry.object {
        None if creates => create(turn, drafts, &entry, flags, mode),
        None => Err(Errno::NOENT.into()),
        Some(_) if must_be_new => Err(Errno::EXIST.into()),
        Some(object) if object.status.kind() == Kind::Link => Err(Errno::LOOP.into()),
        Some(object) if object.status.kind() == Kind::Folder => Err(Errno::ISDIR.into()),
        Some(object) if !writes && object.status.kind() == Kind::File => {
            Ok(Opening::Existing(object))
        }
        Some(_) if !writes => Ok(Opening::NotGuarded),
        Some(object) => {
            let ruling = judge(
                turn,
                Change::to_existing(&entry.path, &object.status, Action::Write),
            )?;
            let Permit::Checked(format) = ruling.permit else {
                return Ok(Opening::Existing(object));
            };
            let real = rustix::fs::open(
                handle_path(object.handle.as_fd()),
                OFlags::RDWR | OFlags::NONBLOCK,
                Mode::empty(),
            )?;
            let (draft, agents) = drafts.begin(turn, File::from(real), format, false, flags)?;
            Ok(Opening::Draft { draft, agents })
        }
    }
}

fn create(
    turn: &Turn,
    drafts: &Drafts,
    entry: &Entry,
    flags: OFlags,
    mode: Mode,
) -> Result<Opening, Stop> {
    turn.adopt_umask()?;
    let ruling = judge_new_entry(turn, &entry.path, Kind::File)?;
    let is_drafted = ruling.permit != Permit::Plain;
    // A draft's denial comes too late for an error, so only the agent's own repositories take configuration this way.
    if let (Role::Checked(format), Some(directory)) =
        (ruling.position.role, &ruling.position.git_directory)
        && format.is_configuration()
        && !turn.shared.memory.agent_made_folder(directory)
    {
        return turn.deny(Area::Git, &entry.path, IN_PLACE);
    }
    let own_flags = if is_drafted {
        OFlags::RDWR | OFlags::CREATE
    } else {
        flags
    };
    let file = match openat(&entry.folder, &entry.name, own_flags | OFlags::EXCL, mode) {
        Err(Errno::EXIST) => return Ok(Opening::Overtaken),
        created => created?,
    };
    note_arrival(turn, &ruling, Kind::File, &entry.path);
    let Permit::Checked(format) = ruling.permit else {
        return Ok(Opening::Created(file));
    };
    match drafts.begin(turn, File::from(file), format, true, flags) {
        Ok((draft, agents)) => Ok(Opening::Draft { draft, agents }),
        Err(cause) => {
            unlinkat(&entry.folder, &entry.name, AtFlags::empty())?;
            Err(cause.into())
        }
    }
}

/// `O_TMPFILE`. The file is judged when it is given a name.
fn create_unnamed(
    turn: &Turn,
    path: &CallersPath,
    flags: OFlags,
    mode: Mode,
) -> Result<Opening, Stop> {
    let looked_up = lookup::resolve(turn.caller, path.start, &path.path, LastLink::Follow);
    let Some(folder) = or_kernel(looked_up)? else {
        return Ok(Opening::NotGuarded);
    };
    let path = location(folder.as_fd())?;
    if turn.shared.context.policy.guarded_folder(&path).is_none() {
        return Ok(Opening::NotGuarded);
    }
    require_unprotected(turn, Change::creating(&path, Kind::Folder))?;
    turn.adopt_umask()?;
    Ok(Opening::Created(openat(folder, ".", flags, mode)?))
}

/// Opens the very file that was judged.
fn reopen(call: &Call, object: &Object, flags: OFlags) -> io::Result<OwnedFd> {
    let flags = flags.difference(OFlags::CREATE | OFlags::EXCL | OFlags::NOFOLLOW) | OFlags::NOCTTY;
    let open = |flags| rustix::fs::open(handle_path(object.handle.as_fd()), flags, Mode::empty());
    let waits_for_reader = object.status.file_type == FileType::Fifo
        && flags & (OFlags::ACCMODE | OFlags::NONBLOCK) == OFlags::WRONLY;
    if !waits_for_reader {
        return Ok(open(flags)?);
    }
    // A blocking open would outlive a caller that is killed, and keep a signal from one that is not.
    let mut pause = Duration::from_micros(50);
    loop {
        match open(flags | OFlags::NONBLOCK) {
            Err(Errno::NXIO) => thread::sleep(pause),
            opened => {
                let fifo = opened?;
                fcntl_setfl(&fifo, flags)?;
                return Ok(fifo);
            }
        }
        pause = LONGEST_FIFO_PAUSE.min(pause * 2);
        let has_signal = has_signal_to_handle(call.caller.thread);
        // This check is the last before the next try: an open for a caller that has gone would end a reader's input.
        if !call.is_waiting() {
            return Err(Errno::INTR.into());
        }
        if has_signal {
            return Err(io::Error::from_raw_os_error(ERESTARTSYS));
        }
    }
}
