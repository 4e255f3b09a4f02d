//! A session that several launches use at once, as two editor windows on one project do.
//!
//! The launcher must not write into a home while an agent runs in it, since that agent could swap a folder for a
//! link. So the first launch locks the session as any launch does, writes the home, and only then shares its locks.
//! Later launches write nothing. They join only if they would have written the same.

use std::{
    fs::{self, File},
    io, thread,
    time::Instant,
};

use acpack_format::{Digest, session::Record};
use rustix::fs::{FlockOperation, flock};

use super::session::{
    CLEAN_UP_LIMIT, CONTENTS, LAUNCHER_LOCK, RETRY_INTERVAL, Session, SessionLock,
    differs_only_in_pack,
};
use crate::refusal::{Code, OrRefuse, Refusal};

/// How a launch has the private home.
pub enum Tenancy {
    Alone,
    /// Others may join once [`Tenancy::share`] has been called.
    First {
        session: Session,
        lock: SessionLock,
        contents: Digest,
    },
    Joined,
}

impl Tenancy {
    pub fn may_write_home(&self) -> bool {
        !matches!(self, Self::Joined)
    }

    /// Says that the launcher has finished writing into the home.
    pub fn share(self) -> Result<(), Refusal> {
        let Self::First {
            session,
            lock,
            contents,
        } = self
        else {
            return Ok(());
        };
        fs::write(session.folder().join(CONTENTS), contents.to_string())
            .and_then(|()| lock_shared(&lock.folder))
            .and_then(|()| lock_shared(&lock.launcher))
            .or_refuse(
                Code::ScratchUnusable,
                format_args!("share the session {}", session.id),
            )
    }
}

/// Locks a session that exists. `contents` is the digest of what this launch would write into the home.
pub fn open(
    session: Session,
    wanted: &Record,
    contents: Digest,
) -> Result<(SessionLock, Tenancy), Refusal> {
    let id = session.id.clone();
    let step = format!("lock the session {id}");
    // A launch that is starting has yet to share the session, and one that an editor restarts has yet to end.
    let deadline = Instant::now() + CLEAN_UP_LIMIT;
    while Instant::now() < deadline {
        if let Some(lock) = session.try_lock().or_refuse(Code::ScratchUnusable, &step)? {
            follow_pack(&session, wanted)?;
            let copy = duplicate(&lock).or_refuse(Code::ScratchUnusable, &step)?;
            return Ok((
                copy,
                Tenancy::First {
                    session,
                    lock,
                    contents,
                },
            ));
        }
        if let Ok(Some(lock)) = try_join(&session, wanted, contents) {
            return Ok((lock, Tenancy::Joined));
        }
        thread::sleep(RETRY_INTERVAL);
    }
    Err(Code::SessionInUse.because(format_args!(
        "the history of this workspace, the session {id}, is in use by a launch with another pack, or other \
         folders, guard, hosts, instructions or skills; end that launch, use its options, or drop --keep-history"
    )))
}

/// The history outlasts an upgrade of the agent, as it would without a sandbox.
fn follow_pack(session: &Session, wanted: &Record) -> Result<(), Refusal> {
    if let Some(record) = session.record()
        && record.format == wanted.format
        && record.address != wanted.address
        && differs_only_in_pack(&record, wanted)
    {
        session.replace_record(wanted).or_refuse(
            Code::ScratchUnusable,
            format_args!("rebind the session {}", session.id),
        )?;
    }
    session.check_record(wanted)
}

fn try_join(
    session: &Session,
    wanted: &Record,
    contents: Digest,
) -> io::Result<Option<SessionLock>> {
    let folder = session.folder();
    let launcher = File::open(folder.join(LAUNCHER_LOCK))?;
    lock_shared(&launcher)?;
    let lock = SessionLock {
        folder: File::open(&folder)?,
        launcher,
    };
    lock_shared(&lock.folder)?;
    let written = fs::read_to_string(folder.join(CONTENTS))?;
    let is_alike = written == contents.to_string() && session.record().as_ref() == Some(wanted);
    Ok(is_alike.then_some(lock))
}

/// Takes a shared lock, or turns this file's exclusive lock into one. It does not wait.
fn lock_shared(file: &File) -> io::Result<()> {
    Ok(flock(file, FlockOperation::NonBlockingLockShared)?)
}

fn duplicate(lock: &SessionLock) -> io::Result<SessionLock> {
    Ok(SessionLock {
        folder: lock.folder.try_clone()?,
        launcher: lock.launcher.try_clone()?,
    })
}
