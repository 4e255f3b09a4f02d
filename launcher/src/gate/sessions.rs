//! The sessions that a connection owns: those that the client opened, and their subagents.

use std::{collections::BTreeMap, path::PathBuf};

use super::{
    fault::Fault,
    subagents::{Announcement, Subagents},
};

const MAX_SESSIONS: usize = 4096;

#[derive(Default)]
pub struct Sessions {
    /// The sessions that the client opened, with their folders.
    open: BTreeMap<String, PathBuf>,
    subagents: Subagents,
}

impl Sessions {
    /// Checks that one more session may be opened. `awaited` is the number of those that are being created.
    pub fn check_room(&self, awaited: usize) -> Result<(), Fault> {
        if self.open.len() + awaited >= MAX_SESSIONS {
            return Err(Fault::invalid_request(format_args!(
                "{MAX_SESSIONS} sessions are open; close some"
            )));
        }
        Ok(())
    }

    pub fn open(&mut self, session: String, cwd: PathBuf) {
        self.open.insert(session, cwd);
    }

    pub fn close(&mut self, session: &str) {
        self.open.remove(session);
        self.subagents.forget_those_of(session);
    }

    pub fn is_open(&self, session: &str) -> bool {
        self.open.contains_key(session)
    }

    pub fn open_ids(&self) -> impl Iterator<Item = &String> {
        self.open.keys()
    }

    /// Whether `session` is open, or descends from one that is.
    pub fn owns(&self, session: &str) -> bool {
        self.is_open(session) || self.subagents.root_of(session).is_some()
    }

    /// The folder of `session`. It is a fault if the session is not open on this connection.
    pub fn folder(&self, session: &str) -> Result<&PathBuf, Fault> {
        self.open.get(session).ok_or_else(|| {
            Fault::invalid_params(format_args!(
                "session {session:?} is not open on this connection; create or load it"
            ))
        })
    }

    /// As [`Self::folder`], but a subagent stands for the open session that it descends from.
    pub fn root_folder(&self, session: &str) -> Result<&PathBuf, Fault> {
        self.folder(self.subagents.root_of(session).unwrap_or(session))
    }

    /// Checks that a message of the agent is for an owned session, and takes on the child that it announces. Gives
    /// the line to pass instead, if the message must change.
    pub fn admit(
        &mut self,
        session: &str,
        announcement: Option<Announcement>,
    ) -> Result<Option<String>, Fault> {
        let cwd = self.root_folder(session)?;
        let Some(announcement) = announcement else {
            return Ok(None);
        };
        let cwd = cwd.clone();
        let is_open = self.is_open(&announcement.child);
        self.subagents
            .adopt(session, &announcement.child, is_open)?;
        Ok(announcement.confined_to(&cwd))
    }
}
