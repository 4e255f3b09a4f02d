use anyhow::Result;

use crate::{manifest::Manifest, terminal};

/// Print the JSON Schema of a manifest
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self) -> Result<()> {
        Manifest::schema().lines().try_for_each(terminal::line)
    }
}
