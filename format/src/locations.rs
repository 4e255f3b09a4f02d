//! Where the store, the catalog and the state are.

use std::{env, path::PathBuf};

use crate::{Catalog, Invalid, Name, Store, shell_word};

/// The options that both binaries share.
#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Locations")]
pub struct Locations {
    /// Folder of packs [default: $XDG_DATA_HOME/acpack/store]
    #[arg(long, global = true, env = "ACPACK_STORE", value_name = "DIR")]
    pub store: Option<PathBuf>,
    /// Folder with manifests/ and closures/ [default: the built-in catalog]
    #[arg(long, global = true, env = "ACPACK_CATALOG", value_name = "DIR")]
    pub catalog: Option<PathBuf>,
    /// Folder of snapshots and session homes [default: $XDG_STATE_HOME/acpack]
    #[arg(long, global = true, env = "ACPACK_STATE", value_name = "DIR")]
    pub state: Option<PathBuf>,
}

impl Locations {
    pub fn store(&self) -> Result<Store, Invalid> {
        let default = || Ok(xdg("XDG_DATA_HOME", ".local/share")?.join("store"));
        self.store.clone().map_or_else(default, Ok).map(Store::new)
    }

    pub fn catalog(&self) -> Catalog {
        self.catalog
            .clone()
            .map_or(Catalog::BuiltIn, Catalog::Folder)
    }

    /// The command that puts a provider's pack in this store, for messages.
    pub fn build_command(&self, name: &Name) -> String {
        let options = [("catalog", &self.catalog), ("store", &self.store)].into_iter();
        let options = options
            .filter_map(|(flag, path)| Some(format!(" --{flag} {}", shell_word(path.as_ref()?))));
        format!(
            "pack build --candidate-providers={name}{}",
            String::from_iter(options)
        )
    }

    pub fn state(&self) -> Result<PathBuf, Invalid> {
        self.state
            .clone()
            .map_or_else(|| xdg("XDG_STATE_HOME", ".local/state"), Ok)
    }
}

/// acpack's folder under an XDG base directory.
pub fn xdg(variable: &str, under_home: &str) -> Result<PathBuf, Invalid> {
    let base = env::var_os(variable)
        .map(PathBuf::from)
        .filter(|path| path.is_absolute());
    let base = base.or_else(|| {
        Some(
            env::home_dir()
                .filter(|home| home.is_absolute())?
                .join(under_home),
        )
    });
    base.map(|base| base.join("acpack"))
        .ok_or_else(|| Invalid(format!("there is no home folder: set {variable}")))
}
