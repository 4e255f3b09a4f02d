//! Updates that are held back, since agents send a new session's first updates before the result that tells its id.

use std::mem;

use super::{sessions::Sessions, subagents::Announcement};

const MAX_EARLY_BYTES: usize = 1 << 20;

struct Update {
    session: String,
    line: String,
    announcement: Option<Announcement>,
}

#[derive(Default)]
pub struct EarlyUpdates {
    held: Vec<Update>,
    bytes: usize,
}

impl EarlyUpdates {
    pub fn has_room_for(&self, line: &str) -> bool {
        self.bytes + line.len() <= MAX_EARLY_BYTES
    }

    pub fn hold(&mut self, session: &str, line: &str, announcement: Option<Announcement>) {
        self.bytes += line.len();
        self.held.push(Update {
            session: session.to_owned(),
            line: line.to_owned(),
            announcement,
        });
    }

    /// Takes the lines of the updates whose sessions are owned now. Also gives how many of those were refused.
    pub fn release(&mut self, sessions: &mut Sessions) -> (String, usize) {
        let mut lines = String::new();
        let mut refused = 0;
        // They are taken in order, since one may announce the session of the next.
        for update in mem::take(&mut self.held) {
            if !sessions.owns(&update.session) {
                self.held.push(update);
                continue;
            }
            self.bytes -= update.line.len();
            match sessions.admit(&update.session, update.announcement) {
                Ok(changed) => lines += &changed.unwrap_or(update.line),
                Err(_) => refused += 1,
            }
        }
        (lines, refused)
    }

    /// Gives the number of updates that were dropped.
    pub fn drop_all(&mut self) -> usize {
        mem::take(self).held.len()
    }
}
