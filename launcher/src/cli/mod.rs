//! The command line, and a file for each of its commands.

mod arguments;
mod doctor;
mod inherited;
mod launch_options;
mod output;
mod run;
mod sessions;

use std::process::ExitCode;

use clap::Parser;

pub use arguments::Cli;
use arguments::{Command, Sessions};

use crate::{events::for_people, policy::Program, refusal::EXIT_REFUSED};

pub fn main() -> ExitCode {
    let Cli { command, locations } = Cli::parse();
    let outcome = match command {
        Command::Run(options) => return run::main(options, Program::Agent, locations),
        Command::Exec { options, command } => {
            return run::main(options, Program::Command(command), locations);
        }
        Command::Doctor { json } => doctor::examine(&locations, json),
        Command::Sessions(Sessions::List { json }) => sessions::list(&locations, json),
        Command::Sessions(Sessions::Remove { ids }) => sessions::remove(&locations, ids),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(refusal) => {
            eprint!("{}", for_people(&refusal));
            EXIT_REFUSED.into()
        }
    }
}
