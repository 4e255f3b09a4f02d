//! Checked files that the agent writes in place, as git does with `.git` files and an editor with a rebase's list.
//!
//! The agent gets a descriptor of a draft, which has no name. Once it has closed that, the draft is checked and
//! copied into the real file. So no unchecked byte is ever there. Two things hide the delay from the agent: each
//! supervised call first settles the drafts that are closed, and a lease makes readers of the real file wait.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::{
        fd::{AsFd, OwnedFd},
        unix::fs::FileExt,
    },
    sync::{Arc, Mutex},
};

use rustix::{
    fs::{FlockOperation, Mode, OFlags, fchmod, flock, open},
    io::{Errno, retry_on_intr},
};

use super::{
    entry::{RealDisk, Status},
    judge::position_of,
    publish::{CheckedFile, read_whole},
    turn::{Shared, Stop, Turn},
};
use crate::{
    git::guard::{Format, Role, harmless_part},
    notice::Area,
    sandbox::linux::mediator::{
        caller::Caller,
        lookup::{handle_path, location},
    },
    sys,
};

/// Each open draft holds a thread.
const MAX_OPEN: usize = 64;

pub struct Draft {
    writer: Caller,
    /// The supervisor's own descriptor of the draft.
    text: File,
    real: File,
    format: Format,
    is_new: bool,
    first_mode: Mode,
}

#[derive(Default)]
pub struct Drafts(Mutex<Vec<Arc<Draft>>>);

impl Drafts {
    /// Gives the agent's descriptor too. `real` is open for reading and writing, and `flags` are the agent's.
    pub fn begin(
        &self,
        turn: &Turn,
        real: File,
        format: Format,
        is_new: bool,
        flags: OFlags,
    ) -> io::Result<(Arc<Draft>, OwnedFd)> {
        let mut open_drafts = self.0.lock().expect("no holder panics");
        if open_drafts.len() == MAX_OPEN {
            return Err(Errno::MFILE.into());
        }
        let mut text = tempfile::tempfile_in(&turn.shared.context.policy.layout.handed_in)?;
        if !flags.contains(OFlags::TRUNC) {
            text.write_all(&read_whole(&real, format)?)?;
        }
        fchmod(&text, Mode::RUSR | Mode::WUSR)?;
        let agents = open(
            handle_path(text.as_fd()),
            flags & (OFlags::ACCMODE | OFlags::APPEND),
            Mode::empty(),
        )?;
        // The kernel releases this lock when the last copy of the agent's descriptor is closed.
        flock(&agents, FlockOperation::LockExclusive)?;
        let first_mode = Status::of(real.as_fd())?.mode;
        fchmod(&text, first_mode)?;
        // Without a lease, a reader that is very quick sees the old content.
        let _ = sys::linux::hold_up_opens(real.as_fd());

        let draft = Arc::new(Draft {
            writer: turn.caller.clone(),
            text,
            real,
            format,
            is_new,
            first_mode,
        });
        open_drafts.push(draft.clone());
        Ok((draft, agents))
    }

    /// Waits until the agent has closed `draft`, and settles it.
    pub fn await_close(&self, shared: &Shared, draft: Arc<Draft>) {
        let _ = retry_on_intr(|| flock(&draft.text, FlockOperation::LockExclusive));
        drop(draft);
        self.settle_closed(shared);
    }

    pub fn settle_closed(&self, shared: &Shared) {
        while let Some(draft) = self.find_closed() {
            // A denial has been reported, and there is no call left to fail.
            let _ = shared.take_exclusive_turn(&draft.writer, |turn| {
                let is_still_open = self.take(&draft);
                if is_still_open {
                    draft.settle(turn)
                } else {
                    Ok(())
                }
            });
        }
    }

    fn find_closed(&self) -> Option<Arc<Draft>> {
        let open_drafts = self.0.lock().expect("no holder panics");
        let is_closed = |draft: &&Arc<Draft>| {
            flock(&draft.text, FlockOperation::NonBlockingLockExclusive).is_ok()
        };
        open_drafts.iter().find(is_closed).cloned()
    }

    /// Takes `draft` off the list, and tells whether it was on it.
    fn take(&self, draft: &Arc<Draft>) -> bool {
        let mut open_drafts = self.0.lock().expect("no holder panics");
        let before = open_drafts.len();
        open_drafts.retain(|other| !Arc::ptr_eq(other, draft));
        open_drafts.len() < before
    }
}

impl Draft {
    fn settle(&self, turn: &Turn) -> Result<(), Stop> {
        if Status::of(self.real.as_fd())?.links == 0 {
            return Ok(());
        }
        // The file may have been moved meanwhile, so its role is that of where it is now.
        let path = location(self.real.as_fd())?;
        let position = position_of(turn, &path, false, &RealDisk)?;
        let format = match position.role {
            Role::Checked(format) => format,
            Role::DotGit => Format::GitFile,
            _ => self.format,
        };
        let file = CheckedFile {
            turn,
            path: &path,
            position: &position,
            format,
        };
        let outcome = self.copy_into(&file);
        if outcome.is_err() && self.is_new {
            fs::remove_file(&path)?;
        }
        match outcome {
            Err(Stop::Failed(cause)) if cause.kind() != io::ErrorKind::PermissionDenied => turn
                .deny(
                    Area::Git,
                    &path,
                    &format!("what the agent wrote there could not be saved: {cause}"),
                ),
            outcome => outcome,
        }
    }

    fn copy_into(&self, file: &CheckedFile) -> Result<(), Stop> {
        let old = read_whole(&self.real, file.format)?;
        let new = read_whole(&self.text, file.format)?;
        let approved = match file.approve(&old, &new) {
            // The agent has no error to go by, and may have moved a repository here with `mv`.
            Err(_) if self.is_new && file.format == Format::Config => {
                file.approve(&old, &harmless_part(&new))?
            }
            approved => approved?,
        };
        if let Err(cause) = file.fill(&self.real, approved) {
            // The old text needs no room that it did not have.
            self.real.write_all_at(&old, 0)?;
            self.real.set_len(old.len() as u64)?;
            return Err(cause.into());
        }
        let mode = Status::of(self.text.as_fd())?.mode;
        if self.is_new && mode != self.first_mode {
            fchmod(&self.real, mode)?;
        }
        Ok(())
    }
}
