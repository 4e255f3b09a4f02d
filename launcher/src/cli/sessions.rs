//! `launcher sessions list` and `launcher sessions remove`.

use std::{fmt, fs, path::PathBuf};

use acpack_format::{
    Locations,
    scratch::{self, Scratch},
    session::{self, Record},
};
use serde::Serialize;

use crate::state::session::{Session, SessionId};
use crate::{
    policy::{LAUNCHES, state_folder},
    refusal::{Code, OrRefuse, Refusal},
};

#[derive(Serialize)]
struct Listed {
    id: SessionId,
    running: bool,
    home: PathBuf,
    #[serde(flatten)]
    record: Option<Record>,
}

#[derive(Serialize)]
struct Listing(Vec<Listed>);

impl fmt::Display for Listing {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let width = self
            .0
            .iter()
            .map(|session| session.id.0.len())
            .max()
            .unwrap_or_default();
        self.0.iter().try_for_each(
            |Listed {
                 id,
                 running,
                 record,
                 ..
             }| {
                let record = record
                    .as_ref()
                    .map_or("its record cannot be read".into(), Record::to_string);
                writeln!(
                    formatter,
                    "{id:width$}  {:7}  {record}",
                    if *running { "running" } else { "idle" }
                )
            },
        )
    }
}

pub fn list(locations: &Locations, json: bool) -> Result<(), Refusal> {
    let state = state_folder(locations)?;
    let folders = session::folders(&state).or_refuse(Code::ScratchUnusable, "list the sessions")?;
    let mut ids: Vec<SessionId> = folders
        .iter()
        .filter_map(|folder| folder.file_name()?.to_str()?.parse().ok())
        .collect();
    ids.sort();
    let describe = |id: SessionId| {
        let folder = id.folder(&state);
        let running = matches!(scratch::claim(&folder), Ok(None));
        Listed {
            running,
            home: id.home(&state),
            record: Record::read(&folder).ok(),
            id,
        }
    };
    crate::print(&Listing(ids.into_iter().map(describe).collect()), json)
}

pub fn remove(locations: &Locations, id: &SessionId) -> Result<(), Refusal> {
    let state = state_folder(locations)?;
    let folder = id.folder(&state);
    if !folder.exists() {
        return Err(Code::SessionUnknown.because(format_args!(
            "there is no session {id}; see: launcher sessions list"
        )));
    }
    let _lock = Session::lock(id, &folder)?;
    // The rename takes it away whole. If the removal is cut short, the next launch sweeps the rest.
    let removed = Scratch::create(&state.join(LAUNCHES)).and_then(|bin| {
        fs::rename(&folder, bin.path().join("session"))?;
        scratch::remove_tree(bin.path())
    });
    removed.or_refuse(
        Code::ScratchUnusable,
        format_args!("remove the session {id}"),
    )
}
