//! Homes kept between launches: `sessions/ID/` in the state folder, with `session.json` beside `home/`.
//!
//! Only `home/` is ever granted. The folder is locked while a launcher or its guardian is alive, and
//! `launcher.lock` while the launcher is.

use std::{
    fmt,
    fs::{self, DirBuilder, File},
    io::{self, Write},
    os::{
        fd::{AsFd, BorrowedFd},
        unix::fs::DirBuilderExt,
    },
    path::{Path, PathBuf},
    str::FromStr,
    thread,
    time::{Duration, Instant},
};

use acpack_format::{
    Locations, StoredPack, scratch,
    session::{FORMAT, RECORD, Record, SESSIONS},
};
use serde::Serialize;

use crate::{
    policy::{Request, state_folder},
    refusal::{Code, OrRefuse, Refusal},
};

const LIVE: &str = "launcher.lock";
const CLEAN_UP_LIMIT: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct SessionId(pub String);

impl SessionId {
    pub fn folder(&self, state: &Path) -> PathBuf {
        state.join(SESSIONS).join(&self.0)
    }

    pub fn home(&self, state: &Path) -> PathBuf {
        self.folder(state).join("home")
    }
}

impl FromStr for SessionId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let valid = text.len() <= 128
            && text.starts_with(|first: char| first.is_ascii_alphanumeric())
            && text
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
        valid
            .then(|| Self(text.into()))
            .ok_or("use a letter or digit, then up to 127 of those, '-', '_' and '.'")
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

/// Creates the session whole or not at all. If another launch has just done so, that one stands.
fn create(record: &Record, scratch: &Path, state: &Path, folder: &Path) -> io::Result<()> {
    let draft = scratch.join("session");
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(draft.join("home"))?;
    let mut file = File::create_new(draft.join(RECORD))?;
    file.write_all(&serde_json::to_vec_pretty(record)?)?;
    file.sync_all()?;
    File::open(&draft)?.sync_all()?;
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(state.join(SESSIONS))?;
    fs::rename(draft, folder).or_else(|cause| if folder.exists() { Ok(()) } else { Err(cause) })
}

/// The locks on a session.
pub struct Session {
    folder: File,
    _live: File,
}

impl Session {
    pub fn open(
        locations: &Locations,
        id: &SessionId,
        pack: &StoredPack,
        request: &Request,
    ) -> Result<Self, Refusal> {
        let state = state_folder(locations)?;
        let folder = id.folder(&state);
        let wanted = Record {
            format: FORMAT,
            provider: pack.description.provider.clone(),
            address: pack.address,
            workspace: request.workspace.path.clone(),
            read_only: request.read_only,
        };
        if !folder.exists() {
            create(&wanted, &request.layout.scratch, &state, &folder).or_refuse(
                Code::ScratchUnusable,
                format_args!("create the session {id}"),
            )?;
        }
        let session = Self::lock(id, &folder)?;
        let remedy = format!("use another --session, or run: launcher sessions remove {id}");
        match Record::read(&folder) {
            Ok(record) if record == wanted => Ok(session),
            Ok(record) if record.format != FORMAT => Err(format!("the session {id} is of another release; {remedy}")),
            Ok(record) => Err(format!(
                "the session {id} is bound to {record}, not to {wanted}; to resume it, launch that address as it was bound. Otherwise {remedy}"
            )),
            Err(cause) => Err(format!("the record of the session {id} cannot be read ({cause}); {remedy}")),
        }
        .map_err(|message| Code::SessionMismatch.because(message))
    }

    /// A live launch is refused at once. A guardian that is still cleaning up after a killed one is waited for.
    pub fn lock(id: &SessionId, folder: &Path) -> Result<Self, Refusal> {
        let lock = || -> io::Result<Option<Self>> {
            let live = File::create(folder.join(LIVE))?;
            let deadline = Instant::now() + CLEAN_UP_LIMIT;
            while live.try_lock().is_ok() && Instant::now() < deadline {
                match scratch::claim(folder)? {
                    Some(folder) => {
                        return Ok(Some(Self {
                            folder,
                            _live: live,
                        }));
                    }
                    None => thread::sleep(Duration::from_millis(10)),
                }
            }
            Ok(None)
        };
        let lock =
            lock().or_refuse(Code::ScratchUnusable, format_args!("lock the session {id}"))?;
        lock.ok_or_else(|| {
            Code::SessionInUse.because(format_args!("the session {id} is running; end it first"))
        })
    }
}

/// The lock that the guardian holds too.
impl AsFd for Session {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.folder.as_fd()
    }
}
