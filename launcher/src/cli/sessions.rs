//! `launcher sessions list`, `rebind` and `remove`.

use std::{fmt, path::PathBuf};

use acpack_format::{Locations, PackRef, session::Record};
use serde::Serialize;

use super::output;
use crate::{
    admission, host::state_folder, policy::SessionId, refusal::Refusal, state::session::Session,
};

#[derive(Serialize)]
struct Listing(Vec<Row>);

#[derive(Serialize)]
struct Row {
    id: SessionId,
    running: bool,
    home: PathBuf,
    #[serde(flatten)]
    record: Option<Record>,
}

pub fn list(locations: &Locations, json: bool) -> Result<(), Refusal> {
    let sessions = Session::all(&state_folder(locations)?)?;
    let rows = sessions.into_iter().map(|session| Row {
        running: session.is_running(),
        home: session.home(),
        record: session.record(),
        id: session.id,
    });
    output::print(&Listing(rows.collect()), json)
}

pub fn rebind(locations: &Locations, id: SessionId, pack: &PackRef) -> Result<(), Refusal> {
    let pinned = admission::resolve(locations, pack)?;
    Session::new(id, &state_folder(locations)?).rebind(&pinned.pack)
}

pub fn remove(locations: &Locations, ids: Vec<SessionId>) -> Result<(), Refusal> {
    let state = state_folder(locations)?;
    let mut outcome = Ok(());
    for id in ids {
        // A session that cannot be removed does not keep the others.
        let removal = Session::new(id, &state).remove();
        outcome = outcome.and(removal);
    }
    outcome
}

impl fmt::Display for Listing {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let width = self
            .0
            .iter()
            .map(|row| row.id.as_str().len())
            .max()
            .unwrap_or_default();
        for Row {
            id,
            running,
            record,
            ..
        } in &self.0
        {
            let status = if *running { "running" } else { "idle" };
            let record = record
                .as_ref()
                .map_or("its record cannot be read".into(), Record::to_string);
            writeln!(formatter, "{id:width$}  {status:7}  {record}")?;
        }
        Ok(())
    }
}
