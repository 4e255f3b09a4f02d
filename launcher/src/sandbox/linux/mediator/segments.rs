//! System V shared memory, in a mode that has no IPC namespace.
//!
//! The host has one space of keys and ids. So the supervisor keeps the agent's keys to itself, makes each segment
//! without one, and lets calls go on only for the ids that it made. It attaches each segment and marks it as removed at
//! once. Linux still lets such a segment be attached, and frees it with the last process, however the launch ends.

use std::{collections::HashMap, io, sync::Mutex};

use libc::{IPC_CREAT, IPC_EXCL, IPC_PRIVATE, IPC_RMID, IPC_STAT, SHM_LOCK, SHM_UNLOCK, c_int};
use rustix::io::Errno;

use super::{
    call::{Call, Reply},
    sockets::lock,
};
use crate::sys::segment::Segment;

/// The host's users share 4,096 by default.
const MAX_SEGMENTS: usize = 256;

struct Entry {
    segment: Segment,
    key: c_int,
    size: u64,
    /// The agent has removed it, and it lasts until its processes have detached.
    is_removed: bool,
}

/// By id. The arguments that choose a segment are registers, so the agent cannot change them after the check.
#[derive(Default)]
pub struct Segments(Mutex<HashMap<c_int, Entry>>);

impl Segments {
    pub fn get(&self, call: &Call) -> io::Result<Reply> {
        let key = call.int(0);
        let size = call.argument(1);
        let flags = call.int(2);
        let mut entries = lock(&self.0);
        free_unused(&mut entries);
        if key != IPC_PRIVATE {
            if let Some((&id, entry)) = entries.iter().find(|(_, entry)| entry.key == key) {
                if flags & IPC_CREAT != 0 && flags & IPC_EXCL != 0 {
                    return Err(Errno::EXIST.into());
                }
                if size > entry.size {
                    return Err(Errno::INVAL.into());
                }
                return Ok(Reply::Value(id.into()));
            }
            if flags & IPC_CREAT == 0 {
                return Err(Errno::NOENT.into());
            }
        }
        if entries.len() >= MAX_SEGMENTS {
            return Err(Errno::NOSPC.into());
        }
        let segment = Segment::create(size)?;
        let id = segment.id();
        let entry = Entry {
            segment,
            key,
            size,
            is_removed: false,
        };
        entries.insert(id, entry);
        Ok(Reply::Value(id.into()))
    }

    pub fn attach(&self, call: &Call) -> io::Result<Reply> {
        let mut entries = lock(&self.0);
        free_unused(&mut entries);
        if entries.contains_key(&call.int(0)) {
            Ok(Reply::Continue)
        } else {
            Err(Errno::INVAL.into())
        }
    }

    pub fn control(&self, call: &Call) -> io::Result<Reply> {
        let mut entries = lock(&self.0);
        free_unused(&mut entries);
        let entry = entries.get_mut(&call.int(0)).ok_or(Errno::INVAL)?;
        match call.int(1) {
            IPC_STAT => call.write(2, &entry.segment.status_as(entry.key, entry.is_removed)?)?,
            IPC_RMID => {
                entry.key = IPC_PRIVATE;
                entry.is_removed = true;
                free_unused(&mut entries);
            }
            SHM_LOCK | SHM_UNLOCK => return Ok(Reply::Continue),
            // The others open a segment to other users, or take the id for a place in the host's table.
            _ => return Err(Errno::PERM.into()),
        }
        Ok(Reply::Done)
    }
}

fn free_unused(entries: &mut HashMap<c_int, Entry>) {
    entries.retain(|_, entry| !entry.is_removed || entry.segment.is_attached_elsewhere());
}
