//! `launcher caches list` and `launcher caches remove`.

use std::{fmt, path::PathBuf};

use acpack_format::{Locations, printable};
use clap::Subcommand;
use serde::Serialize;

use super::output;
use crate::{host::state_folder, refusal::Refusal, state::cache::Cache};

#[derive(Debug, Subcommand)]
pub enum Caches {
    /// List the caches
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Remove caches that no launch is using
    Remove {
        #[arg(required = true, value_name = "NAME")]
        names: Vec<String>,
    },
}

#[derive(Serialize)]
struct Listing(Vec<Row>);

#[derive(Serialize)]
struct Row {
    name: String,
    in_use: bool,
    path: PathBuf,
}

pub fn main(command: Caches, locations: &Locations) -> Result<(), Refusal> {
    let state = state_folder(locations)?;
    match command {
        Caches::List { json } => {
            let rows = Cache::all(&state).into_iter().map(|cache| Row {
                in_use: cache.is_in_use(),
                path: cache.files(),
                name: cache.name,
            });
            output::print(&Listing(rows.collect()), json)
        }
        Caches::Remove { names } => {
            for name in names {
                Cache::new(&name, &state)?.remove()?;
            }
            Ok(())
        }
    }
}

impl fmt::Display for Listing {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let widths = self.0.iter().map(|row| row.name.len());
        let width = widths.max().unwrap_or_default();
        for Row { name, in_use, path } in &self.0 {
            let status = if *in_use { "in use" } else { "idle" };
            let path = printable(&path.to_string_lossy());
            writeln!(formatter, "{name:width$}  {status:6}  {path}")?;
        }
        Ok(())
    }
}
