//! Verifies a pack and runs its agent confined. [`launch`] is the path from `main` to `exec`.

mod admission;
pub mod cli;
pub mod credentials;
pub mod egress;
mod events;
pub mod gate;
pub mod git;
mod host;
mod launch;
pub mod notice;
pub mod policy;
mod process;
pub mod refusal;
mod sandbox;
pub mod secret;
pub mod state;
mod sys;
mod wildcard;

use std::process::ExitCode;

use clap::Parser;

use cli::{Cli, Command, Sessions, doctor, sessions as session};
use launch::Purpose;
use refusal::{Code, EXIT_REFUSED, OrRefuse, Refusal};

/// The whole of the `launcher` binary. It must be the first thing that its process does.
pub fn main() -> ExitCode {
    let Cli { command, locations } = Cli::parse();
    let done = match command {
        Command::Run(options) => return launch::main(&options, &locations, Purpose::Acp).into(),
        Command::Exec { launch, command } => {
            return launch::main(&launch, &locations, Purpose::Exec(&command)).into();
        }
        Command::Doctor { json } => doctor::examine(&locations, json),
        Command::Sessions(Sessions::List { json }) => session::list(&locations, json),
        Command::Sessions(Sessions::Remove { ids }) => ids
            .iter()
            .try_for_each(|id| session::remove(&locations, id)),
    };
    done.map_or_else(
        |refusal| {
            eprint!("{}", events::for_people(&refusal));
            EXIT_REFUSED.into()
        },
        |()| ExitCode::SUCCESS,
    )
}

/// Prints a command's report as text or JSON.
fn print(report: &(impl serde::Serialize + std::fmt::Display), json: bool) -> Result<(), Refusal> {
    let text = if json {
        format!("{:#}\n", serde_json::json!(report))
    } else {
        report.to_string()
    };
    std::io::Write::write_all(&mut std::io::stdout(), text.as_bytes())
        .or_refuse(Code::Internal, "print the report")
}
