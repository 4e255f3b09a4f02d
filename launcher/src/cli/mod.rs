//! The command line, and a file for each of its commands.

mod arguments;
mod caches;
mod doctor;
mod inherited;
mod launch_options;
#[cfg(test)]
mod macos_tests;
mod output;
mod presets;
mod run;
mod sessions;
mod settings;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, error::ContextKind};

pub use arguments::Cli;
use arguments::{Command, Explaining, Sessions};
pub use settings::SettingsFile;

use crate::{events::for_people, policy::Program, refusal::EXIT_REFUSED};

pub fn main() -> ExitCode {
    let matches = Cli::command()
        .try_get_matches()
        .unwrap_or_else(|error| exit_on_usage(error));
    let Cli { command, locations } =
        Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let (_, matches) = matches.subcommand().expect("a command is required");
    let outcome = match command {
        Command::Run {
            explaining,
            options,
        } => {
            return run::main(options, matches, Program::Agent, explaining, locations);
        }
        Command::Term {
            explaining,
            options,
            arguments,
        } => {
            let program = Program::Terminal(arguments);
            return run::main(options, matches, program, explaining, locations);
        }
        Command::Exec {
            explaining,
            options,
            command,
        } => {
            let program = Program::Command(command);
            return run::main(options, matches, program, explaining, locations);
        }
        Command::Explain { json, options } => {
            let explaining = Explaining {
                explain: true,
                json,
            };
            return run::main(options, matches, Program::Agent, explaining, locations);
        }
        Command::Schema => output::print(&settings::schema(), true),
        Command::Caches(command) => caches::main(command, &locations),
        Command::Doctor { json } => doctor::examine(&locations, json),
        Command::Sessions(Sessions::List { json }) => sessions::list(&locations, json),
        Command::Sessions(Sessions::Rebind { id, pack }) => sessions::rebind(&locations, id, &pack),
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

/// Clap suggests putting an unknown option after `--`, but only two commands take arguments there.
fn exit_on_usage(mut error: clap::Error) -> ! {
    if let Ok(matches) = Cli::command().ignore_errors(true).try_get_matches()
        && matches!(matches.subcommand_name(), Some("run" | "explain"))
    {
        error.remove(ContextKind::Suggested);
    }
    error.exit()
}
