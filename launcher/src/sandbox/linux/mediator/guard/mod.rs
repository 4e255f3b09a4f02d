//! The workspace guard.
//!
//! The agent's Landlock domain can only read the guarded folders, and the supervisor's can write them. So seccomp
//! passes on every call that may create, open for writing, link, rename or remove. The guard finds the folder that the
//! call names, decides on that handle and the last name, and makes the change itself. It lets a call for any other
//! place continue, which is safe whatever the agent has changed since, because Landlock refuses the bad case.
//!
//! The rules are in `git/guard/`. The user's own changes never pass through here.

mod birth;
mod checkouts;
mod commits;
mod drafts;
mod entry;
mod judge;
mod lfs_hook;
mod memory;
mod names;
mod open;
mod pointers;
mod publish;
mod rename;
mod request;
mod turn;

use std::{
    io,
    os::fd::{BorrowedFd, OwnedFd},
    path::Path,
};

use libc::AT_FDCWD;
use rustix::{fs::Mode, io::Errno};

use super::{
    call::{Call, Reply},
    context::Context,
    lookup::{self, LastLink, location},
};
use crate::git::guard::{Action, Kind, Role};
use drafts::Drafts;
use entry::{Entry, RealDisk, Status};
use judge::{Change, Permit};
use request::Request;
use turn::Shared;

pub struct Guard<'a> {
    shared: Shared<'a>,
    drafts: Drafts,
}

/// A change to a file that leaves its name as it is.
#[derive(Clone, Copy)]
pub enum Alteration {
    Mode(Mode),
    /// Its group, or an extended attribute. An access control list is one of those.
    Access,
    Size,
    Times,
}

impl<'a> Guard<'a> {
    pub fn new(context: Context<'a>) -> Self {
        Self {
            shared: Shared::new(context),
            drafts: Drafts::default(),
        }
    }

    /// Makes what the agent has written and closed visible. It comes before each call.
    pub fn settle_drafts(&self) {
        self.drafts.settle_closed(&self.shared);
    }

    /// The agent's whole tree must be dead.
    pub fn finish(&self) {
        self.settle_drafts();
        self.shared.memory.remove_locks();
    }

    /// Returns once the supervisor has closed its copy of each new file that the agent has got.
    pub fn await_handovers(&self) {
        self.shared.handovers.wait();
    }

    /// Carries out a call that changes a guarded folder's entries. Gives [`Reply::Continue`] for any other place.
    pub fn mediate(&self, call: &Call) -> io::Result<Reply> {
        let shared = &self.shared;
        if shared.context.policy.guarded.is_empty() {
            return Ok(Reply::Continue);
        }
        let Ok(request) = request::copy(call) else {
            return Ok(Reply::Continue);
        };
        match request {
            Request::Open { path, flags, mode } => {
                open::open(shared, &self.drafts, call, &path, flags, mode)
            }
            Request::Create { path, node } => {
                shared.take_turn(&call.caller, |turn| names::create(turn, &path, &node))
            }
            Request::Link { source, to } => {
                shared.take_turn(&call.caller, |turn| names::link(turn, &source, &to))
            }
            Request::Rename { from, to, flags } => {
                shared.take_turn(&call.caller, |turn| rename::rename(turn, &from, &to, flags))
            }
            Request::Remove { path, is_folder } => {
                let removed =
                    shared.take_turn(&call.caller, |turn| names::remove(turn, &path, is_folder))?;
                Ok(if removed.is_some() {
                    Reply::Done
                } else {
                    Reply::Continue
                })
            }
        }
    }

    /// Denies an alteration of a guarded file that the rules do not allow.
    ///
    /// The caller may make it after the turn. No file that is allowed now can come to be a hook or a checked file.
    pub fn judge_alteration(
        &self,
        call: &Call,
        object: BorrowedFd,
        alteration: Alteration,
    ) -> io::Result<()> {
        self.shared.take_turn(&call.caller, |turn| {
            let path = location(object)?;
            let status = Status::of(object)?;
            if turn.guarded_folder(&path).is_none() || status.links == 0 {
                return Ok(());
            }
            let change = |action| Change::to_existing(&path, &status, action);
            let action = match alteration {
                // Git touches the objects that it finds already there.
                Alteration::Times => {
                    return judge::require_unprotected(turn, change(Action::Write));
                }
                Alteration::Mode(mode) if mode == status.mode => return Ok(()),
                // `git init` flips this bit of its configuration to learn whether modes work.
                Alteration::Mode(mode)
                    if mode ^ status.mode == Mode::XUSR
                        && matches!(
                            judge::position_of(turn, &path, false, &RealDisk)?.role,
                            Role::Checked(_)
                        ) =>
                {
                    return judge::require_unprotected(turn, change(Action::ChangeAccess));
                }
                Alteration::Mode(_) | Alteration::Access => Action::ChangeAccess,
                Alteration::Size => Action::Write,
            };
            match judge::judge(turn, change(action))?.permit {
                Permit::Plain => Ok(()),
                Permit::Checked(_) | Permit::Pretend => Err(Errno::ACCESS.into()),
            }
        })
    }

    /// Judges a socket's file at `path`, and has `bind` create it in the folder that was judged.
    ///
    /// `bind` runs with the caller's umask and with no other change under way. Nothing else may set the supervisor's
    /// umask, or depend on its working directory.
    pub fn create_socket_file(
        &self,
        call: &Call,
        path: &Path,
        bind: impl FnOnce(&OwnedFd) -> io::Result<OwnedFd>,
    ) -> io::Result<OwnedFd> {
        self.shared.take_exclusive_turn(&call.caller, |turn| {
            let found = lookup::find(&call.caller, AT_FDCWD, path, LastLink::NoFollow)?;
            let entry = Entry::new(found)?
                .filter(|entry| entry.object.is_none())
                .ok_or(Errno::ADDRINUSE)?;
            if turn.guarded_folder(&entry.path).is_some() {
                birth::judge_new_entry(turn, &entry.path, Kind::Special)?;
            }
            turn.adopt_umask()?;
            Ok(bind(&entry.folder)?)
        })
    }
}
