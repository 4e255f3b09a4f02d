//! The command line. Each command is a file with its `Args` and a `run`.

mod add;
mod build;
mod comparison;
mod diff;
mod export;
mod extract;
mod gc;
mod import;
mod list;
mod lock;
mod manuals;
mod options;
mod probe;
mod pull;
mod push;
mod report;
mod sbom;
mod schema;
mod show;
mod upgrade;
mod verify;

use std::{io, process::ExitCode};

use acpack_format::Locations;
use clap::{CommandFactory, Parser, Subcommand};

use crate::terminal;

/// Builds immutable, content-addressed packs of ACP agents from pinned sources.
#[derive(Parser)]
#[command(name = "pack", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    locations: Locations,
}

#[derive(Subcommand)]
enum Command {
    Build(build::Args),
    Add(add::Args),
    Lock(lock::Args),
    Upgrade(upgrade::Args),
    Verify(verify::Args),
    Probe(probe::Args),
    List(list::Args),
    Show(show::Args),
    Diff(diff::Args),
    Extract(extract::Args),
    Sbom(sbom::Args),
    Export(export::Args),
    Import(import::Args),
    Push(push::Args),
    Pull(pull::Args),
    Gc(gc::Args),
    Schema(schema::Args),
    Completions(manuals::Completions),
    Man(manuals::Man),
}

pub fn main() -> ExitCode {
    let Cli { command, locations } = Cli::parse();
    let outcome = match command {
        Command::Build(args) => args.run(&locations),
        Command::Add(args) => args.run(&locations),
        Command::Lock(args) => args.run(&locations),
        Command::Upgrade(args) => args.run(&locations),
        Command::Probe(args) => args.run(&locations),
        Command::Verify(args) => args.run(&locations),
        Command::List(args) => args.run(&locations),
        Command::Show(args) => args.run(&locations),
        Command::Diff(args) => args.run(&locations),
        Command::Extract(args) => args.run(&locations),
        Command::Sbom(args) => args.run(&locations),
        Command::Export(args) => args.run(&locations),
        Command::Import(args) => args.run(&locations),
        Command::Push(args) => args.run(&locations),
        Command::Pull(args) => args.run(&locations),
        Command::Gc(args) => args.run(&locations),
        Command::Schema(args) => args.run(),
        Command::Completions(args) => args.run(&Cli::command()),
        Command::Man(args) => args.run(&Cli::command()),
    };
    let Err(error) = outcome else {
        return ExitCode::SUCCESS;
    };
    // A reader that has had enough, such as `head`, needs no message.
    let kind = error.downcast_ref::<io::Error>().map(io::Error::kind);
    if kind != Some(io::ErrorKind::BrokenPipe) {
        terminal::note(format!("{error:#}"));
    }
    ExitCode::FAILURE
}
