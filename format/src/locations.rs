//! Where the store, the catalog and the state are.

use std::{env, path::PathBuf};

use crate::{
    catalog::Catalog,
    description::Name,
    store::Store,
    text::{Invalid, shell_word},
};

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
        let root = match &self.store {
            Some(root) => root.clone(),
            None => xdg("XDG_DATA_HOME", ".local/share")?.join("store"),
        };
        Ok(Store::new(root))
    }

    pub fn catalog(&self) -> Catalog {
        match &self.catalog {
            Some(root) => Catalog::Folder(root.clone()),
            None => Catalog::BuiltIn,
        }
    }

    /// The command that puts a provider's pack in this store, for messages.
    pub fn build_command(&self, name: &Name) -> String {
        let mut command = format!("pack build --candidate-providers={name}");
        if let Some(catalog) = &self.catalog {
            command += &format!(" --catalog {}", shell_word(catalog));
        }
        if let Some(store) = &self.store {
            command += &format!(" --store {}", shell_word(store));
        }
        command
    }

    pub fn state(&self) -> Result<PathBuf, Invalid> {
        match &self.state {
            Some(state) => Ok(state.clone()),
            None => xdg("XDG_STATE_HOME", ".local/state"),
        }
    }
}

/// acpack's folder under an XDG base directory.
pub fn xdg(variable: &str, under_home: &str) -> Result<PathBuf, Invalid> {
    let base = PathBuf::from(env::var_os(variable).unwrap_or_default());
    if base.is_absolute() {
        return Ok(base.join("acpack"));
    }
    match env::home_dir() {
        Some(home) if home.is_absolute() => Ok(home.join(under_home).join("acpack")),
        _ => Err(Invalid(format!("there is no home folder: set {variable}"))),
    }
}
