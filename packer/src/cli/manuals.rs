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
    /// `pack` is the description of this program's own command line.
    fn command(self, pack: &clap::Command) -> clap::Command {
        match self {
            Self::Pack => pack.clone(),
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
    pub fn run(self, pack: &clap::Command) -> Result<()> {
        // The generator panics if its output closes, so it writes to memory.
        let mut command = self.program.command(pack);
        let mut script = Vec::new();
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
    pub fn run(self, pack: &clap::Command) -> Result<()> {
        self.write(pack)
            .with_context(|| format!("cannot write {}", self.dir.display()))
    }

    fn write(&self, pack: &clap::Command) -> io::Result<()> {
        fs::create_dir_all(&self.dir)?;
        for program in Program::value_variants() {
            clap_mangen::generate_to(program.command(pack), &self.dir)?;
        }
        Ok(())
    }
}
