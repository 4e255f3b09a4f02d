//! Homes kept between launches: `sessions/ID/` in the state folder, with `session.json` beside `home/`.
//!
//! Only `home/` is ever granted. The session's folder is locked while a launcher or its guardian is alive, and
//! `launcher.lock` is locked while the launcher is.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Write},
    os::{
        fd::{AsFd, BorrowedFd},
        unix::fs::DirBuilderExt,
    },
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use acpack_format::{
    StoredPack, scratch,
    session::{FORMAT, RECORD, Record, SESSIONS},
};

use super::launch_folder::discard;
use crate::{
    policy::SessionId,
    refusal::{Code, OrRefuse, Refusal},
};

/// Where a new record is written before it takes the place of the old.
const NEXT_RECORD: &str = "session.json.next";
pub(super) const LAUNCHER_LOCK: &str = "launcher.lock";
/// The digests of what the launches that share the session have in its home. It exists once that has been written.
pub(super) const CONTENTS: &str = "contents";
/// How long to wait for a guardian that is still cleaning up after a killed launcher.
pub(super) const CLEAN_UP_LIMIT: Duration = Duration::from_secs(10);
pub(super) const RETRY_INTERVAL: Duration = Duration::from_millis(10);

/// A session, which need not exist yet.
pub struct Session {
    pub id: SessionId,
    state: PathBuf,
}

/// Keeps other launches from the session, but for those that share it.
pub struct SessionLock {
    pub(super) folder: File,
    pub(super) launcher: File,
}

impl SessionLock {
    /// The lock that the guardian holds too.
    pub fn shared_part(&self) -> BorrowedFd<'_> {
        self.folder.as_fd()
    }
}

impl Session {
    pub fn new(id: SessionId, state: &Path) -> Self {
        Self {
            id,
            state: state.to_owned(),
        }
    }

    /// The existing sessions, in the order of their ids.
    pub fn all(state: &Path) -> Result<Vec<Self>, Refusal> {
        let folders = acpack_format::session::folders(state)
            .or_refuse(Code::ScratchUnusable, "list the sessions")?;
        let id_of = |folder: &PathBuf| folder.file_name()?.to_str()?.parse().ok();
        let mut ids: Vec<SessionId> = folders.iter().filter_map(id_of).collect();
        ids.sort();
        Ok(ids.into_iter().map(|id| Self::new(id, state)).collect())
    }

    pub(super) fn folder(&self) -> PathBuf {
        self.state.join(SESSIONS).join(self.id.as_str())
    }

    pub fn home(&self) -> PathBuf {
        self.folder().join("home")
    }

    pub fn record(&self) -> Option<Record> {
        Record::read(&self.folder()).ok()
    }

    pub fn is_running(&self) -> bool {
        matches!(scratch::claim(&self.folder()), Ok(None))
    }

    /// Locks the session, which must be bound as `wanted` says. A new one is first drafted in `scratch`.
    pub fn open(&self, wanted: &Record, scratch: &Path) -> Result<SessionLock, Refusal> {
        self.create_if_new(wanted, scratch)?;
        let lock = self.lock()?;
        self.check_record(wanted)?;
        Ok(lock)
    }

    pub fn create_if_new(&self, wanted: &Record, scratch: &Path) -> Result<(), Refusal> {
        if self.folder().exists() {
            return Ok(());
        }
        self.create(wanted, scratch).or_refuse(
            Code::ScratchUnusable,
            format_args!("create the session {}", self.id),
        )
    }

    pub(super) fn check_record(&self, wanted: &Record) -> Result<(), Refusal> {
        let id = &self.id;
        let remedy = format!("use another --session, or run: launcher sessions remove {id}");
        let problem = match Record::read(&self.folder()) {
            Ok(record) if record == *wanted => return Ok(()),
            Ok(record) if record.format != FORMAT => {
                format!("the session {id} is of another release; {remedy}")
            }
            Ok(record) if differs_only_in_pack(&record, wanted) => format!(
                "the session {id} is bound to {record}, not to {wanted}; to resume it, launch that address, \
                 or move it to this pack with: launcher sessions rebind {id} {}",
                wanted.address
            ),
            Ok(record) => format!(
                "the session {id} is bound to {record}, not to {wanted}; \
                 to resume it, launch that address as it was bound. Otherwise {remedy}"
            ),
            Err(cause) => {
                format!("the record of the session {id} cannot be read ({cause}); {remedy}")
            }
        };
        Err(Code::SessionMismatch.because(problem))
    }

    /// Creates the session whole or not at all.
    fn create(&self, record: &Record, scratch: &Path) -> io::Result<()> {
        let draft = scratch.join("session");
        create_private_folders(&draft.join("home"))?;
        write_record(&draft.join(RECORD), record)?;
        File::open(&draft)?.sync_all()?;
        create_private_folders(&self.state.join(SESSIONS))?;
        match fs::rename(draft, self.folder()) {
            // Another launch has just created the session, and that one stands.
            Err(_) if self.folder().exists() => Ok(()),
            renamed => renamed,
        }
    }

    /// Binds an idle session to another pack of its provider. Only the record changes, and that in one rename.
    pub fn rebind(&self, pack: &StoredPack) -> Result<(), Refusal> {
        let id = &self.id;
        let _lock = self.lock_existing()?;
        let mut record = Record::read(&self.folder()).or_refuse(
            Code::SessionMismatch,
            format_args!("read the record of the session {id}"),
        )?;
        if record.format != FORMAT {
            return Err(Code::SessionMismatch
                .because(format_args!("the session {id} is of another release")));
        }
        let provider = &pack.description.provider;
        if record.provider != *provider {
            return Err(Code::SessionMismatch.because(format_args!(
                "the session {id} is of {}, and that pack is of {provider}; name a pack of {0}",
                record.provider
            )));
        }
        // `pack gc` may remove the old pack from now on, so the new one must be able to run.
        pack.verify()?;
        record.address = pack.address;
        self.replace_record(&record).or_refuse(
            Code::ScratchUnusable,
            format_args!("rebind the session {id}"),
        )
    }

    pub(super) fn replace_record(&self, record: &Record) -> io::Result<()> {
        let folder = self.folder();
        let next = folder.join(NEXT_RECORD);
        write_record(&next, record)?;
        fs::rename(next, folder.join(RECORD))?;
        File::open(folder)?.sync_all()
    }

    pub fn remove(&self) -> Result<(), Refusal> {
        let id = &self.id;
        let _lock = self.lock_existing()?;
        discard(&self.state, &self.folder()).or_refuse(
            Code::ScratchUnusable,
            format_args!("remove the session {id}"),
        )
    }

    fn lock_existing(&self) -> Result<SessionLock, Refusal> {
        if !self.folder().exists() {
            let id = &self.id;
            let problem = format!("there is no session {id}; see: launcher sessions list");
            return Err(Code::SessionUnknown.because(problem));
        }
        self.lock()
    }

    fn lock(&self) -> Result<SessionLock, Refusal> {
        let id = &self.id;
        let lock = self
            .try_lock()
            .or_refuse(Code::ScratchUnusable, format_args!("lock the session {id}"))?;
        lock.ok_or_else(|| {
            Code::SessionInUse.because(format_args!("the session {id} is running; end it first"))
        })
    }

    /// Gives up at once on a live launcher, but waits for a guardian that is cleaning up after a killed one.
    pub(super) fn try_lock(&self) -> io::Result<Option<SessionLock>> {
        let launcher = File::create(self.folder().join(LAUNCHER_LOCK))?;
        if launcher.try_lock().is_err() {
            return Ok(None);
        }
        scratch::remove_tree(&self.folder().join(CONTENTS))?;
        let deadline = Instant::now() + CLEAN_UP_LIMIT;
        while Instant::now() < deadline {
            if let Some(folder) = scratch::claim(&self.folder())? {
                return Ok(Some(SessionLock { folder, launcher }));
            }
            thread::sleep(RETRY_INTERVAL);
        }
        Ok(None)
    }
}

pub(super) fn differs_only_in_pack(record: &Record, wanted: &Record) -> bool {
    record.provider == wanted.provider
        && record.workspace == wanted.workspace
        && record.read_only == wanted.read_only
}

fn write_record(path: &Path, record: &Record) -> io::Result<()> {
    let mut file = File::create(path)?;
    file.write_all(&serde_json::to_vec_pretty(record)?)?;
    file.sync_all()
}

fn create_private_folders(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}
