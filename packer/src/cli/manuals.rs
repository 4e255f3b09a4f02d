//! Completions and manual pages. `pack` makes the launcher's too, which keeps the generators out of that binary.

use std::{
    fs,
    io::{self, Write},
    path::PathBuf,
};

use anyhow::{Context, Result};
use clap::{CommandFactory, ValueEnum};
use clap_complete::Shell;

#[derive(Clone, Copy, ValueEnum)]
enum Program {
    Pack,
    Launcher,
}

impl Program {
    fn command(self) -> clap::Command {
        match self {
            Self::Pack => super::Cli::command(),
            Self::Launcher => acpack_launcher::cli::Cli::command(),
        }
    }
}

/// Print a shell's completions for pack or for launcher
#[derive(clap::Args)]
pub struct Completions {
    /// The shell to complete in
    #[arg(ignore_case = true)]
    shell: Shell,
    /// The program to complete
    #[arg(value_enum, default_value_t = Program::Pack)]
    program: Program,
}

impl Completions {
    pub fn run(self) -> Result<()> {
        // The generator panics if its output closes, so it writes to memory.
        let (mut command, mut script) = (self.program.command(), Vec::new());
        let name = command.get_name().to_owned();
        clap_complete::generate(self.shell, &mut command, name, &mut script);
        Ok(io::stdout().write_all(&script)?)
    }
}

/// Write the manual pages of pack and launcher
#[derive(clap::Args)]
pub struct Man {
    /// The folder to write them in, such as ~/.local/share/man/man1
    dir: PathBuf,
}

impl Man {
    pub fn run(self) -> Result<()> {
        let write = |program: &Program| clap_mangen::generate_to(program.command(), &self.dir);
        let written = fs::create_dir_all(&self.dir)
            .and_then(|()| Program::value_variants().iter().try_for_each(write));
        written.with_context(|| format!("cannot write {}", self.dir.display()))
    }
}
