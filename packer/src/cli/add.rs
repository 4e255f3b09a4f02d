use std::path::PathBuf;

use acpack_format::{Catalog, Locations, Name};
use anyhow::{Context, Result};

use super::{
    options::{misplaced, writable_catalog},
    report::print_pins,
};
use crate::{
    add::{Adding, Origin},
    fetch::Fetcher,
    manifest::Globs,
    terminal,
};

/// Write the manifest and the lock of a new provider
#[derive(clap::Args)]
#[command(
    override_usage = "pack add <NAME> <--from <PROVIDER>|--npm <SPEC>...|--archive <FILE_OR_URL>|--dir <DIR>|--acp-registry <agent.json>> \
                            --catalog <DIR> [OPTIONS] [-- <COMMAND>...]"
)]
pub struct Args {
    /// The provider's name
    name: Name,
    #[command(flatten)]
    origin: OriginArgs,
    /// Leave out the files that match, such as '*.map' or docs/; may be repeated
    #[arg(long, value_name = "PATTERN", value_parser = pattern)]
    exclude: Vec<String>,
    /// Report as JSON
    #[arg(long)]
    json: bool,
    #[arg(hide = true, value_parser = misplaced("put -- before the command, and quote a pattern of --exclude"))]
    argument: Option<String>,
    /// A path inside the pack, and its arguments [default: the only program that there is]
    #[arg(last = true)]
    command: Vec<String>,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct OriginArgs {
    /// A built-in provider, whose manifest, files and lock are copied
    #[arg(long, value_name = "PROVIDER", conflicts_with_all = ["exclude", "command"])]
    from: Option<Name>,
    /// npm packages, each NAME[@VERSION]; the first is the agent
    #[arg(long, value_name = "SPEC", num_args = 1..)]
    npm: Option<Vec<String>>,
    /// A tar or zip archive, or a single executable, plain or compressed
    #[arg(long, value_name = "FILE_OR_URL")]
    archive: Option<String>,
    /// A folder, locked for this host only
    #[arg(long)]
    dir: Option<PathBuf>,
    /// An entry of the ACP registry
    #[arg(long, value_name = "agent.json")]
    acp_registry: Option<PathBuf>,
}

impl OriginArgs {
    fn into_origin(self) -> Result<Origin> {
        if let Some(original) = self.from {
            return Ok(Origin::BuiltIn(original));
        }
        if let Some(specs) = self.npm {
            return Ok(Origin::Npm(specs));
        }
        if let Some(archive) = self.archive {
            return Ok(Origin::Archive(archive));
        }
        if let Some(folder) = self.dir {
            return Ok(Origin::Folder(folder));
        }
        let path = self
            .acp_registry
            .context("say where the agent comes from")?;
        Ok(Origin::AcpRegistry(path))
    }
}

fn pattern(text: &str) -> Result<String, globset::Error> {
    Globs::try_from(vec![text.to_owned()]).map(|_| text.to_owned())
}

impl Args {
    pub fn run(self, locations: &Locations) -> Result<()> {
        let name = self.name;
        let origin = self.origin.into_origin()?;
        let root = writable_catalog(locations)?;
        let fetcher = Fetcher::new(false)?;
        let mut own_folders = Vec::new();
        if let Ok(store) = locations.store() {
            own_folders.push(store.root().to_owned());
        }
        if let Ok(state) = locations.state() {
            own_folders.push(state);
        }
        own_folders.push(fetcher.cache.root().to_owned());

        let adding = Adding {
            root,
            name: &name,
            fetcher: &fetcher,
            exclude: &self.exclude,
            own_folders,
        };
        let pins = adding
            .add(&origin, &self.command)
            .with_context(|| format!("cannot add {name}"))?;
        print_pins("locked", &name, &pins, self.json)?;
        let advice = match origin {
            Origin::BuiltIn(_) => "After any change there, lock again",
            _ => "Declare the agent's credentials and hosts there, and lock again",
        };
        terminal::note(format!(
            "wrote {}. {advice}. To build it:\n  {}",
            root.join(Catalog::manifest_path(&name)).display(),
            locations.build_command(&name)
        ));
        Ok(())
    }
}
