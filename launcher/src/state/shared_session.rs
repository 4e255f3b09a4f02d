//! A session that several launches use at once, as two editor windows on one project do.
//!
//! The launcher must not write into a home while an agent runs in it, since that agent could swap a folder for a
//! link. So the first launch locks the session as any launch does, writes the home, and only then shares its locks.
//! Later launches join only if they would have written the same, and write nothing but edited instructions.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Write},
    process, thread,
    time::Instant,
};

use acpack_format::{Digest, session::Record};
use rustix::{
    fs::{FlockOperation, flock},
    process::{Pid, test_kill_process},
};

use super::session::{
    CLEAN_UP_LIMIT, CONTENTS, LAUNCHER_LOCK, RETRY_INTERVAL, Session, SessionLock,
    differs_only_in_pack,
};
use crate::refusal::{Code, OrRefuse, Refusal};

/// The process id of each launcher that has shared the session since it was last idle, one to a line.
const LAUNCHERS: &str = "launchers";

/// A digest of each part of what a launch writes into the home, under the name that a refusal gives it.
pub type Contents = BTreeMap<String, Digest>;

/// How a launch has the private home.
pub enum Tenancy {
    Alone,
    /// Others may join once [`Tenancy::share`] has been called.
    First {
        session: Session,
        lock: SessionLock,
        contents: Contents,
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
        let folder = session.folder();
        fs::write(
            folder.join(CONTENTS),
            serde_json::json!(contents).to_string(),
        )
        .and_then(|()| fs::write(folder.join(LAUNCHERS), format!("{}\n", process::id())))
        .and_then(|()| lock_shared(&lock.folder))
        .and_then(|()| lock_shared(&lock.launcher))
        .or_refuse(
            Code::ScratchUnusable,
            format_args!("share the session {}", session.id),
        )
    }
}

/// Locks a session that exists. `contents` is what this launch would write into the home.
pub fn open(
    session: Session,
    wanted: &Record,
    contents: Contents,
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
        if let Ok(Some(lock)) = try_join(&session, wanted, &contents) {
            return Ok((lock, Tenancy::Joined));
        }
        thread::sleep(RETRY_INTERVAL);
    }
    Err(in_use(&session, wanted, &contents))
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
    contents: &Contents,
) -> io::Result<Option<SessionLock>> {
    let folder = session.folder();
    let launcher = File::open(folder.join(LAUNCHER_LOCK))?;
    lock_shared(&launcher)?;
    let lock = SessionLock {
        folder: File::open(&folder)?,
        launcher,
    };
    lock_shared(&lock.folder)?;
    if !differences(session, wanted, contents)?.is_empty() {
        return Ok(None);
    }
    let mut launchers = File::options().append(true).open(folder.join(LAUNCHERS))?;
    launchers.write_all(format!("{}\n", process::id()).as_bytes())?;
    Ok(Some(lock))
}

/// The names of what the launches that share the session have otherwise. It fails if none shares it.
fn differences<'a>(
    session: &Session,
    wanted: &Record,
    contents: &'a Contents,
) -> io::Result<Vec<&'a str>> {
    let written: Contents = serde_json::from_slice(&fs::read(session.folder().join(CONTENTS))?)?;
    let mut names = Vec::new();
    if session.record().as_ref() != Some(wanted) {
        names.push("the pack");
    }
    for (name, digest) in contents {
        if written.get(name) != Some(digest) {
            names.push(name);
        }
    }
    Ok(names)
}

fn in_use(session: &Session, wanted: &Record, contents: &Contents) -> Refusal {
    let holder = match differences(session, wanted, contents) {
        Ok(names) if !names.is_empty() => format!(
            "a launch that differs in {} (process {})",
            names.join(" and in "),
            live_launchers(session).join(", ")
        ),
        _ => "a launch that does not share it".to_owned(),
    };
    Code::SessionInUse.because(format_args!(
        "the history of this workspace, the session {}, is in use by {holder}; end that launch, which a client \
         such as acpx may keep in the background, or drop --keep-history",
        session.id
    ))
}

fn live_launchers(session: &Session) -> Vec<String> {
    let listed = fs::read_to_string(session.folder().join(LAUNCHERS)).unwrap_or_default();
    let is_alive = |line: &&str| {
        let pid = line.parse().ok().and_then(Pid::from_raw);
        pid.is_some_and(|pid| test_kill_process(pid).is_ok())
    };
    listed.lines().filter(is_alive).map(str::to_owned).collect()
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
